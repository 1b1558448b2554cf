"""scikit-learn's models are read as they predict."""

import inspect

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from fastmeta.explain import TreeExplainer, importance
from fastmeta.explain.forest import float32_threshold
from tests.explain import reference
from tests.explain.reference import around, assert_adds_up, classes, table

SMALL = {"n_estimators": 3, "max_depth": 3, "random_state": 0}
HISTOGRAM = {"max_iter": 3, "max_leaf_nodes": 8, "min_samples_leaf": 3}
MODELS = [
    tree.DecisionTreeRegressor(max_depth=5, random_state=0),
    tree.ExtraTreeClassifier(max_depth=5, random_state=0),
    ensemble.RandomForestClassifier(**SMALL, class_weight="balanced"),
    ensemble.ExtraTreesRegressor(**SMALL),
    ensemble.GradientBoostingRegressor(**SMALL, loss="huber", subsample=0.7),
    ensemble.GradientBoostingRegressor(**SMALL, init="zero"),
    ensemble.GradientBoostingRegressor(**SMALL, init=DummyRegressor(strategy="median")),
    ensemble.GradientBoostingRegressor(max_depth=1, n_iter_no_change=1, tol=0.3, random_state=0),
    ensemble.GradientBoostingClassifier(**SMALL),
    ensemble.HistGradientBoostingRegressor(**HISTOGRAM, loss="poisson"),
    ensemble.HistGradientBoostingClassifier(**HISTOGRAM, early_stopping=True, random_state=0),
]
CASES = [(model, count) for model in MODELS for count in ((2, 3) if is_classifier(model) else (0,))]


def fitted(model, n_classes=0):
    X, y = table(missing=0 if type(model).__name__.startswith("Gradient") else 0.1)
    return clone(model).fit(X, classes(y, n_classes) if n_classes else np.abs(y)), X


@pytest.mark.parametrize(("model", "n_classes"), CASES, ids=lambda x: type(x).__name__)
def test_every_kind_of_model(backend, model, n_classes):
    model, X = fitted(model, n_classes)
    assert_adds_up(TreeExplainer(model), model, X[:32])
    against = TreeExplainer(model, X[-6:])
    assert_adds_up(against, model, X[:32])
    expected = reference.interventional(model, X[:3], X[-6:])
    np.testing.assert_allclose(against.shap_values(X[:3]), expected, atol=1e-12)


@pytest.mark.parametrize("model", [MODELS[4], MODELS[9]], ids=["exact", "histogram"])
def test_boosting_matches_shap(backend, model):
    shap = pytest.importorskip("shap")
    model, X = fitted(model)
    expected = shap.TreeExplainer(model).shap_values(X[:20], check_additivity=False)
    np.testing.assert_allclose(TreeExplainer(model).shap_values(X[:20]), expected, atol=1e-9)


def test_several_targets(backend):
    X, y = table()
    model = ensemble.RandomForestRegressor(**SMALL).fit(X, np.column_stack([y, X[:, 3]]))
    assert_adds_up(TreeExplainer(model), model, X[:9])
    labels = np.column_stack([classes(y, 2), classes(X[:, 3], 3)])
    model = ensemble.RandomForestClassifier(**SMALL).fit(X, labels)
    explainer = TreeExplainer(model)
    assert_adds_up(explainer, model, X[:9], np.hstack(model.predict_proba(X[:9])))
    assert explainer.output_names == ["0: 0", "0: 1", "1: 0", "1: 1", "1: 2"]


@given(st.floats(allow_nan=False) | st.floats(width=32, allow_nan=False))
def test_float32_threshold_is_the_last_value_to_pass(threshold):
    last = float32_threshold(threshold)
    with np.errstate(over="ignore", under="ignore"):
        assert float(np.float32(last)) <= threshold
        assert threshold == np.inf or float(np.float32(np.nextafter(last, np.inf))) > threshold


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["tree", "histogram"])
def test_values_at_and_beside_a_threshold(backend, kind, dtype):
    X = np.repeat([-3.3, -1.0, 1.0, 1.1, 2.7, 1e9, np.nan], 4)[:, None]
    y = np.repeat(np.arange(7.0), 4)
    if kind == "tree":
        model = tree.DecisionTreeRegressor(random_state=0).fit(X, y)
        thresholds = model.tree_.threshold
    else:
        model = ensemble.HistGradientBoostingRegressor(**HISTOGRAM).fit(X, y)
        thresholds = model._predictors[0][0].nodes["num_threshold"]
    extremes = [np.nan] if kind == "tree" else [np.nan, np.inf, -np.inf]
    rows = np.append(around(thresholds), extremes).astype(dtype)[:, None]
    assert_adds_up(TreeExplainer(model), model, rows)
    assert_adds_up(TreeExplainer(model, rows), model, rows[::7])


def with_levels(n_rows, n_levels, seed):
    X, y = table(n_rows, 4, seed=seed)
    codes = np.random.default_rng(seed).integers(n_levels, size=n_rows)
    X[:, 2] = 2.5 * codes - 7
    X[::9, 2] = np.nan
    return X, y + 3 * np.sin(codes * 5)


@pytest.mark.parametrize(
    "model",
    [MODELS[0], MODELS[3], ensemble.RandomForestRegressor(**SMALL), MODELS[9]],
    ids=lambda model: type(model).__name__,
)
def test_categorical_splits(backend, model):
    if "categorical_features" not in inspect.signature(type(model)).parameters:
        pytest.skip("this version of scikit-learn has no categorical splits in that model")
    X, y = with_levels(400, 40, seed=0)
    model = clone(model).set_params(categorical_features=[2]).fit(X, np.abs(y))
    rows, _ = with_levels(90, 50, seed=1)  # Ten of the levels are new.
    assert importance(model)[2] > 0
    assert_adds_up(TreeExplainer(model), model, rows)
    expected = reference.interventional(model, rows[:4], rows[80:])
    values = TreeExplainer(model, rows[80:]).shap_values(rows[:4])
    np.testing.assert_allclose(values, expected, atol=1e-12)


@pytest.mark.parametrize("gap", [None, np.nan])
def test_text_levels_in_an_array_of_objects(backend, gap):
    words = np.array(["a", "b", gap, "d"], object)[np.arange(80) % 4]
    X = np.column_stack([np.arange(80.0), words])
    model = ensemble.HistGradientBoostingRegressor(**HISTOGRAM, categorical_features=[1])
    model.fit(X, np.array([0, 5, 9, 1])[np.arange(80) % 4])
    X[:3, 1] = "new", None, np.nan
    assert_adds_up(TreeExplainer(model), model, X[:12])


def test_importance_is_the_fall_in_squared_error():
    X, y = table()
    model = tree.DecisionTreeRegressor(max_depth=4, random_state=0).fit(X, y)
    reached, nodes, expected = model.decision_path(X).toarray() > 0, model.tree_, np.zeros(5)
    error = np.array([y[rows].var() * rows.sum() for rows in reached.T])
    for node in np.flatnonzero(nodes.children_left >= 0):
        after = error[nodes.children_left[node]] + error[nodes.children_right[node]]
        expected[nodes.feature[node]] += error[node] - after
    np.testing.assert_allclose(importance(model), expected)
    np.testing.assert_allclose(importance(model, normalize=True), model.feature_importances_)
    flat = tree.DecisionTreeRegressor().fit(X, 0 * y)
    assert importance(flat, normalize=True).tolist() == [0] * 5


@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestClassifier(**SMALL),
        ensemble.GradientBoostingClassifier(**SMALL),
        ensemble.AdaBoostClassifier(n_estimators=4),
        ensemble.AdaBoostRegressor(n_estimators=4),
        ensemble.GradientBoostingRegressor(**SMALL, init=LinearRegression()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_importance_sums_over_trees(model):
    X, y = table()
    trees = [member.tree_ for member in np.ravel(model.fit(X, classes(y, 3)).estimators_)]
    each = [t.compute_feature_importances(False) * t.weighted_n_node_samples[0] for t in trees]
    np.testing.assert_allclose(importance(model), np.sum(each, axis=0), atol=1e-12)


def test_importance_of_histogram_boosting_is_in_the_callers_order():
    X, _ = with_levels(300, 4, seed=0)
    y = np.nan_to_num(X[:, 2])
    model = ensemble.HistGradientBoostingRegressor(
        max_iter=1, min_samples_leaf=1, categorical_features=[2]
    )
    expected = [0, 0, y.var() * len(y), 0]
    np.testing.assert_allclose(importance(model.fit(X, y)), expected, atol=1e-2)


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (ensemble.GradientBoostingRegressor(init=LinearRegression()), ValueError, "init=LinearReg"),
        (
            ensemble.GradientBoostingClassifier(init=DummyClassifier(strategy="stratified")),
            ValueError,
            "init=DummyClassifier, is not a constant",
        ),
        (ensemble.AdaBoostRegressor(), ValueError, "AdaBoost combines"),
        (ensemble.AdaBoostRegressor(LinearRegression()), TypeError, "boosts LinearRegression"),
        (ensemble.IsolationForest(n_estimators=2), TypeError, "IsolationForest is not"),
        (make_pipeline(LinearRegression()), TypeError, "LinearRegression is not a tree model"),
        (ensemble.BaggingRegressor(LinearRegression()), TypeError, "bags LinearRegression"),
        (LinearRegression(), TypeError, "LinearRegression is not a tree model"),
    ],
)
def test_what_cannot_be_explained_is_refused_by_name(model, error, message):
    X, y = table(30)
    with pytest.raises(error, match=message):
        TreeExplainer(clone(model).fit(X, classes(y, 2)))


@pytest.mark.parametrize("read", [TreeExplainer, importance])
def test_unfitted_models_are_refused(read):
    for model in [*MODELS, ensemble.AdaBoostClassifier()]:
        with pytest.raises(NotFittedError, match=f"{type(model).__name__} is not fitted"):
            read(model)
    with pytest.raises(TypeError, match="Got the class"):
        read(ensemble.RandomForestRegressor)


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (ensemble.BaggingRegressor(n_estimators=3, max_features=3), 0),
        (ensemble.BaggingRegressor(n_estimators=3, bootstrap_features=True), 0),
        (ensemble.BaggingClassifier(n_estimators=3, max_samples=8, max_features=3), 9),
        (ensemble.BaggingClassifier(ensemble.ExtraTreesClassifier(2, max_depth=3), 2), 2),
    ],
)
def test_bagged_trees(backend, model, n_classes):
    X, y = table(40, 4, missing=0.1)
    model.set_params(random_state=0).fit(X, classes(y, n_classes) if n_classes else y)
    reference.assert_adds_up(TreeExplainer(model), model, X)
    expected = reference.interventional(model, X[:2], X[-3:])
    np.testing.assert_allclose(
        TreeExplainer(model, X[-3:]).shap_values(X[:2]), expected, atol=1e-12
    )
