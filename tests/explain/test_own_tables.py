"""What a model was fitted on can be explained, and the docs' weights are the models' own."""

import datetime

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

import fastmeta as fm
from fastmeta.explain import TreeExplainer

pd = pytest.importorskip("pandas")
rng = np.random.default_rng(0)
X = rng.normal(size=(120, 2))
flag = np.arange(120) % 2
y = X[:, 0] + 3 * flag


def total(model, rows):
    explainer = TreeExplainer(model)
    return explainer.shap_values(rows).sum(axis=1) + explainer.expected_value


def forest(table):
    return RandomForestRegressor(3, max_depth=4, random_state=0).fit(table, y)


def test_labels_that_are_numbers(tmp_path):
    rows = "".join(f"{a},{b}\n" for a, b in zip(X[:, 0], flag, strict=True))
    path = tmp_path / "t.arff"
    path.write_text(f"@relation t\n@attribute a real\n@attribute b {{1,0}}\n@data\n{rows}")
    model = forest(table := fm.read(path))
    for given in table, path, table.to_pandas(), np.asarray(table).astype(str):
        assert_allclose(total(model, given), model.predict(table))
    with pytest.raises(ValueError, match="Column 'b' of X holds labels"):
        total(model, {"a": [0.0], "b": ["yes"]})


def test_dates_in_a_polars_frame():
    days = [datetime.date(2020, 1, 1 + 9 * int(one)) for one in flag]
    model = forest(table := pytest.importorskip("polars").DataFrame({"a": X[:, 0], "day": days}))
    assert_allclose(total(model, table), model.predict(table))


def test_a_saved_index_is_read_only_by_a_model_that_has_it():
    frame = pd.DataFrame(X, columns=["a", "b"]).sample(frac=1, random_state=0)
    table = pa.Table.from_pandas(frame)
    for own in frame, table:
        assert_allclose(total(model := forest(own), table), model.predict(own))


def test_xgboost_on_two_levels_of_names_and_with_queries():
    xgboost = pytest.importorskip("xgboost")
    frame = pd.DataFrame(X, columns=pd.MultiIndex.from_tuples([("a", 1), ("a", "b")]))
    model = xgboost.XGBRegressor(n_estimators=3, n_jobs=1).fit(frame, y)
    assert_allclose(total(model, frame), model.predict(frame), atol=1e-5)
    frame = pd.DataFrame({"a": X[:, 0], "qid": np.arange(120) // 20, "b": X[:, 1]})
    model = xgboost.XGBRanker(n_estimators=3, n_jobs=1).fit(frame, y > 1.5)
    assert_allclose(total(model, frame), model.predict(frame), atol=1e-5)
    pytest.importorskip("shap")
    assert TreeExplainer(model)(frame).feature_names == ["a", "b"]


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_lightgbm_rounds_what_is_not_an_array_of_floats():
    lightgbm = pytest.importorskip("lightgbm")
    rows = np.c_[1e8 + np.arange(120) / 8, flag]  # float32 steps by 8 here.
    model = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1).fit(
        rows, y + rows[:, 0] % 20
    )
    assert abs(model.booster_.predict(rows.astype(object)) - model.predict(rows)).max() > 0.1
    mixed = [[a, bool(b)] for a, b in rows.tolist()]
    for given in rows.astype(object), rows.astype(int), mixed, np.array(mixed, object):
        for either in model, model.booster_:
            assert_allclose(total(either, given), either.predict(given))
    assert_allclose(
        total(model.booster_, rows.astype(str)), model.booster_.predict(rows.astype(str))
    )


def test_averaged_trees_add_up_to_the_raw_score_and_say_so():
    lightgbm = pytest.importorskip("lightgbm")
    options = {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7, "verbose": -1}
    booster = lightgbm.train({**options, "num_threads": 1}, lightgbm.Dataset(X, y), 7)
    with pytest.warns(UserWarning, match="averages its trees.* by 7 "):
        sums = total(booster, X)
    assert_allclose(sums, booster.predict(X, raw_score=True))
    assert_allclose(sums / 7, booster.predict(X))


def test_expected_value_follows_the_weights_that_the_model_recorded():
    weights = rng.exponential(size=120) + 5 * flag
    tree = DecisionTreeRegressor(max_depth=3).fit(X, y, sample_weight=weights)
    assert_allclose(
        TreeExplainer(tree).expected_value, np.average(tree.predict(X), weights=weights)
    )
    boosted = HistGradientBoostingRegressor(max_iter=5).fit(X, y, sample_weight=weights)
    assert_allclose(TreeExplainer(boosted).expected_value, boosted.predict(X).mean())
    light = pytest.importorskip("lightgbm").LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1)
    light.fit(X, y, sample_weight=weights)
    assert_allclose(TreeExplainer(light).expected_value, light.booster_.predict(X).mean())
    model = pytest.importorskip("xgboost").XGBRegressor(n_estimators=5, n_jobs=1)
    mean = np.average(model.fit(X, y, sample_weight=weights).predict(X), weights=weights)
    assert_allclose(TreeExplainer(model).expected_value, mean, rtol=1e-5)


def test_calling_an_explainer_on_a_stream(tmp_path):
    pytest.importorskip("shap")
    frame = pd.DataFrame(X, columns=["a", "b"])
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    explainer = TreeExplainer(forest(frame))
    for given in path, fm.read(path, stream=True), pa.table(frame).to_reader(50):
        explanation = explainer(given)
        assert_allclose(explanation.values, explainer.shap_values(frame))
        assert_allclose(explanation.data, X)
