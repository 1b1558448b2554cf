"""What an earlier step, or an unlucky fold, leaves to a transformer."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import fastmeta as fm
from fastmeta import preprocessing as pre

pd = pytest.importorskip("pandas")
SCALERS = [
    pre.Scaler,
    pre.MaxAbsScaler,
    pre.Standardizer,
    pre.WinsorScaler,
    pre.RobustStandardizer,
    pre.Normalizer,
]
rng = np.random.default_rng(0)
y = np.arange(60) % 2
FRAME = pd.DataFrame(
    {"word": np.array(["a", "b"])[y], "x": rng.normal(size=60), "zip": rng.integers(3, size=60)}
)


@pytest.mark.parametrize("scaler", SCALERS)
def test_a_table_with_nothing_to_scale_passes_through(scaler):
    words = FRAME[["word", "zip"]]
    fitted = scaler(categorical="zip").fit(words)
    pd.testing.assert_frame_equal(fitted.transform(words), words)
    if hasattr(fitted, "partial_fit"):
        pd.testing.assert_frame_equal(fitted.partial_fit(words).inverse_transform(words), words)
    assert scaler().fit_transform(pa.table({"w": ["a", "b"]})).to_pydict() == {"w": ["a", "b"]}
    for rows in np.array([["a"], ["b"]]), np.array([["2020-01-01"], ["2021-01-01"]], "M8[D]"):
        assert_array_equal(scaler().fit_transform(rows), rows)
    flags = sparse.csr_array(np.eye(2))
    assert_array_equal(scaler(categorical=[0, 1]).fit_transform(flags).toarray(), np.eye(2))


def test_a_dask_frame_with_nothing_to_scale():
    words = pytest.importorskip("dask.dataframe").from_pandas(FRAME[["word"]], 2)
    assert list(pre.Standardizer().fit_transform(words).compute()["word"]) == list(FRAME["word"])


def test_a_grid_search_scores_every_setting():
    steps = make_pipeline(
        fm.selection.RankSelector("information_gain"),
        pre.Standardizer(categorical=fm.if_present("zip")),
        pre.OneHotEncoder(categorical=fm.if_present(["zip"])),
        LogisticRegression(),
    )
    search = GridSearchCV(steps, {"rankselector__k": [1, 3]}, cv=2, error_score="raise")
    assert list(search.fit(FRAME, y).cv_results_["mean_test_score"]) == [1, 1]


def test_an_absent_column_is_tolerated_only_on_request():
    encoder = pickle.loads(pickle.dumps(clone(pre.OneHotEncoder(categorical=fm.if_present("zip")))))
    assert encoder.fit_transform(FRAME).shape == (60, 6)
    assert encoder.fit_transform(FRAME[["word", "x"]]).shape == (60, 3)
    assert fm.prepare(FRAME, "word", ignore=fm.if_present(["id", "x"])).feature_names == ["zip"]
    with pytest.raises(ValueError, match=r"(?s)Unknown column 'zip'.*if_present\('zip'\)"):
        pre.OneHotEncoder(categorical=["zip"]).fit(FRAME[["word", "x"]])
    with pytest.raises(ValueError, match="set_output"):  # It may be there, without its name.
        encoder.fit(FRAME[["x", "zip"]].to_numpy())


EMPTY = {
    "objects": lambda: pd.DataFrame({"x": [1.0, 3.0], "c": [None, None]}),
    "floats": lambda: pd.DataFrame({"x": [1.0, 3.0], "c": [np.nan, np.nan]}),
    "arrow": lambda: pa.table({"x": [1.0, 3.0], "c": [None, None]}),
    "polars": lambda: pytest.importorskip("polars").DataFrame({"x": [1, 3], "c": [None, None]}),
}


@pytest.mark.parametrize("kind", EMPTY)
def test_text_in_a_column_that_was_empty_is_an_unknown_level(kind):
    later = pd.DataFrame({"x": [1.0, 3.0], "c": [None, "new"]})
    with pytest.raises(ValueError, match="'c' has 'new' in row 1, a level that fit did not see"):
        pre.OneHotEncoder().fit(EMPTY[kind]()).transform(later)
    encoder = pre.OneHotEncoder(handle_unknown="ignore").fit(EMPTY[kind]())
    assert_array_equal(encoder.transform(later), [[1, np.nan], [3, 0]])
    assert_array_equal(encoder.transform({"x": [1], "c": [7]}), [[1, 7]])
    scaled = pre.Scaler().fit(EMPTY[kind]()).transform(later)
    assert (list(scaled["x"]), scaled["c"][1]) == ([0, 1], "new")


def test_text_in_a_column_that_held_numbers_is_still_refused():
    encoder = pre.OneHotEncoder(handle_unknown="ignore").fit({"c": [None, None, 2.0]})
    with pytest.raises(ValueError, match="needs numbers"):
        encoder.transform({"c": ["two"]})


def test_an_estimator_gives_the_real_cause(tmp_path):
    path = tmp_path / "complexity.csv"
    path.write_text("a,b\n1,2\n1,2\n1,2,3,4\n1,2\n")
    for table in path, {"complex reshape(-1, 1) a cell must be": [1, 2], "b": [1]}:
        with pytest.raises(ValueError, match=r"fields|rows") as caught:
            pre.Scaler().fit(table)
        assert not {"Complex", "Reshape", "Each"} & {*str(caught.value).split()}
    with pytest.raises(ValueError, match="Complex data not supported"):
        pre.Scaler().fit({"a": [1j, 2j]})


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
@pytest.mark.parametrize("step", [pre.Imputer, pre.Standardizer])
def test_the_levels_of_a_file_stay_sorted_after_a_step(tmp_path, step, output):
    if output != "default":
        pytest.importorskip(output)
    (path := tmp_path / "towns.csv").write_text("x,town\n1,Oslo\n2,Bern\n3,\n4,Riga\n5,Oslo\n")
    encoder = pre.OneHotEncoder(handle_missing="ignore")
    for X in path, fm.read(path, stream=True):
        make_pipeline(step().set_output(transform=output), encoder).fit(X)
        assert encoder.categories_[0].tolist() == ["Bern", "Oslo", "Riga"]


def test_declared_levels_keep_their_order_after_a_step(tmp_path):
    header = "@relation r\n@attribute x numeric\n@attribute size {small,large}\n@data\n"
    (path := tmp_path / "sizes.arff").write_text(header + "1,large\n2,?\n3,small\n")
    steps = make_pipeline(pre.Imputer(), pre.OneHotEncoder()).fit(path)
    assert steps[1].categories_[0].tolist() == ["small", "large"]


@pytest.mark.parametrize("scaler", [pre.WinsorScaler, pre.RobustStandardizer])
def test_quantile_scalers_name_the_weights_that_they_refuse(scaler):
    X = np.arange(6.0)[:, None]
    with pytest.raises(TypeError, match=f"{scaler.__name__} cannot take sample_weight.*use Scaler"):
        scaler().fit_transform(X, sample_weight=np.ones(6))
    with pytest.raises(TypeError, match="unexpected keyword argument 'weight'"):
        scaler().fit(X, weight=1)
    assert_array_equal(scaler().fit_transform(X, sample_weight=None), scaler().fit_transform(X))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "step", [pre.Imputer, pre.KNNImputer, pre.OneHotEncoder, pre.TargetEncoder]
)
def test_dates_that_come_back_as_numbers_get_a_warning(step):
    table = {"town": [*"aabb"], "sold": np.arange(19_000, 19_004).astype("M8[D]")}
    fitted = step().fit(table, [0, 1, 0, 1])
    fitted.transform(table)
    fitted.transform({"town": ["a"], "sold": [np.nan]})
    with pytest.warns(UserWarning, match="Column 'sold' holds numbers, but fit saw dates"):
        fitted.transform({"town": ["a"], "sold": [44_569]})
