"""The values themselves, against their definition, shap and published figures."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

import fastmeta as fm
from fastmeta.explain import TreeExplainer, importance
from tests.explain import reference
from tests.explain.reference import assert_adds_up, classes, cpu_only, table


def close(actual, expected, tolerance=1e-12):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def test_a_tree_worked_by_hand(backend):
    model = DecisionTreeRegressor().fit([[0, 0, 7], [0, 1, 7], [1, 0, 7], [1, 1, 7]], [0, 0, 0, 8])
    explainer = TreeExplainer(model)
    assert explainer.expected_value == 2
    close(explainer.shap_values([[1, 1, 7], [0, 1, 7]]), np.array([[3, 3, 0], [-3, 1, 0]]))
    against = TreeExplainer(model, [[0, 0, 7]])
    assert against.expected_value == 0
    close(against.shap_values([[1, 1, 7], [0, 1, 7]]), np.array([[4, 4, 0], [0, 0, 0]]))


@given(
    seed=st.integers(0, 999),
    n_columns=st.integers(2, 6),
    n_leaves=st.integers(2, 20),
    n_classes=st.sampled_from([0, 2, 4]),
    missing=st.sampled_from([0, 0.2]),
)
def test_small_forests_match_the_definition(backend, seed, n_columns, n_leaves, n_classes, missing):
    X, y = table(60, n_columns, missing, seed)
    kind = RandomForestClassifier if n_classes else RandomForestRegressor
    model = kind(2, max_leaf_nodes=n_leaves, random_state=seed)
    model.fit(X, classes(y, n_classes) if n_classes else y, sample_weight=np.linspace(0.1, 2, 60))
    rows, background = np.split(table(8, n_columns, 0.1, seed + 1)[0], [3])
    close(TreeExplainer(model).shap_values(rows), reference.path_dependent(model, rows))
    against = TreeExplainer(model, background)
    close(against.shap_values(rows), reference.interventional(model, rows, background))
    assert_adds_up(against, model, rows)


@pytest.mark.parametrize("n_background", [1, 64, 65, 128, 129, 300])
def test_every_background_row_counts(backend, n_background):
    X, y = table(300, 4)
    model = DecisionTreeRegressor(max_leaf_nodes=25, random_state=0).fit(X, y)
    explainer = TreeExplainer(model, X[:n_background])
    close(explainer.shap_values(X[-4:]), reference.interventional(model, X[-4:], X[:n_background]))
    assert explainer.expected_value == pytest.approx(model.predict(X[:n_background]).mean())


@cpu_only
@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_real_forests_match_shap(backend, n_classes):
    shap = pytest.importorskip("shap")
    X, y = table(1500, 24)
    kind = RandomForestClassifier if n_classes else RandomForestRegressor
    model = kind(4, max_features=3, random_state=0).fit(
        X, classes(y, n_classes) if n_classes else y
    )
    rows = table(150, 24, seed=1)[0]
    ours, theirs = TreeExplainer(model), shap.TreeExplainer(model)
    close(ours.shap_values(rows), theirs.shap_values(rows), 1e-9)
    np.testing.assert_allclose(ours.expected_value, theirs.expected_value, atol=1e-9)
    # shap's interventional algorithm keeps leaves and weights in float32.
    ours, theirs = TreeExplainer(model, X[:40]), shap.TreeExplainer(model, X[:40])
    close(ours.shap_values(rows), theirs.shap_values(rows), 1e-6)


def chain(depth):
    """A tree that peels off one row a level, each on a column of its own."""
    X = np.vstack([np.eye(depth), np.zeros(depth)])
    y = np.append(np.random.default_rng(0).uniform(1, 2, depth), 0)
    model = DecisionTreeRegressor(random_state=0).fit(X, y)
    assert model.get_depth() == depth
    return model, X


def test_long_paths_against_a_background_match_the_definition(backend):
    """Only the few columns on which two rows differ take part, wherever they lie on the path."""
    model, X = chain(150)
    differing = model.tree_.feature[model.tree_.feature >= 0][[3, 17, 63, 64, 100, 130, 149]]
    rows = np.zeros((7, 150))
    rows[:, differing] = np.random.default_rng(1).random((7, 7)) < 0.4

    class Narrow:
        def predict(self, mixtures):
            wide = np.zeros((len(mixtures), 150))
            wide[:, differing] = mixtures
            return model.predict(wide)

    expected = np.zeros((3, 150))
    expected[:, differing] = reference.interventional(
        Narrow(), rows[:3, differing], rows[3:, differing]
    )
    close(TreeExplainer(model, rows[3:]).shap_values(rows[:3]), expected)
    assert_adds_up(TreeExplainer(model, 1 - X[:3]), model, X[-3:])


def test_long_paths_match_the_integral_leaf_by_leaf(backend):
    model, X = chain(150)
    tree, row = model.tree_, X[model.tree_.feature[120]]
    points, weights = np.polynomial.legendre.leggauss(90)
    t, expected = (points + 1) / 2, np.zeros(150)
    pending = [(0, [], [], [])]
    while pending:
        node, features, shares, follows = pending.pop()
        if tree.children_left[node] < 0:
            factors = np.outer(shares, 1 - t) + np.outer(follows, t)
            integrals = factors.prod(axis=0) / factors @ weights / 2
            expected[features] += tree.value[node, 0, 0] * np.subtract(follows, shares) * integrals
            continue
        feature, cover = tree.feature[node], tree.weighted_n_node_samples
        for child, side in (tree.children_left[node], True), (tree.children_right[node], False):
            share, goes = cover[child] / cover[node], (row[feature] <= 0.5) == side
            pending.append((child, [*features, feature], [*shares, share], [*follows, goes]))
    close(TreeExplainer(model).shap_values([row])[0], expected)


@pytest.mark.parametrize("with_background", [False, True])
def test_depth_150_on_90_000_sparse_columns(backend, with_background):
    random = np.random.default_rng(0)
    X = sparse.random_array((400, 90_000), density=5e-5, format="csr", rng=random)
    model = ExtraTreesRegressor(2, max_depth=150, max_features=300, random_state=0)
    model.fit(X, random.normal(size=400))
    assert max(member.get_depth() for member in model.estimators_) == 150
    explainer = TreeExplainer(model, X[10:20] if with_background else None)
    assert_adds_up(explainer, model, X[:4])
    close(explainer.mean_abs(X[:4]), np.abs(explainer.shap_values(X[:4])).mean(axis=0))


def test_a_model_without_splits(backend):
    X, _ = table(20)
    for model, expected in (
        (DecisionTreeRegressor().fit(X, np.full(20, 3.5)), 3.5),
        (RandomForestClassifier(2).fit(X, np.zeros(20)), 1.0),
    ):
        for explainer in TreeExplainer(model), TreeExplainer(model, X):
            assert explainer.expected_value == expected
            close(explainer.shap_values(X), np.zeros((20, 5)), 0)
            close(explainer.mean_abs(X), np.zeros(5), 0)


@cpu_only
def test_the_housing_table_of_the_smile_manual(backend, data_dir):
    housing = fm.read(data_dir / "examples" / "housing.arff")
    names = housing.column_names[:-1]
    columns = [np.array(column.to_pylist(), float) for column in housing.columns]
    X, y = np.column_stack(columns[:-1]), columns[-1]
    model = RandomForestRegressor(500, max_features=4, max_leaf_nodes=101, random_state=0).fit(X, y)
    published = {
        "LSTAT": 2.68, "RM": 2.33, "PTRATIO": 0.78, "NOX": 0.64, "INDUS": 0.57, "CRIM": 0.52,
        "DIS": 0.34, "TAX": 0.25, "AGE": 0.23, "B": 0.16, "RAD": 0.06, "ZN": 0.05, "CHAS": 0.05,
    }  # fmt: skip
    found = dict(zip(names, TreeExplainer(model).mean_abs(X), strict=True))
    assert found == pytest.approx(published, abs=0.2)
    gains = dict(zip(names, importance(model), strict=True))
    assert [gains["RM"], gains["LSTAT"]] == pytest.approx([6e6, 6e6], rel=0.15)
