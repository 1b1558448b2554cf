"""Sparse matrices give their dense copies' results, from the stored values alone."""

import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastmeta as fm
from fastmeta.data.values import SparseMatrix
from fastmeta.engine.dataset import compute
from fastmeta.selection import CFSSelector, ConsistencySelector, MRMRSelector
from fastmeta.summaries.correlation import sparse as sparse_correlation
from fastmeta.summaries.entries import table
from fastmeta.summaries.quantiles.bins import binned
from fastmeta.summaries.quantiles.exact import quantiles
from tests.measures import reference
from tests.measures.tables import as_lists, limited, matrices, same, seeds

pytestmark = pytest.mark.filterwarnings("ignore:.*no better than chance")

ANY_DENSITY = {(table, "MAX_DENSITY"): 1, (sparse_correlation, "PAIRS_PER_STEP"): 10}


def thinned(X, seed):
    """Each column with none, some or most of its cells set to 0; and labels, some missing."""
    random = np.random.default_rng(seed)
    X = np.where(random.random(X.shape) < random.choice([0, 0.5, 0.9, 0.97], X.shape[1]), 0.0, X)
    labels = random.choice([*"pqr"[: random.integers(1, 4)] * 5, None], len(X)).tolist()
    return X, ["p", *labels[1:]]


@given(matrices(max_columns=7), st.none() | st.integers(2, 9), seeds)
def test_all_measures(backend, X, bins, seed):
    X, labels = thinned(X, seed)
    with limited(ANY_DENSITY):
        profile = fm.characterize(sparse.csr_array(X), labels, bins=bins)
    assert dict(profile) == same(reference.measures(as_lists(X), [], labels, bins))
    dense = fm.characterize(X, labels, bins=bins, backend="cpu")
    assert profile.notes == dense.notes
    for name in "missing", "median", "mutual_information":
        assert profile.attributes[name].to_pylist() == pytest.approx(
            dense.attributes[name].to_pylist()
        )


@given(matrices(), st.integers(2, 9), seeds)
def test_bins_quantiles_and_boxes(X, bins, seed):
    X, labels = thinned(X, seed)

    def summaries(X):
        def job(data):
            found, deciles = data[binned.given(bins=bins)], data[quantiles.given(levels=(0.1, 0.9))]
            return found.edges, found.tables, *deciles, fm.ops.box_count(X).s2

        return compute(fm.prepare(X, labels), job, name="test", backend="cpu")

    with limited(ANY_DENSITY):
        for found, expected in zip(summaries(sparse.csc_array(X)), summaries(X), strict=True):
            assert_array_equal(found, expected)


@settings(max_examples=15)
@given(matrices(max_columns=7), st.booleans(), seeds)
def test_filters(backend, X, as_flags, seed):
    X, labels = thinned(X, seed)
    X = X > 0 if as_flags else X
    for selector in MRMRSelector(X.shape[1]), CFSSelector(), ConsistencySelector():
        order, scores = selector.fit(X, labels).order_, selector.scores_
        with limited(ANY_DENSITY):
            selector.fit(sparse.csr_matrix(X), labels)
        assert_array_equal(selector.order_, order)
        assert_array_equal(selector.scores_, scores)


def scattered(n_rows, n_columns, per_row):
    random = np.random.default_rng(0)
    places = (
        np.repeat(np.arange(n_rows), per_row),
        random.integers(n_columns, size=n_rows * per_row),
    )
    values = random.normal(1, 1, n_rows * per_row)
    return sparse.coo_array((values, places), (n_rows, n_columns)), random.integers(2, size=n_rows)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i2", "?"])
def test_repeated_entries_stored_zeros_gaps_and_ignored_columns(dtype):
    X, y = scattered(400, 60, 3)
    X.data[::7] = 0
    if dtype[0] == "f":
        X.data[::50], X.data[5] = np.nan, np.inf
    X = X.astype(dtype)
    for options in {}, {"ignore": [3, 9]}, {"categorical": [5]}:
        found, expected = (fm.characterize(own, y, **options) for own in (X, X.toarray()))
        assert dict(found) == same(expected)
        assert found.notes == expected.notes
    for name in "signal_noise_ratio", "sum_squares_ratio", "information_gain":
        ranker = getattr(fm.selection, name)
        assert_allclose(ranker(X, y), ranker(X.toarray(), y), atol=1e-12)


@pytest.mark.parametrize("kind", ["numbers", "gaps", "flags"])
def test_no_zero_is_ever_formed(kind):
    X, y = scattered(30_000, 20_000, 2)
    X.data[:: 100 if kind == "gaps" else len(X.data)] *= np.nan if kind == "gaps" else 1
    X = X.tocsr().astype(bool if kind == "flags" else float)
    fm.characterize(X[:50, :50], y[:50])
    with patch.object(SparseMatrix, "strip", side_effect=AssertionError("made dense")):
        tracemalloc.start()
        fm.characterize(X, y, backend="cpu")
        fm.selection.sum_squares_ratio(X, y, backend="cpu")
        MRMRSelector(5, backend="cpu").fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 30e6  # The codes alone would take 600 MB.
