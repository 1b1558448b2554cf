"""CFS, mRMR and the consistency search against their slow references."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastmeta.selection import CFSSelector, ConsistencySelector, MRMRSelector
from tests.filters import reference
from tests.filters.tables import mixed, named

pytestmark = pytest.mark.filterwarnings("ignore:.*no better than chance")

seeds, rows, widths = st.integers(0, 10**6), st.integers(4, 90), st.integers(1, 8)


def case(seed, n_rows, n_columns, bins=3):
    columns, y = mixed(seed, n_rows, n_columns)
    return named(columns), [reference.binned(column, bins) for column in columns], y


def check_cfs(seed, n_rows, n_columns, patience):
    X, codes, y = case(seed, n_rows, n_columns)
    fitted = CFSSelector(bins=3, patience=patience).fit(X, y)
    merit, subset = reference.cfs(codes, y, patience)
    assert fitted.get_support(indices=True).tolist() == subset
    assert fitted.merit_ == pytest.approx(merit, abs=1e-11)
    assert_allclose(fitted.scores_, [reference.uncertainty(c, y) for c in codes], atol=1e-12)


def check_mrmr(seed, n_rows, n_columns, scheme):
    X, codes, y = case(seed, n_rows, n_columns)
    fitted = MRMRSelector(n_columns, scheme=scheme, bins=3).fit(X, y)
    assert fitted.order_.tolist() == reference.mrmr(codes, y, n_columns, scheme)
    assert_allclose(fitted.scores_, [reference.information(c, y) for c in codes], atol=1e-12)


def check_greedy_consistency(seed, n_rows, n_columns):
    X, codes, y = case(seed, n_rows, n_columns)
    fitted = ConsistencySelector(bins=3, depth=1).fit(X, y)
    chosen = reference.greedy_consistent(codes, y)
    assert fitted.order_.tolist() == chosen
    count = reference.inconsistent(codes, y, chosen)
    assert fitted.inconsistency_ == count / n_rows
    without = [reference.inconsistent(codes, y, set(chosen) - {k}) for k in range(n_columns)]
    assert_allclose(fitted.scores_ * n_rows, np.array(without) - count, atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_cfs_that_remembers_little_and_lists_children_one_by_one(monkeypatch, seed):
    monkeypatch.setattr("fastmeta.selection.cfs.REMEMBERED", 1)
    monkeypatch.setattr("fastmeta.selection.cfs.FIRST_CHILDREN", 1)
    check_cfs(seed, 60, 9, 30)


def test_each_equals_its_reference(backend):
    check_cfs(1, 70, 6, 5)
    check_mrmr(2, 70, 6, "difference")
    check_greedy_consistency(3, 70, 6)


@given(seeds, rows, widths, st.integers(1, 6))
def test_cfs_on_any_table(seed, n_rows, n_columns, patience):
    check_cfs(seed, n_rows, n_columns, patience)


@given(seeds, rows, widths, st.sampled_from(["difference", "quotient"]))
def test_mrmr_on_any_table(seed, n_rows, n_columns, scheme):
    check_mrmr(seed, n_rows, n_columns, scheme)


@given(seeds, rows, widths)
def test_greedy_consistency_on_any_table(seed, n_rows, n_columns):
    check_greedy_consistency(seed, n_rows, n_columns)


@given(seeds, rows, widths, st.integers(0, 3))
def test_a_narrow_table_gets_its_smallest_consistent_subset(seed, n_rows, n_columns, slack):
    X, codes, y = case(seed, n_rows, n_columns)
    fitted = ConsistencySelector(bins=3, tolerance=slack / n_rows).fit(X, y)
    assert fitted.depth_ == n_columns
    assert fitted.order_.tolist() == reference.smallest_consistent(codes, y, slack)


def test_more_levels_than_a_byte_holds(backend):
    columns, y = mixed(0, 300, 2)
    columns.append([f"row {k % 290}" for k in range(300)])
    codes = [reference.binned(column, 6) for column in columns]
    fitted = MRMRSelector(3).fit(named(columns), y)
    assert fitted.order_.tolist() == reference.mrmr(codes, y, 3, "difference")
    assert_allclose(fitted.scores_, [reference.information(c, y) for c in codes], atol=1e-12)


def test_consistency_crosses_a_plateau():
    """No subset of a parity's bits helps, and a constant must not be taken for ever."""
    bits = np.arange(64)[:, None] >> np.arange(6) & 1
    X = np.c_[np.zeros(64), bits]
    fitted = ConsistencySelector(depth=1).fit(X, bits[:, 1:5].sum(axis=1) % 2)
    assert fitted.get_support(indices=True).tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize(("width", "kept"), [(1, 1), (5, 3), (16, 8), (100, 20)])
def test_mrmr_default_size(width, kept):
    X = np.random.default_rng(0).normal(size=(30, width))
    assert MRMRSelector().fit(X, np.arange(30) % 2).support_.sum() == kept
