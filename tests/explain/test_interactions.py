"""Interaction values, against their definition, shap and XGBoost."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.ensemble import RandomForestRegressor as Forest
from sklearn.tree import DecisionTreeRegressor

import fastmeta as fm
from fastmeta.backends.cuda.library import xp
from fastmeta.errors import MemoryBudgetError
from fastmeta.explain import TreeExplainer
from tests.explain import reference
from tests.explain.reference import classes, cpu_only, interactions, table
from tests.explain.test_values import chain, close


def checked(explainer, X):
    """The interactions, which are symmetric and agree with the three other methods."""
    values = explainer.shap_interaction_values(X)
    assert_array_equal(values, values.swapaxes(1, 2))
    close(values.sum(axis=2), explainer.shap_values(X))
    close(explainer.mean_abs_interactions(X), np.abs(values).mean(axis=0))
    return values


def test_a_tree_worked_by_hand(backend):
    model = DecisionTreeRegressor().fit([[0, 7, 0], [0, 7, 1], [1, 7, 0], [1, 7, 1]], [0, 0, 0, 8])
    expected = [[[2, 0, 1], [0, 0, 0], [1, 0, 2]], [[-2, 0, -1], [0, 0, 0], [-1, 0, 2]]]
    close(checked(TreeExplainer(model), [[1, 7, 1], [0, 7, 1]]), np.array(expected))
    against = TreeExplainer(model, [[0, 7, 0]])
    close(checked(against, [[1, 7, 1]]), np.array([[[0, 0, 4], [0, 0, 0], [4, 0, 0]]]))


@given(
    seed=st.integers(0, 999),
    n_columns=st.integers(2, 6),
    n_leaves=st.integers(2, 20),
    n_classes=st.sampled_from([0, 2, 3]),
)
def test_small_forests_match_the_definition(backend, seed, n_columns, n_leaves, n_classes):
    X, y = table(60, n_columns, 0.1, seed)
    kind = RandomForestClassifier if n_classes else Forest
    model = kind(2, max_leaf_nodes=n_leaves, random_state=seed)
    model.fit(X, classes(y, n_classes) if n_classes else y, sample_weight=np.linspace(0.1, 2, 60))
    rows, background = np.split(table(7, n_columns, 0.1, seed + 1)[0], [2])
    values = TreeExplainer(model).shap_interaction_values(rows)
    close(values, reference.path_dependent(model, rows, interactions))
    values = TreeExplainer(model, background).shap_interaction_values(rows)
    close(values, reference.interventional(model, rows, background, interactions))


def test_categorical_splits_against_several_slabs_of_background(backend):
    X, y = table(300, 4)
    X[:, 3] = np.arange(300) % 7
    model = HistGradientBoostingRegressor(max_iter=2, max_depth=4, categorical_features=[3])
    model.fit(X, y * (X[:, 3] % 3))
    values = checked(TreeExplainer(model, X[:140]), X[-3:])
    close(values, reference.interventional(model, X[-3:], X[:140], interactions))
    assert np.abs(values[:, 3, :3]).max() > 0.01


@cpu_only
@pytest.mark.parametrize("n_classes", [0, 3])
def test_real_forests_match_shap(backend, n_classes):
    shap = pytest.importorskip("shap")
    X, y = table(400, 12)
    model = (RandomForestClassifier if n_classes else Forest)(2, max_features=3, random_state=0)
    model.fit(X, classes(y, n_classes) if n_classes else y)
    values = checked(TreeExplainer(model), X)
    close(values[::37], shap.TreeExplainer(model).shap_interaction_values(X[::37]), 1e-9)


@cpu_only
@pytest.mark.parametrize("n_classes", [0, 3])
def test_boosting_matches_xgboost(backend, n_classes):
    xgboost = pytest.importorskip("xgboost")
    X, y = table(500, 9, missing=0.1)
    kind = xgboost.XGBClassifier if n_classes else xgboost.XGBRegressor
    model = kind(n_estimators=8, n_jobs=1).fit(X, classes(y, n_classes) if n_classes else y)
    theirs = model.get_booster().predict(xgboost.DMatrix(X[:150]), pred_interactions=True)
    theirs = np.moveaxis(theirs, 1, -1) if n_classes else theirs
    close(checked(TreeExplainer(model), X[:150]), theirs[:, :-1, :-1], 2e-5)


def test_long_paths_match_the_integral_leaf_by_leaf(backend):
    model, X = chain(70)
    tree, row = model.tree_, X[model.tree_.feature[50]]
    points, weights = np.polynomial.legendre.leggauss(41)
    t, expected = (points + 1) / 2, np.zeros((70, 70))
    pending = [(0, [], [], [])]
    while pending:
        node, features, shares, follows = pending.pop()
        if tree.children_left[node] < 0:
            factors = np.outer(shares, 1 - t) + np.outer(follows, t)
            rates = np.subtract(follows, shares)[:, None] / factors
            integrals = rates * factors.prod(axis=0) * weights / 2 @ rates.T
            expected[np.ix_(features, features)] += tree.value[node, 0, 0] * integrals / 2
            continue
        feature, cover = tree.feature[node], tree.weighted_n_node_samples
        for child, side in (tree.children_left[node], True), (tree.children_right[node], False):
            share, goes = cover[child] / cover[node], (row[feature] <= 0.5) == side
            pending.append((child, [*features, feature], [*shares, share], [*follows, goes]))
    is_pair = ~np.eye(70, dtype=bool)
    close(checked(TreeExplainer(model), [row])[0][is_pair], expected[is_pair])


def test_long_paths_against_a_background_match_the_definition(backend):
    """Only the few columns on which two rows differ take part, wherever they lie on the path."""
    model, _ = chain(70)
    differing = model.tree_.feature[model.tree_.feature >= 0][[3, 15, 16, 17, 63, 64, 69]]
    rows = np.zeros((9, 70))
    rows[:, differing] = np.random.default_rng(1).random((9, 7)) < 0.35

    class Narrow:
        def predict(self, mixtures):
            wide = np.zeros((len(mixtures), 70))
            wide[:, differing] = mixtures
            return model.predict(wide)

    expected, narrow = np.zeros((4, 70, 70)), np.split(rows[:, differing], [4])
    found = reference.interventional(Narrow(), *narrow, interactions)
    expected[np.ix_(range(4), differing, differing)] = found
    close(TreeExplainer(model, rows[4:]).shap_interaction_values(rows[:4]), expected)


def test_stumps_and_constants_have_no_interactions(backend):
    X, y = table(40, 3)
    for model in Forest(4, max_depth=1, max_features=1).fit(X, y), Forest(1).fit(X, 0 * y):
        for explainer in TreeExplainer(model), TreeExplainer(model, X[:3]):
            close(checked(explainer, X), explainer.shap_values(X)[:, :, None] * np.eye(3))


def test_results_stay_on_the_device(gpu):
    X, y = table(40, 4)
    explainer = TreeExplainer(Forest(2, max_depth=3, random_state=0).fit(X, y))
    for method in explainer.shap_interaction_values, explainer.mean_abs_interactions:
        close(method(xp.asarray(X, np.float32)).get(), method(X, backend="cpu"))


def test_the_same_bits_on_any_number_of_threads():
    X, y = table(3000, 12)
    explainer, means = TreeExplainer(Forest(3, max_depth=7).fit(X[:500], y[:500])), []
    for threads in 1, 3:
        with fm.config_context(threads=threads, backend="cpu"):
            means.append(explainer.mean_abs_interactions(X))
    assert_array_equal(*means)


def test_means_keep_to_a_budget_that_the_values_exceed():
    X, y = table(4000, 30)
    explainer = TreeExplainer(Forest(3, max_depth=6).fit(X[:300], y[:300]), backend="cpu")
    expected = np.abs(explainer.shap_interaction_values(X)).mean(axis=0)
    with fm.config_context(memory="2MB", threads=2):
        with pytest.raises(MemoryBudgetError, match=r"4,000 x 30 x 30 .*use mean_abs_interactions"):
            explainer.shap_interaction_values(X)
        tracemalloc.start()
        means, peak = explainer.mean_abs_interactions(X), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 2e6
    close(means, expected)


def test_too_many_columns_for_one_matrix():
    X = sparse.eye_array(4, 90_000, format="csr")
    explainer = TreeExplainer(DecisionTreeRegressor().fit(X, np.arange(4)), backend="cpu")
    with fm.config_context(memory="1GB"), pytest.raises(MemoryBudgetError, match="fewer columns"):
        explainer.mean_abs_interactions(X)


def test_means_of_many_columns_keep_to_a_budget_near_their_size():
    X = np.random.default_rng(0).normal(size=(60, 1000))
    model = Forest(60, max_depth=6, max_features=1, random_state=0).fit(X, X[:, 0])
    explainer = TreeExplainer(model, backend="cpu")
    expected = np.abs(explainer.shap_interaction_values(X[:3])).mean(axis=0)
    with fm.config_context(memory="9MB", threads=1):
        tracemalloc.start()
        means, peak = explainer.mean_abs_interactions(X[:3]), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 9e6
    close(means, expected)
