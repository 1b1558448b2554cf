"""A value that most rows share must not swallow its neighbours."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastmeta as fm
from fastmeta.summaries.quantiles import exact
from tests.measures import reference
from tests.measures.tables import limited, limits, seeds


@pytest.mark.parametrize("sorted_rows", [0, 10_000], ids=["sifted", "sorted"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_column_that_mostly_holds_its_maximum_is_informative(backend, sorted_rows, dtype):
    random = np.random.default_rng(0)
    y = random.permutation(1000) < 80
    capped = np.where(y, random.uniform(0, 99, 1000), 100)
    X = np.c_[random.normal(size=(1000, 3)), capped].astype(dtype)
    with limited({(exact, "MAX_SORTED_ROWS"): sorted_rows}):
        for table in X, 100 - X, X - 100:
            assert fm.selection.information_gain(table, y)[3] == pytest.approx(0.402, abs=5e-4)
        for selector in fm.selection.CFSSelector(), fm.selection.MRMRSelector(1):
            assert selector.fit(X, y).get_support(indices=True).tolist() == [3]


@given(
    st.integers(100, 600),
    st.floats(0.7, 0.98),
    st.sampled_from([0, 0.1, 0.5, 1]),
    st.sampled_from([0.0, 1.0, -999.0, 1e9]),
    limits,
    seeds,
)
def test_negating_or_shifting_keeps_a_column_informative(
    backend, n_rows, tied, below, shift, limits, seed
):
    """The class is whether a row has the tied value, wherever that lies among the others."""
    random = np.random.default_rng(seed)
    y = random.permutation(n_rows) < tied * n_rows
    others = random.uniform(1, 100, n_rows) * np.where(random.random(n_rows) < below, -1, 1)
    column = np.where(y, 0.0, others)
    with limited(limits):
        gains = fm.selection.information_gain(
            np.c_[column, -column, column + shift, shift - column], y
        )
    assert gains == pytest.approx([reference.entropy(y.tolist())] * 4)
