"""Shapley values straight from their definition, and what each library itself predicts."""

from itertools import combinations, product
from math import factorial

import numpy as np
import pytest

from fastmeta.explain import TreeExplainer

cpu_only = pytest.mark.parametrize("backend", ["cpu"], indirect=True)


def table(n_rows=200, n_columns=5, missing=0.0, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns))
    y = X[:, 0] * X[:, 1] + X @ np.linspace(1, 0.2, n_columns) + random.normal(0, 0.3, n_rows)
    X[random.random(X.shape) < missing] = np.nan
    return X, y


def classes(y, count):
    return np.searchsorted(np.quantile(y, np.arange(1, count) / count), y)


def raw_output(model, X):
    library = type(model).__module__.partition(".")[0]
    if library == "xgboost":
        return model.predict(X, output_margin=True)
    if library == "lightgbm":
        return model.predict(X, raw_score=True)
    if library == "catboost":
        return model.predict(X, prediction_type="RawFormulaVal")
    if hasattr(model, "_raw_predict") and not hasattr(model, "classes_"):
        return model._raw_predict(X)[:, 0] if hasattr(model, "max_iter") else model.predict(X)
    for method in "decision_function", "predict_proba", "predict":
        if hasattr(model, method):
            return getattr(model, method)(X)
    raise AssertionError(model)


def tolerance(model):
    """XGBoost predicts in float32."""
    return 2e-5 if type(model).__module__.startswith("xgboost") else 1e-11


def assert_adds_up(explainer, model, X, expected=None):
    expected = raw_output(model, X) if expected is None else expected
    total = explainer.shap_values(X).sum(axis=1) + explainer.expected_value
    assert total.shape == expected.shape
    np.testing.assert_allclose(total, expected, rtol=0, atol=tolerance(model))


def predicted(model, X):
    """Binary boosting has one output, the probability of the second class."""
    if not hasattr(model, "predict_proba"):
        return model.predict(X)
    probabilities = model.predict_proba(X)
    return probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities


def assert_predicts(model, X, background):
    for rows in None, background:
        explainer = TreeExplainer(model, rows, output="prediction")
        assert_adds_up(explainer, model, X, predicted(model, X))
        lines = explainer.shap_interaction_values(X).sum(axis=2)
        np.testing.assert_allclose(lines, explainer.shap_values(X), atol=1e-12)
    mean = predicted(model, background).mean(axis=0)
    np.testing.assert_allclose(explainer.expected_value, mean, atol=tolerance(model))


def shapley(worth, n_players):
    """``worth`` takes a (coalitions, players) matrix of who is in."""
    coalitions = np.array(list(product([False, True], repeat=n_players)))
    worths, values = worth(coalitions), []
    for player in range(n_players):
        has = coalitions[:, player]
        sizes = coalitions[~has].sum(axis=1)
        weights = [factorial(size) * factorial(n_players - size - 1) for size in sizes]
        values.append(np.dot(weights, worths[has] - worths[~has]) / factorial(n_players))
    return np.array(values)


def interactions(worth, n_players):
    """Half of each pair's Shapley interaction index, and on the diagonal what is left."""
    coalitions = np.array(list(product([False, True], repeat=n_players)))
    worths = worth(coalitions)
    values = np.zeros((n_players, n_players, *worths.shape[1:]))
    for i, j in combinations(range(n_players), 2):
        a, b = coalitions[:, i], coalitions[:, j]
        sizes = coalitions[~a & ~b].sum(axis=1)
        weights = [factorial(size) * factorial(n_players - size - 2) for size in sizes]
        synergy = worths[a & b] - worths[a & ~b] - worths[~a & b] + worths[~a & ~b]
        values[i, j] = values[j, i] = np.dot(weights, synergy) / factorial(n_players - 1) / 2
    values[np.diag_indices(n_players)] = shapley(lambda _: worths, n_players) - values.sum(axis=1)
    return values


def interventional(model, X, background, index=shapley):
    """Asks the model itself about every mixture of a row and a background row."""

    def worth(row, coalitions):
        mixtures = np.where(coalitions[:, None], row, background).reshape(-1, len(row))
        outputs = raw_output(model, mixtures).astype(float)
        return outputs.reshape(len(coalitions), len(background), *outputs.shape[1:]).mean(axis=1)

    return np.array([index(lambda known, row=row: worth(row, known), len(row)) for row in X])


def path_dependent(model, X, index=shapley):
    """For a scikit-learn tree or forest with numeric splits."""

    def expectation(tree, row, known, node=0):
        left, right = tree.children_left[node], tree.children_right[node]
        if left < 0:
            return np.tile(tree.value[node].ravel(), (len(known), 1))
        feature, cover = tree.feature[node], tree.weighted_n_node_samples
        value = float(np.float32(row[feature]))
        goes_left = (
            tree.missing_go_to_left[node] if value != value else value <= tree.threshold[node]
        )
        share = np.where(known[:, [feature]], goes_left, cover[left] / cover[node])
        below = [expectation(tree, row, known, child) for child in (left, right)]
        return share * below[0] + (1 - share) * below[1]

    def worth(row, known):
        members = getattr(model, "estimators_", [model])
        return np.mean([expectation(member.tree_, row, known) for member in members], axis=0)

    values = np.array([index(lambda known, row=row: worth(row, known), len(row)) for row in X])
    return values[..., 0] if values.shape[-1] == 1 else values


def around(thresholds):
    """Each threshold, and the float64 and float32 values beside it and beside their midpoints."""
    exact = np.unique(np.asarray(thresholds, float))
    single = exact[np.abs(exact) < 1e38].astype(np.float32)
    with np.errstate(under="ignore"):
        steps = [np.nextafter(single, np.float32(end)).astype(float) for end in (-1e38, 1e38)]
        centres = np.concatenate([exact[np.abs(exact) < 1e38], single, *steps])
        centres = np.concatenate([centres, *((single + step) / 2 for step in steps)])
        return np.concatenate([centres, np.nextafter(centres, -1e38), np.nextafter(centres, 1e38)])
