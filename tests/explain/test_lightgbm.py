"""LightGBM's models are read as they predict."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

from fastmeta.explain import TreeExplainer, importance
from tests.explain import reference
from tests.explain.reference import around, assert_adds_up, classes, table

lgb = pytest.importorskip("lightgbm")

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

SMALL = {"n_estimators": 4, "num_leaves": 8, "min_child_samples": 2, "verbose": -1, "n_jobs": 1}
BY_SET = {"min_data_per_group": 1, "cat_smooth": 0}


def contributions(model, X):
    theirs = model.predict(X, pred_contrib=True).reshape(len(X), -1, X.shape[1] + 1)
    return theirs[:, 0, :-1] if theirs.shape[1] == 1 else np.moveaxis(theirs[..., :-1], -1, 1)


@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (0, {}),
        (0, {"objective": "poisson"}),
        (0, {"boosting_type": "dart", "drop_rate": 0.5, "skip_drop": 0}),
        (0, {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}),
        (0, {"zero_as_missing": True}),
        (0, {"use_missing": False}),
        (0, {"min_split_gain": 1e9}),
        (2, {}),
        (3, {}),
        (3, {"objective": "multiclassova"}),
    ],
    ids=str,
)
def test_objectives_and_boosters(backend, n_classes, options):
    X, y = table(missing=0.1)
    X[::6, 0] = 0
    kind = lgb.LGBMClassifier if n_classes else lgb.LGBMRegressor
    model = kind(**SMALL, **options).fit(X, classes(y, n_classes) if n_classes else np.abs(y))
    explainer = TreeExplainer(model)
    assert_adds_up(explainer, model, X[:30])
    assert_adds_up(TreeExplainer(model.booster_), model, X[:30])
    np.testing.assert_allclose(
        explainer.shap_values(X[:30]), contributions(model, X[:30]), atol=1e-9
    )
    expected = reference.interventional(model, X[:2], X[-5:])
    np.testing.assert_allclose(
        TreeExplainer(model, X[-5:]).shap_values(X[:2]), expected, atol=1e-12
    )
    np.testing.assert_allclose(importance(model), model.booster_.feature_importance("gain"), 1e-5)


def test_early_stopping(backend):
    X, y = table()
    booster = lgb.train(
        {"num_leaves": 4, "learning_rate": 1.5, "verbose": -1, "num_threads": 1},
        lgb.Dataset(X[:100], y[:100]),
        valid_sets=[lgb.Dataset(X[100:], y[100:])],
        callbacks=[lgb.early_stopping(2, verbose=False)],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.num_trees()
    assert_adds_up(TreeExplainer(booster), booster, X[:9])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("gaps", ["none", "nan", "zero"])
def test_values_at_and_beside_a_threshold(backend, dtype, gaps):
    points = [-3.3, -1.0, 0.0, 1.1, 2.7, 1e9, np.nan if gaps == "nan" else 5.0]
    X, y = np.repeat(points, 4)[:, None], np.repeat([0.0, 9, 2, 7, 4, 5, 1], 4)
    model = lgb.LGBMRegressor(**SMALL, zero_as_missing=gaps == "zero").fit(X, y)
    thresholds = model.booster_.model_to_string().partition("\nthreshold=")[2].partition("\n")[0]
    rows = np.append(around([*thresholds.split(), 0]), [np.nan, np.inf, -np.inf])
    assert_adds_up(TreeExplainer(model), model, rows.astype(dtype)[:, None])


def test_large_integers_are_rounded_where_predict_rounds_them(backend):
    pd = pytest.importorskip("pandas")
    X = 2**30 + np.arange(60)[:, None]
    model = lgb.LGBMRegressor(**SMALL).fit(X.astype(float), np.arange(60.0))
    assert np.ptp(model.predict(X)) == 0 < np.ptp(model.predict(pd.DataFrame(X)))
    for rows in X, pd.DataFrame(X):
        assert_adds_up(TreeExplainer(model), model, rows)


def test_sparse_input(backend):
    X, y = table()
    X = sparse.csr_matrix(np.where(np.abs(X) < 0.6, 0, X))
    model = lgb.LGBMRegressor(**SMALL).fit(X, y)
    assert_adds_up(TreeExplainer(model), model, X[:30].tocsc())


@pytest.mark.parametrize("gaps", [False, True])
def test_categorical_codes(backend, gaps):
    X, y = table(400, 3)
    X[:, 1] = np.arange(400) % 40
    y += 4 * np.sin(5 * X[:, 1]) + 9 * (X[:, 1] == 0)
    X[:: 11 if gaps else 400, 1] = np.nan if gaps else 0
    model = lgb.LGBMRegressor(**SMALL, **BY_SET).fit(X, y, categorical_feature=[1])
    X[:9, 1] = -1, -0.5, 0.5, 2.9999999999, 40, 64, 1e6, 1e30, np.nan
    assert_adds_up(TreeExplainer(model), model, X[:60])
    values = TreeExplainer(model).shap_values(X[:60])
    np.testing.assert_allclose(values, contributions(model, X[:60]), atol=1e-9)


def test_levels_of_a_frame_are_matched_by_value(backend):
    pd = pytest.importorskip("pandas")
    X, y = table(120, 2)
    kind, size = np.arange(120) % 5 - 1, np.arange(120) % 3
    frame = pd.DataFrame(
        {
            "is new": X[:, 0] > 0,
            "kind": pd.Categorical.from_codes(kind, ["d", "a", "c", "b"]),
            "size": pd.Categorical.from_codes(size, [30, 10, 20], ordered=True),
        }
    )
    model = lgb.LGBMRegressor(**SMALL, **BY_SET).fit(frame, y + 4 * np.sin(2 * kind) + 3 * size)
    explainer = TreeExplainer(model)
    changed = frame.assign(
        kind=frame["kind"].cat.rename_categories({"a": "new"}),
        size=frame["size"].cat.reorder_categories([10, 20, 30]),
    )
    assert (importance(model) > 0).all()
    assert_adds_up(explainer, model, changed[:30])
    with pytest.raises(ValueError, match="1 categorical columns, but the model was fitted on 2"):
        explainer.shap_values(frame.astype({"size": int}))


def test_refusals():
    X, y = table()
    model = lgb.LGBMRegressor(**SMALL, linear_tree=True).fit(X, y)
    with pytest.raises(ValueError, match=r"linear leaves \(linear_tree=True\)"):
        TreeExplainer(model)
    assert importance(model).argmax() == model.booster_.feature_importance("gain").argmax()
    first = lgb.LGBMRegressor(**SMALL).fit(X, y)
    with pytest.raises(ValueError, match="zero_as_missing"):
        TreeExplainer(lgb.LGBMRegressor(**SMALL, zero_as_missing=True).fit(X, y, init_model=first))
    with pytest.raises(NotFittedError, match="LGBMClassifier is not fitted"):
        TreeExplainer(lgb.LGBMClassifier())
