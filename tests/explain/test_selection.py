"""RankSelector's and the command line's methods "importance" and "shap"."""

import json

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import parquet
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fastmeta as fm
from fastmeta.cli import main
from fastmeta.explain import TreeExplainer, importance
from fastmeta.selection import RankSelector, trees
from tests.reduce.conventions import check_conventions

both = pytest.mark.parametrize("method", ["importance", "shap"])

X = np.random.default_rng(0).normal(size=(120, 5))
Y = 3 * X[:, 3] + 2 * X[:, 1]
LABELS = np.array(["low", "middle", "high"])[np.searchsorted([-1.5, 1.5], Y)]


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr(trees, "N_TREES", 12)


def scores(method, *data, **options):
    return RankSelector(method, **{"random_state": 0, **options}).fit(*data).scores_


def expected(method, model, rows):
    if method == "importance":
        return importance(model)
    values = np.abs(TreeExplainer(model).shap_values(rows))
    return values.reshape(len(values), values.shape[1], -1).mean(axis=(0, 2))


@both
@pytest.mark.parametrize("y", [Y, LABELS], ids=["regression", "classes"])
def test_the_default_forest_finds_the_columns_that_matter(backend, method, y):
    selector = RankSelector(method, k=2, random_state=0).fit(X, y)
    assert_array_equal(selector.transform(X), X[:, [1, 3]])


@both
def test_it_is_the_documented_forest_whatever_the_scale_and_the_steps(method):
    ranks, reports = X.argsort(axis=0).argsort(axis=0), []
    forest = RandomForestClassifier(12, max_leaf_nodes=256, random_state=0).fit(ranks, LABELS)
    found = scores(method, X, LABELS, progress=lambda *report: reports.append(report))
    assert_allclose(found, expected(method, forest, ranks))
    assert (12, 12) in reports
    assert_array_equal(
        scores(method, X * [1, 1e-12, 1e50, 1, 1] + [0, 0, 0, 1e9, 0], LABELS), found
    )
    assert not np.allclose(scores(method, X, LABELS, random_state=np.random.default_rng(1)), found)


@both
def test_words_gaps_and_unlabelled_rows(method):
    labels = [None, *LABELS[1:]]
    columns = {
        "noise": np.where(X[:, 0] > 1, np.inf, X[:, 0]),
        "y": labels,
        "word": [None if value == "low" else value for value in LABELS],
        "same": np.ones(120),
    }
    selector = RankSelector(method, k=1, random_state=0).fit(pa.table(columns), "y")
    assert selector.get_feature_names_out().tolist() == ["word"]
    assert selector.scores_[2] == 0


@both
def test_a_wide_sparse_table_stays_sparse(method):
    noise = sparse.random_array((120, 50_000), density=1e-5, rng=np.random.default_rng(0))
    wide, model = sparse.hstack([noise, X[:, [3]]]).tocsr(), DecisionTreeRegressor(max_depth=3)
    with fm.config_context(memory="30MB"):
        assert scores(method, wide, Y, model=model).argmax() == 50_000


@both
def test_an_unfitted_model_is_copied_and_fitted(method):
    model = DecisionTreeClassifier(max_depth=3, class_weight={"low": 5, "middle": 1, "high": 1})
    found = scores(method, X, LABELS, model=model)
    assert not hasattr(model, "tree_")
    assert_allclose(found, expected(method, model.set_params(random_state=0).fit(X, LABELS), X))


def test_xgboost_is_given_labels_that_it_takes():
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=3, n_jobs=1)
    assert scores("shap", X, LABELS, model=model).argmax() == 3


@both
def test_a_fitted_model_reads_the_table_by_its_own_rules(method, tmp_path):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"x": X[:, 1], "kind": pd.Categorical(np.where(X[:, 3] > 0, "z", "a"))})
    model = HistGradientBoostingClassifier(max_iter=3).fit(frame, LABELS)
    held_out = frame[frame["kind"] == "z"]
    labelled = held_out.assign(y=LABELS[held_out.index])[["x", "y", "kind"]]
    labelled.to_parquet(path := tmp_path / "rows.parquet")
    wanted = expected(method, model, held_out)
    assert_allclose(scores(method, held_out, labelled["y"], model=model), wanted)
    assert_allclose(scores(method, labelled, "y", model=FrozenEstimator(model)), wanted)
    assert_allclose(scores(method, path, "y", model=model), wanted)
    with pytest.raises(ValueError, match="missing 'x'; unknown 'w'"):
        scores(method, labelled.rename(columns={"x": "w"}), "y", model=model)


def test_a_target_column_in_a_matrix(backend):
    model = DecisionTreeRegressor(max_depth=3).fit(X, Y)
    found = scores("shap", np.column_stack([Y, X]), 0, model=model)
    assert_allclose(found, expected("shap", model, X))


def test_refusals():
    fitted = DecisionTreeRegressor().fit(X, Y)
    with pytest.raises(ValueError, match='"importance" and "shap" take a model'):
        scores("information_gain", X, LABELS, model=fitted)
    with pytest.raises(TypeError, match="LinearRegression is not a tree model"):
        scores("importance", X, Y, model=LinearRegression())
    with pytest.raises(ValueError, match="4 columns, but the model was fitted on 5"):
        scores("importance", X[:, 1:], Y, model=fitted)
    with pytest.raises(ValueError, match="target looks continuous"):
        scores("shap", X, Y, model=DecisionTreeClassifier())
    with pytest.raises(TypeError, match="cannot read a Dataset"):
        scores("shap", fm.prepare(X, Y), model=fitted)


def test_scikit_learns_conventions(monkeypatch):
    monkeypatch.setattr(trees, "N_TREES", 2)
    # As for scikit-learn's own forests.
    names = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    expected = dict.fromkeys(names, "A bootstrap draws other rows from the repeated table.")
    check_conventions(RankSelector("shap", k=1), expected_failed_checks=expected)


@both
def test_the_command(method, tmp_path, capsys):
    pytest.importorskip("matplotlib")
    table = pa.table({**dict(zip("abcde", X.T, strict=True)), "y": Y})
    parquet.write_table(table, path := tmp_path / "rows.parquet")
    command = ["select", str(path), "--target", "y", "--method", method, "-k", "2"]
    picture = tmp_path / "bars.svg"
    assert main([*command, "--random-state", "7", "--format", "json", "--plot", str(picture)]) == 0
    found = scores(method, X, Y, random_state=7)
    wanted = [{"column": "d", "score": found[3]}, {"column": "b", "score": found[1]}]
    assert json.loads(capsys.readouterr().out) == wanted
    assert "dropped" in picture.read_text()
    assert main([*command, "--plot", str(tmp_path / "bars.doc")]) == 2
    assert ".png" in capsys.readouterr().err
