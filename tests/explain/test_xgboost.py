"""XGBoost's models are read as they predict."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

from fastmeta.explain import TreeExplainer, importance
from tests.explain import reference
from tests.explain.reference import around, assert_adds_up, classes, table

xgb = pytest.importorskip("xgboost")

SMALL = {"n_estimators": 4, "max_depth": 3, "n_jobs": 1}
TARGETS = {
    "real": lambda y: y + 3,
    "positive": np.abs,
    "two": lambda y: y > 1,
    "three": lambda y: classes(np.maximum(y, 0), 5) // 2,
    "pair": lambda y: np.column_stack([y + 5, -np.abs(y)]),
}


@pytest.mark.filterwarnings("ignore:.*dart")
@pytest.mark.parametrize(
    ("kind", "target", "options"),
    [
        ("XGBRegressor", "real", {}),
        ("XGBRegressor", "positive", {"objective": "count:poisson"}),
        ("XGBRegressor", "positive", {"objective": "reg:tweedie", "base_score": 2.0}),
        ("XGBRegressor", "real", {"objective": "reg:quantileerror", "quantile_alpha": [0.2, 0.8]}),
        ("XGBRegressor", "real", {"booster": "dart", "rate_drop": 0.5, "one_drop": 1}),
        ("XGBRegressor", "real", {"tree_method": "exact", "gamma": 15}),
        ("XGBRegressor", "real", {"num_parallel_tree": 2, "subsample": 0.6}),
        ("XGBRegressor", "pair", {}),
        ("XGBRegressor", "pair", {"multi_strategy": "multi_output_tree"}),
        ("XGBClassifier", "two", {}),
        ("XGBClassifier", "two", {"objective": "binary:logitraw"}),
        ("XGBClassifier", "three", {}),
        ("XGBClassifier", "three", {"multi_strategy": "multi_output_tree"}),
    ],
    ids=str,
)
def test_objectives_and_boosters(backend, kind, target, options):
    X, y = table(missing=0.1)
    model = getattr(xgb, kind)(**SMALL, **options).fit(X, TARGETS[target](y))
    explainer = TreeExplainer(model)
    assert_adds_up(explainer, model, X[:30])
    expected = reference.interventional(model, X[:2], X[-5:])
    np.testing.assert_allclose(TreeExplainer(model, X[-5:]).shap_values(X[:2]), expected, atol=1e-5)
    if "multi_strategy" not in options:
        theirs = model.get_booster().predict(xgb.DMatrix(X[:30]), pred_contribs=True)
        expected = np.moveaxis(theirs[..., :-1], -1, 1)
        np.testing.assert_allclose(explainer.shap_values(X[:30]), expected, atol=1e-5)
    gains = model.get_booster().get_score(importance_type="total_gain")
    expected = [gains.get(f"f{at}", 0) for at in range(5)]
    np.testing.assert_allclose(importance(model), expected, rtol=1e-5)


def test_early_stopping_follows_each_predict(backend):
    X, y = table()
    labels = classes(y, 3)
    model = xgb.XGBClassifier(max_depth=2, learning_rate=1.5, early_stopping_rounds=2, n_jobs=1)
    model.fit(X[:100], labels[:100], eval_set=[(X[100:], labels[100:])], verbose=False)
    booster = model.get_booster()
    assert model.best_iteration + 1 < booster.num_boosted_rounds()
    assert_adds_up(TreeExplainer(model), model, X[:9])
    all_rounds = booster.predict(xgb.DMatrix(X[:9]), output_margin=True)
    assert_adds_up(TreeExplainer(booster), booster, X[:9], all_rounds)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("missing", [np.nan, 0.0, 1.1])
def test_values_at_and_beside_a_threshold(backend, dtype, missing):
    points = [-3.3, -1.0, 0.0, 1.1, 2.7, 1e9]
    X, y = np.repeat([*points, missing], 4)[:, None], np.repeat(np.arange(7.0), 4)
    model = xgb.XGBRegressor(**SMALL, missing=missing, reg_lambda=0).fit(X, y)
    rows = np.append(around(points), np.nan).astype(dtype)[:, None]
    assert_adds_up(TreeExplainer(model), model, rows)


def test_absent_sparse_entries_are_missing_and_stored_zeros_are_not(backend):
    X, y = table()
    X = sparse.csr_matrix(np.where(np.abs(X) < 0.6, 0, X))
    X.data[::5] = 0
    model = xgb.XGBRegressor(**SMALL).fit(X, y)
    assert np.abs(model.predict(X[:30]) - model.predict(X[:30].toarray())).max() > 0.01
    assert_adds_up(TreeExplainer(model), model, X[:30])
    assert_adds_up(TreeExplainer(model, X[-9:]), model, X[:30])


@pytest.mark.parametrize("one_hot", [1, 100])
def test_categorical_codes(backend, one_hot):
    X, y = table(400, 3)
    X[:, 1] = np.arange(400) % 40
    y += 4 * np.sin(5 * X[:, 1]) + 9 * (X[:, 1] == 0)
    X[::11, 1] = np.nan
    options = {"enable_categorical": True, "max_cat_to_onehot": one_hot}
    model = xgb.XGBRegressor(**SMALL, **options, feature_types=["q", "c", "q"]).fit(X, y)
    X[:9, 1] = -1, -0.5, 0.5, 2.9999999999, 40, 64, 1e6, 1e30, -0.0
    assert_adds_up(TreeExplainer(model), model, X[:60])
    theirs = model.get_booster().predict(xgb.DMatrix(X[:60]), pred_contribs=True)
    np.testing.assert_allclose(TreeExplainer(model).shap_values(X[:60]), theirs[:, :-1], atol=1e-5)


@pytest.mark.parametrize("levels", [["a", "bb", "c", "ddd"], [30, 10, 40, 20]])
def test_levels_of_a_frame_are_matched_by_value(backend, levels):
    pd = pytest.importorskip("pandas")
    X, y = table(80, 2)
    codes = np.arange(80) % 5 - 1
    frame = pd.DataFrame({"x": X[:, 0], "kind": pd.Categorical.from_codes(codes, levels)})
    model = xgb.XGBRegressor(**SMALL, enable_categorical=True).fit(frame, y + 4 * np.sin(2 * codes))
    explainer, expected = TreeExplainer(model), model.predict(frame, output_margin=True)
    reordered = frame.assign(kind=frame["kind"].cat.reorder_categories(levels[::-1]))
    assert_adds_up(explainer, model, reordered, expected)
    renamed = frame.assign(kind=frame["kind"].cat.rename_categories({levels[1]: levels[1] * 9}))
    with pytest.raises(ValueError, match=r"'kind'.* row 2, a level that XGBoost was not fitted on"):
        explainer.shap_values(renamed)
    with pytest.raises(ValueError, match="'kind' of X holds numbers, but was categorical"):
        explainer.shap_values(frame.assign(kind=codes))


def test_a_categorical_column_that_only_discarded_rounds_split_on(backend):
    X, y = table(200, 3)
    X[:, 0] = np.arange(200) % 4
    model = xgb.XGBRegressor(n_estimators=30, max_depth=1, n_jobs=1, enable_categorical=True)
    model.set_params(feature_types=["c", "q", "q"]).fit(
        X, 3 * (X[:, 1] > -1) + (X[:, 0] == 2) + y / 99
    )
    assert importance(model)[0] > 0
    model.get_booster().best_iteration = 0
    assert importance(model)[0] == 0
    assert_adds_up(TreeExplainer(model), model, X[:40])


@pytest.mark.filterwarnings("ignore:.*gblinear")
def test_refusals():
    X, y = table(30)
    with pytest.raises(TypeError, match="gblinear"):
        TreeExplainer(xgb.XGBRegressor(booster="gblinear", n_estimators=2, n_jobs=1).fit(X, y))
    for model in xgb.XGBClassifier(), xgb.Booster(), xgb.train({}, xgb.DMatrix(X, y), 0):
        with pytest.raises(NotFittedError, match="is not fitted"):
            TreeExplainer(model)
