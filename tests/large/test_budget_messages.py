import numpy as np
import pytest

import fastmeta as fm


@pytest.mark.parametrize("memory", ["2MB", "30MB", "60MB"])
def test_a_budget_that_is_spent_on_classes_says_so(memory):
    X, y = np.random.default_rng(0).normal(size=(30_000, 20)), np.arange(30_000) % 3000
    refusal = pytest.raises(fm.MemoryBudgetError, match="3,000 classes")
    with fm.config_context(memory=memory), refusal:
        fm.selection.information_gain(X, y.astype(str), backend="cpu")
