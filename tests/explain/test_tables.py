"""Over many rows the CPU looks shallow trees up, and gives what it gives by walking them."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.ensemble import RandomForestRegressor as Forest

import fastmeta as fm
from fastmeta.backends.cpu import treeshap, treeshap_tables
from fastmeta.explain import TreeExplainer
from tests.explain import reference
from tests.explain.reference import assert_adds_up, classes, table


def looked_up(model, X):
    """The values with free tables, and the numbers of trees that were looked up and planned."""
    explainer = TreeExplainer(model, backend="cpu")
    with (
        patch.multiple(
            treeshap,
            _MIN_ROWS_TO_LOOK_UP=0,
            _STEPS_PER_LOOKUP=0,
            _STEPS_PER_PATTERN=0,
            _PIECES_AT_ONCE=3,
        ),
        patch.object(treeshap_tables, "add_looked_up", wraps=treeshap_tables.add_looked_up) as spy,
    ):
        values = explainer.shap_values(X)
    return values, len(spy.call_args.args[1]), len(explainer._plan.trees)


@given(
    seed=st.integers(0, 999),
    n_columns=st.integers(2, 6),
    depth=st.integers(1, 8),
    n_classes=st.sampled_from([0, 3]),
)
def test_tables_match_the_definition(seed, n_columns, depth, n_classes):
    X, y = table(150, n_columns, 0.1, seed)
    model = (RandomForestClassifier if n_classes else Forest)(2, max_depth=depth, random_state=seed)
    model.fit(X, classes(y, n_classes) if n_classes else y)
    rows = table(37, n_columns, 0.1, seed + 1)[0]
    values, n_looked_up, n_trees = looked_up(model, rows)
    assert n_looked_up == n_trees
    np.testing.assert_allclose(values[-2:], reference.path_dependent(model, rows[-2:]), atol=1e-12)
    np.testing.assert_allclose(values, TreeExplainer(model).shap_values(rows), atol=1e-12)


@pytest.mark.parametrize("reason", ["deep", "categorical", "no room"])
def test_other_trees_are_walked_beside_them(reason):
    X, y = table(600)
    X[:, 4] = np.arange(600) % 4
    options = {
        "deep": {"max_leaf_nodes": 25, "min_samples_leaf": 5},
        "categorical": {"max_depth": 3, "categorical_features": [4]},
        "no room": {"max_depth": 6},
    }[reason]
    model = HistGradientBoostingRegressor(max_iter=30, **options).fit(X, y + (X[:, 4] == 2))
    with fm.config_context(memory="1MB" if reason == "no room" else "1GB"):
        values, n_looked_up, n_trees = looked_up(model, X)
    assert 0 < n_looked_up < n_trees
    np.testing.assert_allclose(values, TreeExplainer(model).shap_values(X), atol=1e-12)


def test_many_rows_are_looked_up_unasked():
    X, y = table(20_001)
    model = Forest(3, max_depth=5, random_state=0).fit(X[:500], y[:500])
    with patch.object(treeshap_tables, "add_looked_up", wraps=treeshap_tables.add_looked_up) as spy:
        assert_adds_up(TreeExplainer(model, backend="cpu"), model, X)
    assert spy.called
