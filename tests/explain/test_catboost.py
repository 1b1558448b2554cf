"""CatBoost: models written by hand in its JSON format, and real ones where it is installed."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.exceptions import NotFittedError

from fastmeta.explain import TreeExplainer, importance
from tests.explain import reference
from tests.explain.reference import around, assert_adds_up, assert_predicts, classes, table


def split(feature, border):
    return {"split_type": "FloatFeature", "float_feature_index": feature, "border": border}


class Written:
    """What the reader asks of a model. "kind" is categorical, so "b" is the second number."""

    __module__ = "catboost.core"
    feature_names_, classes_ = ("a", "kind", "b"), ()

    def __init__(self, **trees):
        numbers = [
            {"feature_index": 0, "flat_feature_index": 0, "nan_value_treatment": "AsTrue"},
            {"feature_index": 1, "flat_feature_index": 2, "nan_value_treatment": "AsIs"},
        ]
        kinds = [{"feature_index": 0, "flat_feature_index": 1}]
        self.document = trees | {
            "features_info": {"float_features": numbers, "categorical_features": kinds},
            "model_info": {"params": {"loss_function": {"type": "Logloss"}}},
            "scale_and_bias": [2, [-1]],
        }

    def is_fitted(self):
        return True

    def get_text_feature_indices(self):
        return []

    get_embedding_feature_indices = get_text_feature_indices

    def save_model(self, path, format):
        Path(path).write_text(json.dumps(self.document))


def leaf(value, weight):
    return {"value": value, "weight": weight}


# The same tree twice: b > 3 at the root, then a > 0.5.
SYMMETRIC = {
    "splits": [split(0, 0.5), split(1, 3)],
    "leaf_values": [0, 1, 0, 4],
    "leaf_weights": [1, 1, 1, 3],
}
NESTED = {
    "split": split(1, 3),
    "left": {"split": split(0, 0.5), "left": leaf(0, 1), "right": leaf(1, 1)},
    "right": {"split": split(0, 0.5), "left": leaf(0, 1), "right": leaf(4, 3)},
}
ROWS = {"a": [1, 0.5, np.nan, 1], "kind": list("pqpq"), "b": [4, 4, np.nan, 3 + 1e-9]}


@pytest.mark.parametrize("trees", [{"oblivious_trees": [SYMMETRIC]}, {"trees": [NESTED]}])
def test_a_model_written_by_hand(backend, trees):
    explainer, margins = TreeExplainer(model := Written(**trees)), np.array([7, -1, 1, 1])
    values = explainer.shap_values(ROWS)
    assert explainer.expected_value == pytest.approx(2 * 13 / 6 - 1)
    assert_allclose(values.sum(axis=1) + explainer.expected_value, margins)
    # The first row's leaves average 13/6 if nothing is known, 3 given either column, 4 given both.
    assert_allclose(values[0], [11 / 6, 0, 11 / 6])
    assert_allclose(importance(model), [2**2 / 2 + 8**2 * 3 / 4, 0, 5**2 * 8 / 6])
    explainer = TreeExplainer(model, output="prediction")
    assert_adds_up(explainer, model, ROWS, expit(margins))


def test_what_a_written_model_cannot_give():
    by_level = SYMMETRIC | {"splits": [split(0, 0.5), {"split_type": "OnlineCtr"}]}
    with pytest.raises(ValueError, match=r"categorical columns \('kind'\).*Pipeline"):
        TreeExplainer(Written(oblivious_trees=[by_level]))
    weightless = Written(oblivious_trees=[SYMMETRIC | {"leaf_weights": []}])
    with pytest.raises(ValueError, match=r"weights of its leaves\. Pass a background"):
        TreeExplainer(weightless)
    assert TreeExplainer(weightless, ROWS).expected_value == 2


@pytest.fixture
def make():
    catboost = pytest.importorskip("catboost")

    def model(kind, **options):
        quiet = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
        return getattr(catboost, f"CatBoost{kind}")(**quiet | {"iterations": 6} | options)

    return model


X, y = table(200, 4, missing=0.1)


@pytest.mark.parametrize(
    ("kind", "options", "target"),
    [
        ("Regressor", {}, y),
        ("Regressor", {"nan_mode": "Max", "grow_policy": "Lossguide"}, y),
        ("Regressor", {"loss_function": "MultiRMSE"}, np.c_[y, y**2]),
        ("Regressor", {"loss_function": "Poisson"}, np.exp(y / 3)),
        ("Classifier", {"depth": 8}, classes(y, 2)),
        ("Classifier", {"grow_policy": "Depthwise"}, classes(y, 3)),
        ("Classifier", {"loss_function": "MultiClassOneVsAll"}, classes(y, 3)),
        ("Classifier", {"loss_function": "MultiLogloss"}, y[:, None] > [-1, 0, 1]),
    ],
)
def test_real_models(make, kind, options, target):
    model = make(kind, **options).fit(X, target * 1)
    explainer = TreeExplainer(model)
    borders = around(np.concatenate([*model.get_borders().values()]))
    rows = np.random.default_rng(0).choice([*borders, *[np.nan, np.inf] * 9], (300, 4))
    assert_adds_up(explainer, model, rows)
    assert_predicts(model, X[:20], X[-5:])
    values = TreeExplainer(model, X[-3:]).shap_values(X[:3])
    assert_allclose(values, reference.interventional(model, X[:3], X[-3:]), atol=1e-12)
    assert_allclose(explainer.expected_value, reference.raw_output(model, X).mean(axis=0))
    if "grow_policy" in options:  # CatBoost 1.2.10's values of such trees may not add up.
        return
    pool = pytest.importorskip("catboost").Pool(X, target * 1)
    theirs = model.get_feature_importance(pool, type="ShapValues", thread_count=1)
    theirs = np.moveaxis(theirs, -1, 1)[:, :-1]
    assert_allclose(explainer.shap_values(X), theirs, atol=1e-9)
    if theirs.ndim == 2:
        pairs = model.get_feature_importance(pool, type="ShapInteractionValues", thread_count=1)
        assert_allclose(explainer.shap_interaction_values(X), pairs[:, :-1, :-1], atol=1e-9)


def test_names_early_stopping_and_a_scale(make):
    frame = pytest.importorskip("pandas").DataFrame(X, columns=list("abcd"))
    model = make("Regressor", iterations=60, learning_rate=1, early_stopping_rounds=2)
    model.fit(frame[:100], y[:100], eval_set=(frame[100:], y[100:])).set_scale_and_bias(0.5, [3])
    assert model.tree_count_ < 60
    assert_adds_up(explainer := TreeExplainer(model), model, frame)
    assert explainer.feature_names == list("abcd")


def test_refusals(make):
    frame = pytest.importorskip("pandas").DataFrame({"a": X[:, 0], "town": classes(y, 5)})
    with pytest.raises(NotFittedError, match="CatBoostRegressor is not fitted"):
        TreeExplainer(make("Regressor"))
    with pytest.raises(ValueError, match=r"categorical columns \('town'\)"):
        TreeExplainer(make("Regressor", cat_features=["town"]).fit(frame, y))
    model = make("Regressor", loss_function="RMSEWithUncertainty").fit(X, y)
    with pytest.raises(ValueError, match="'RMSEWithUncertainty'"):
        TreeExplainer(model, output="prediction")
