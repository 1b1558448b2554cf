"""Reductions down tall arrays, which CuPy would leave to a few of the card's multiprocessors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastmeta as fm
from fastmeta.backends.reductions import reduce_columns
from fastmeta.decomposition import eigen
from tests.cuda_harness import to_device
from tests.cuda_harness.counts import counting

VIEWS = {"rows": lambda a: a, "columns": lambda a: a.T.copy().T, "strided": lambda a: a[::-2, ::2]}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("shape", [(1, 3), (40_001, 6), (2**15, 8), (9, 40_000), (70_000, 1)])
def test_it_is_numpys_reduction(gpu, shape, view):
    X = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    resident, X = view(to_device(X)), view(X)
    sums = reduce_columns(resident, dtype=np.float64).get()
    assert_allclose(sums, X.sum(axis=0, dtype=np.float64), atol=1e-9)
    assert_array_equal(reduce_columns(resident, "min").get(), X.min(axis=0))
    assert_array_equal(reduce_columns(resident, "max").get(), X.max(axis=0))


def plain_peer(X):
    from benchmarks import plain_cupy

    plain_cupy.characterize(X, (X[:, 0] > 0).astype(np.int64))


CALLS = {
    "a plain sum": lambda X: X.sum(axis=0),
    "ProbabilisticPCA": lambda X: fm.decomposition.ProbabilisticPCA(2).fit(X),
    "GHA": lambda X: fm.decomposition.GHA(2, n_epochs=1).fit(X),
    "plain CuPy": plain_peer,
}


@pytest.mark.parametrize("name", CALLS)
def test_no_long_reduction_has_few_results(card, monkeypatch, name):
    monkeypatch.setattr("fastmeta.backends.reductions._PARTIAL_RESULTS", 512)
    X = np.random.default_rng(0).normal(size=(1200, 4))
    X[0, 0] = np.nan if name == "ProbabilisticPCA" else 0  # Only gaps need EM.
    with counting() as counts:
        CALLS[name](to_device(X))
    narrow = {event.line for event in counts.events if event.cost.terms_per_result > 600}
    assert bool(narrow) == (name == "a plain sum"), narrow


def test_eigenvectors_too_large_for_cusolver_are_found_on_the_host(card, monkeypatch):
    X = np.random.default_rng(0).normal(size=(30, 3))
    expected = fm.decomposition.KernelPCA(backend="cpu").fit_transform(X)
    monkeypatch.setattr(eigen, "MAX_ROWS_ON_GPU", 29)
    with counting() as counts:
        assert_allclose(fm.decomposition.KernelPCA().fit_transform(to_device(X)).get(), expected)
    assert "eigh" not in {event.operation for event in counts.events}
