"""Correlation, box counting and overlap as functions of their own."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastmeta as fm
from tests.measures import reference
from tests.measures.tables import as_lists, gaussian, limited, limits, matrices, seeds


@given(matrices(max_rows=60), st.sampled_from([0, 0.13, 0.61]), limits)
def test_correlation_and_its_strong_pairs(backend, X, threshold, limits):
    columns = as_lists(X)
    expected = np.array([[reference.pearson(a, b) for a in columns] for b in columns])
    with limited(limits):
        matrix, (i, j, r) = fm.ops.correlation(X), fm.ops.correlated_pairs(X, threshold)
    assert_allclose(matrix, expected, atol=1e-9)
    assert_array_equal([i, j], np.nonzero(np.triu(abs(expected) >= threshold, 1)))
    assert_allclose(r, expected[i, j], atol=1e-9)


def test_shared_rows_far_from_the_rest_of_their_column(backend):
    X = np.random.default_rng(0).normal(size=(100, 2))
    X[:50, 0], X[:50, 1] = X[:50, 0] + 1e12, np.nan
    assert fm.ops.correlation(X)[0, 1] == pytest.approx(np.corrcoef(X[50:].T)[0, 1], abs=1e-12)


@pytest.mark.parametrize("shape", [(30_000, 40), (700, 2100)])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-6)])
def test_correlation_over_several_blocks_and_tiles(shape, dtype, tolerance):
    X = (gaussian(*shape)[0] + 10_000).astype(dtype)
    r = fm.ops.correlation(X)
    assert r.dtype == dtype
    assert_array_equal(r, r.T)
    assert_allclose(r, np.corrcoef(X.astype(float).T), atol=tolerance)


def test_pairs_are_found_where_the_matrix_would_not_fit():
    X, _ = gaussian(40, 3000)
    X[:, 2999], X[:, 1500] = -X[:, 7], X[:, 1499]
    fm.ops.correlated_pairs(X[:, :9], 1)
    with fm.config_context(memory="8MB"):
        with pytest.raises(fm.MemoryBudgetError, match=r"72 MB.*8 MB.*correlated_pairs"):
            fm.ops.correlation(X)
        tracemalloc.start()
        i, j, r = fm.ops.correlated_pairs(X, 1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 8e6
    assert_allclose([i, j, r], [[7, 1499], [2999, 1500], [-1, 1]])


@given(matrices(max_columns=5) | matrices(max_rows=20, max_columns=40), limits)
def test_box_counts(backend, X, limits):
    with limited(limits):
        found = fm.ops.box_count(X)
    if (s2 := reference.box_counts(as_lists(X))) is None:
        assert np.isnan(found.dimension)
        return
    assert found.s2.tolist() == s2[: max(s2.index(s2[52]), 1) + 1]
    assert found.radii.tolist() == [2.0**-level for level in range(len(found.s2))]


def test_box_counts_of_iris(data_dir):
    found = fm.ops.box_count(data_dir / "corpus" / "iris.arff.gz")
    assert found.s2.tolist() == [22500, 4228, 1416, 450, 206, 162, 158]
    assert found.dimension == pytest.approx(2.469358, abs=5e-7)


def self_similar(random, n, corners, ratio):
    corners = np.array(corners, float).reshape(len(corners), -1)
    return sum(corners[random.integers(len(corners), size=n)] / ratio**k for k in range(24))


def spiral(t):
    return np.c_[np.cos(t), np.sin(t), t]


def swiss_roll(random, n):
    t = 1.5 * np.pi * (1 + 2 * random.random(n))
    return np.c_[t * np.cos(t), 21 * random.random(n), t * np.sin(t)]


CARPET = [(i, j) for i in range(3) for j in range(3) if (i, j) != (1, 1)]
KNOWN = {
    "line": (1, lambda random, n: random.random((n, 1)) * [1, 2, -3]),
    "helix": (1, lambda random, n: spiral(20 * random.random(n))),
    "plane": (2, lambda random, n: random.random((n, 2)) @ random.normal(size=(2, 10))),
    "cube": (3, lambda random, n: random.random((n, 3))),
    "gaussian": (3, lambda random, n: random.normal(size=(n, 3))),
    "swiss roll": (2, swiss_roll),
    "cantor set": (np.log(2) / np.log(3), lambda *a: self_similar(*a, [0, 2], 3)),
    "triangle": (np.log2(3), lambda *a: self_similar(*a, [(0, 0), (1, 0), (0.5, 0.87)], 2)),
    "carpet": (np.log(8) / np.log(3), lambda *a: self_similar(*a, CARPET, 3)),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_dimensions(name):
    truth, draw = KNOWN[name]
    X = draw(np.random.default_rng(0), 100_000)
    outlier = X.max(axis=0) + 1000 * np.ptp(X, axis=0)
    for table in X, np.repeat(X, 2, axis=0), np.vstack([X, outlier]):
        found = fm.ops.box_count(table)
        assert found.dimension == pytest.approx(truth, abs=0.1)
        assert fm.characterize(table, measures="fractal_dimension").to_numpy() == [found.dimension]
    assert fm.ops.box_count(X).reliable


def test_chosen_levels_and_an_unreliable_fit():
    X = np.random.default_rng(0).random((4000, 2))
    found = fm.ops.box_count(X, levels=(1, 3))
    assert found.fit_range == fm.ops.box_count(X, levels=range(1, 4)).fit_range == (1, 3)
    slope = np.polyfit(np.log(found.radii[1:4]), np.log(found.s2[1:4] - 4000), 1)[0]
    assert found.dimension == pytest.approx(slope)
    with pytest.raises(ValueError, match="only duplicates share a cell"):
        fm.ops.box_count(X, levels=(1, 40))
    wide = fm.ops.box_count(gaussian(200, 60)[0])
    assert not wide.reliable
    assert "Unreliable" in wide.notes[0]


@given(matrices(), st.integers(1, 7), limits, seeds)
def test_overlap(backend, X, n_classes, limits, seed):
    y = np.random.default_rng(seed).integers(n_classes, size=len(X))
    with limited(limits):
        found = fm.ops.overlap_volume(X, y)
    assert found == pytest.approx(reference.overlap(as_lists(X), y.tolist()), nan_ok=True, rel=1e-9)


def test_two_separated_attributes_do_not_multiply_to_an_overlap(backend):
    assert fm.ops.overlap_volume([[0, 0], [1, 1], [5, 5], [6, 6]], [0, 0, 1, 1]) == 0


@pytest.mark.parametrize("gaps", [0, 0.05])
@pytest.mark.parametrize("n_columns", [1, 2, 7, 13])
def test_correlation_of_long_narrow_tables(n_columns, gaps):
    X, _ = gaussian(2601, n_columns)
    X[np.random.default_rng(1).random(X.shape) < gaps] = np.nan

    def on_shared_rows(pair):
        return np.corrcoef(pair[:, ~np.isnan(pair).any(axis=0)])[0, 1]

    expected = [[on_shared_rows(np.stack([a, b])) for a in X.T] for b in X.T]
    assert_allclose(fm.ops.correlation(X), expected, atol=1e-12)
