"""Levels reach the model as its own ``predict`` finds them, or the explainer says so."""

import datetime
import warnings

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor

import fastmeta as fm
from fastmeta.explain import TreeExplainer

pd = pytest.importorskip("pandas")
CODES, x = np.arange(200) % 4, np.random.default_rng(0).normal(size=200)
GAPPY = np.where(np.arange(200) % 9, CODES, -1)
y = np.array([0, 5, -5, 10, 20])[GAPPY] + x
LEVELS = {
    "padded": [" a", "b ", "c", "d"],
    "digits": ["1", "2", "03", "4.50"],
    "days": [f"2020-01-0{day}" for day in (1, 2, 3, 4)],
    "dates": [datetime.date(2020, 1, day) for day in (1, 2, 3, 4)],
    "zoned": pd.date_range("2020-01-01", periods=4, tz="Europe/Oslo"),
    "long": [2**53 + 1, 2**53 + 2, 2**55 + 3, 2**60 + 1],
}


def frame(levels, codes=GAPPY):
    return pd.DataFrame({"c": pd.Categorical.from_codes(codes, levels), "x": x})


def reordered(table):
    return table.assign(c=table["c"].cat.reorder_categories(table["c"].cat.categories[::-1]))


def fitted(library, X, **options):
    if library == "sklearn":
        return HistGradientBoostingRegressor(max_iter=9, categorical_features=["c"]).fit(X, y)
    make = pytest.importorskip(library)
    if library == "xgboost":
        model = make.XGBRegressor(n_estimators=4, enable_categorical=True, n_jobs=1, **options)
    else:
        model = make.LGBMRegressor(n_estimators=9, verbose=-1, n_jobs=1, min_data_per_group=1)
    return model.fit(X, y)


def assert_adds_up(model, given, own):
    explainer = TreeExplainer(model)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        warnings.simplefilter("ignore", fm.FileWarning)
        values = explainer.shap_values(given)
    assert abs(values[:, 0]).max() > 1
    assert_allclose(values.sum(axis=1) + explainer.expected_value, model.predict(own), atol=1e-4)


@pytest.mark.parametrize("codes", [CODES, GAPPY], ids=["whole", "gaps"])
@pytest.mark.parametrize("kind", LEVELS)
def test_any_type_of_level(kind, codes, tmp_path):
    model, table = fitted("sklearn", frame(LEVELS[kind], codes)), frame(LEVELS[kind])
    assert_adds_up(model, table, table)
    assert_adds_up(model, reordered(table), table)
    (table := frame(LEVELS[kind], codes)).to_csv(path := tmp_path / "t.csv", index=False)
    assert_adds_up(model, path, table)


@pytest.mark.parametrize(
    ("library", "kind"), [("xgboost", "padded"), ("xgboost", "digits"), ("lightgbm", "padded")]
)
def test_a_boosters_levels_in_a_file(library, kind, tmp_path):
    (table := frame(LEVELS[kind])).to_csv(path := tmp_path / "t.csv", index=False)
    for given in path, fm.read(path, stream=True, text=["c"] * (library == "lightgbm")):
        assert_adds_up(fitted(library, table), given, table)


@pytest.mark.parametrize("library", ["sklearn", "xgboost", "lightgbm"])
@pytest.mark.parametrize(
    ("levels", "said"),
    [(["NA", "b", "c", "d"], "'NA' for a missing"), ([" a", "a", "c", "d"], "for another level")],
)
def test_a_level_that_a_reader_loses_is_named(library, levels, said, tmp_path):
    frame(levels).to_csv(path := tmp_path / "t.csv", index=False)
    with pytest.warns(UserWarning, match=f"Column 'c'.*{said}"):
        TreeExplainer(fitted(library, frame(levels))).shap_values(path)


def test_only_a_level_that_looks_like_a_known_one_is_warned_of():
    model = fitted("sklearn", frame(["1", "b", "c", " d"]))
    for value in 1, "d":
        with pytest.warns(UserWarning, match="Column 'c' of X holds .* counts as missing"):
            TreeExplainer(model).shap_values(pa.table({"c": [value], "x": [0.0]}))
    rows = {"c": ["new", "b"], "x": [0.0, 0.0]}
    assert_adds_up(model, pa.table(rows), pd.DataFrame(rows))


@pytest.mark.parametrize("levels", [list("abcd"), LEVELS["dates"], LEVELS["long"]])
def test_fitted_on_polars_and_explained_on_either(levels):
    pl = pytest.importorskip("polars")
    own = pl.DataFrame({"c": [None if code < 0 else levels[code] for code in GAPPY], "x": x})
    model = fitted("sklearn", own)
    assert_adds_up(model, own, own)
    if not isinstance(levels[0], datetime.date):
        assert_adds_up(model, frame(levels), frame(levels))


@pytest.mark.parametrize("missing", [0, 2])
def test_xgboosts_marker_applies_to_the_frames_own_codes(missing):
    table = frame(list("abcd"))
    for given in table, reordered(table):
        assert_adds_up(fitted("xgboost", table, missing=missing), given, given)


@pytest.mark.parametrize("levels", [["café", "tea", "über", "z"], ["éa", "bb", "cc", "dd"]])
def test_levels_beyond_ascii_in_xgboost(levels):
    model = fitted("xgboost", table := frame(levels))
    assert_adds_up(model, table, table)
    if pytest.importorskip("xgboost").__version__ < "3.4":
        with (
            pytest.warns(UserWarning, match="beyond ASCII"),
            pytest.raises(ValueError, match="'c'"),
        ):
            TreeExplainer(model).shap_values(reordered(table))
    else:
        assert_adds_up(model, reordered(table), table)
