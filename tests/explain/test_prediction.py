"""``output="prediction"``: the values add up to what the model predicts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn import ensemble

from fastmeta.explain import TreeExplainer, links
from tests.explain import reference
from tests.explain.reference import assert_predicts, classes, predicted, table

X, y = table(150, 4)
TARGETS = {"real": y, "positive": np.exp(y / 3), "share": expit(y), 2: classes(y, 2)}
TARGETS[3] = classes(y, 3)
Boosting, Histogram = ensemble.GradientBoostingClassifier, ensemble.HistGradientBoostingRegressor


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (ensemble.RandomForestClassifier(2, max_depth=3), 3),
        (ensemble.GradientBoostingRegressor(n_estimators=3, loss="huber"), "real"),
        (Boosting(n_estimators=3, learning_rate=0.8), 2),
        (Boosting(n_estimators=3, loss="exponential"), 2),
        (Boosting(n_estimators=2, learning_rate=0.8), 3),
        (Histogram(max_iter=3, loss="poisson"), "positive"),
        (ensemble.HistGradientBoostingClassifier(max_iter=2), 3),
    ],
)
def test_scikit_learn(backend, model, target):
    assert_predicts(model.fit(X, TARGETS[target]), X[:5], X[-3:])


@pytest.mark.parametrize(
    ("objective", "target"),
    [
        ("reg:squarederror", "real"),
        ("reg:absoluteerror", "real"),
        ("reg:logistic", "share"),
        ("count:poisson", "positive"),
        ("reg:gamma", "positive"),
        ("reg:tweedie", "positive"),
        ("survival:cox", "positive"),
        ("binary:logistic", 2),
        ("binary:logitraw", 2),
        ("multi:softprob", 3),
        ("multi:softmax", 3),
    ],
)
def test_xgboost(objective, target):
    xgboost = pytest.importorskip("xgboost")
    kind = xgboost.XGBClassifier if target in (2, 3) else xgboost.XGBRegressor
    model = kind(n_estimators=4, objective=objective, n_jobs=1).fit(X, TARGETS[target])
    assert_predicts(model, X[:20], X[-5:])


@pytest.mark.parametrize(
    ("options", "target"),
    [
        ({"objective": "huber"}, "real"),
        ({"reg_sqrt": True, "learning_rate": 0.6}, "real"),
        ({"objective": "tweedie"}, "positive"),
        ({"objective": "cross_entropy"}, "share"),
        ({"sigmoid": 0.7}, 2),
        ({}, 3),
        ({"objective": "multiclassova", "sigmoid": 2}, 3),
        ({"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}, "real"),
        ({"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}, 2),
    ],
)
def test_lightgbm(options, target):
    lightgbm = pytest.importorskip("lightgbm")
    kind = lightgbm.LGBMClassifier if target in (2, 3) else lightgbm.LGBMRegressor
    model = kind(n_estimators=4, n_jobs=1, verbose=-1, **options).fit(X, TARGETS[target])
    assert_predicts(model, X[:20], X[-5:])


def test_each_background_row_is_rescaled_by_its_own_slope(backend):
    model, rows, background = (
        Boosting(n_estimators=4, learning_rate=1).fit(X, TARGETS[2]),
        X[:3],
        X[-4:],
    )
    expected = []
    for other in background[:, None]:
        rise = predicted(model, rows) - predicted(model, other)
        run = model.decision_function(rows) - model.decision_function(other)
        slope = np.divide(
            rise, run, out=predicted(model, rows) * (1 - predicted(model, rows)), where=run != 0
        )
        expected.append(reference.interventional(model, rows, other) * slope[:, None])
    values = TreeExplainer(model, background, output="prediction").shap_values(rows)
    assert_allclose(values, np.mean(expected, axis=0), atol=1e-12)


def test_probabilities_match_shap():
    shap = pytest.importorskip("shap")
    model = Boosting(n_estimators=20, learning_rate=0.5).fit(X, TARGETS[2])
    ours = TreeExplainer(model, X[:30], output="prediction")
    theirs = shap.TreeExplainer(model, X[:30], model_output="probability")
    assert_allclose(ours.shap_values(X[30:]), theirs.shap_values(X[30:]), atol=1e-6)
    assert ours.expected_value == pytest.approx(theirs.expected_value)


FUNCTIONS = {
    "exp": np.exp,
    "logistic": expit,
    "softmax": lambda margins: softmax(margins, axis=0),
    "square": lambda margins: margins * np.abs(margins),
}
steps = st.sampled_from([0, 1e-300, 1e-9, -1e-9, 0.3, -2, 40, -40])


@given(
    st.sampled_from(list(FUNCTIONS)),
    arrays(float, (3, 1), elements=steps),
    arrays(float, (2, 4, 3), elements=steps),
)
def test_rescaled_values_add_up_over_any_change(link, start, values):
    with np.errstate(under="ignore"):
        before, after = FUNCTIONS[link](start), FUNCTIONS[link](start + values.sum(axis=1).T)
        links.rescale(np, link, start, 4, values)
    size = max(np.abs(values).max(), np.abs(before).max(), 1)
    assert_allclose(values.sum(axis=1), (after - before).T, rtol=0, atol=1e-13 * size)


def test_effects_that_cancel_keep_the_slope_and_two_classes_are_logistic():
    start, values = np.array([[0.4]]), np.array([[[3.0], [-3.0]], [[900.0], [1.0]]])
    both = np.concatenate([values + 5, 0 * values + 5], axis=2)
    links.rescale(np, "logistic", start, 2, values)
    assert_allclose(values[0, :, 0], np.array([3, -3]) * expit(0.4) * expit(-0.4))
    links.rescale(np, "softmax", np.array([[1.4], [1.0]]), 2, both)
    assert_allclose(both, np.concatenate([values, -values], axis=2), atol=1e-14)


def test_quantiles_are_refused_where_xgboost_sorts_them():
    xgboost = pytest.importorskip("xgboost")
    options = {"objective": "reg:quantileerror", "quantile_alpha": [0.45, 0.5, 0.55], "n_jobs": 1}
    model = xgboost.XGBRegressor(n_estimators=10, **options).fit(X, y)
    if np.array_equal(model.predict(X), model.predict(X, output_margin=True)):
        assert_predicts(model, X[:20], X[-5:])
    else:
        with pytest.raises(ValueError, match="several quantiles"):
            TreeExplainer(model, output="prediction")


def test_an_unknown_output_or_objective_is_named():
    with pytest.raises(ValueError, match=r"probability.*prediction"):
        TreeExplainer(Boosting(n_estimators=1).fit(X, TARGETS[2]), output="probability")
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=1, objective="binary:hinge")
    with pytest.raises(ValueError, match=r"'binary:hinge'.*output=.raw"):
        TreeExplainer(model.fit(X, TARGETS[2]), output="prediction")
