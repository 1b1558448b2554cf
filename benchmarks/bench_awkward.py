"""Awkward tables"""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastmeta as fm
from benchmarks.race import Peer
from benchmarks.tables import gaussian, shape_of


@pytest.fixture(params=[10, 1], ids=["a tenth", "whole"])
def divisor(request, quick):
    if quick and request.param == 1:
        pytest.skip("a quick run takes the tenth only")
    return request.param


def test_one_gap_in_a_wide_table(race, divisor):
    X, y = gaussian(100, 30_000 // divisor, 2)
    gappy = X.copy()
    gappy[50, X.shape[1] // 2] = np.nan

    def check(ours, theirs):
        assert_allclose(ours["mean_correlation"], theirs["mean_correlation"], atol=1e-5)

    complete = Peer("the table without it", lambda: fm.characterize(X, y), check, bar=1 / 3)
    race(f"characterize, {shape_of(X)}, one NaN", lambda: fm.characterize(gappy, y), complete)


def test_rare_flags_with_gaps(race, divisor):
    X, y = gaussian(5000 // divisor, 500, 2)
    random = np.random.default_rng(1)
    gaps = np.where(random.random(X.shape) < 0.9, np.nan, 0)
    flags, numbers = (random.random(X.shape) < 0.01) + gaps, X + gaps
    peer = Peer("Gaussians with the same gaps", lambda: fm.characterize(numbers, y), bar=1 / 2)
    case = f"characterize, {shape_of(X)} flags, 1% set, 90% missing"
    race(case, lambda: fm.characterize(flags, y), peer)


def sparse_table(n_rows, n_columns, per_row):
    """With its labels, and a dense table of as many values as it stores."""
    random, size = np.random.default_rng(0), n_rows * per_row
    places = np.repeat(np.arange(n_rows), per_row), random.integers(n_columns, size=size)
    values = random.exponential(size=size)
    X = sparse.csr_array((values, places), (n_rows, n_columns))
    return X, random.integers(2, size=n_rows), values.reshape(n_rows, per_row)


CALLS = {
    "characterize": fm.characterize,
    "information_gain": fm.selection.information_gain,
    "sum_squares_ratio": fm.selection.sum_squares_ratio,
}


@pytest.mark.parametrize("call", CALLS)
def test_sparse(race, divisor, call):
    X, y, packed = sparse_table(30_000 // divisor, 30_000 // divisor, 20)
    floor = Peer("floor: its values as a dense table", lambda: CALLS[call](packed, y))
    race(f"{call}, sparse {shape_of(X)}, 20 values a row", lambda: CALLS[call](X, y), floor)


def test_sparse_mrmr(race, divisor):
    X, y, packed = sparse_table(200_000 // divisor, 100_000 // divisor, 10)

    def select(table):
        return fm.selection.MRMRSelector(10).fit(table, y)

    floor = Peer("floor: its values as a dense table", lambda: select(packed))
    case = f"mRMR of 10, sparse {shape_of(X)}, 10 values a row"
    fitted = race(case, lambda: select(X), floor, least_rounds=3)
    assert_allclose(fitted.scores_, fm.selection.information_gain(X, y), atol=1e-11)
