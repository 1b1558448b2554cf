"""Information less what chance gives."""

import warnings
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_mutual_info_score

from fastmeta.backends.cpu.chance import expected_terms
from fastmeta.selection import (
    CFSSelector,
    ConsistencySelector,
    MRMRSelector,
    RankSelector,
    information_gain,
)
from tests.filters import reference
from tests.filters.tables import mixed, named, with_random_codes

SELECTORS = [RankSelector(k=3), CFSSelector(), MRMRSelector(3), ConsistencySelector()]
each_selector = pytest.mark.parametrize("selector", SELECTORS, ids=lambda s: type(s).__name__)


def test_chance_is_the_mean_over_all_shuffles():
    x, y = list("aaabbcc"), [0, 0, 0, 1, 1, 1, 2]
    chance = np.mean([reference.information(x, shuffled) for shuffled in set(permutations(y))])
    expected = reference.information(x, y) - chance
    assert_allclose(information_gain({"x": x}, y, adjusted=True), [expected], rtol=1e-12)


@pytest.mark.parametrize("n_rows", [3, 120, 450, 10**5])
def test_the_kernel_equals_the_hypergeometric_sum(n_rows):
    sizes = np.geomspace(1, n_rows, 9).round()
    sizes = np.union1d(sizes, [n_rows - 1, n_rows // 2])
    for b in sizes:
        expected = []
        for a in sizes:
            mean = a * b / n_rows
            counts = np.arange(max(int(mean) - 900, 1), int(mean) + 900)
            # SciPy's own hypergeometric probabilities take milliseconds each.
            chances = stats.binom.pmf(counts, a, b / n_rows)
            chances *= stats.binom.pmf(b - counts, n_rows - a, b / n_rows)
            chances /= stats.binom.pmf(b, n_rows, b / n_rows)
            expected.append(chances @ (counts * np.log(counts / mean)))
        assert_allclose(
            expected_terms(sizes, np.array([b]), np.ones(1), n_rows), expected, atol=2e-9
        )


@given(st.integers(0, 10**6), st.integers(4, 70))
def test_information_gain_equals_the_reference(seed, n_rows):
    columns, y = mixed(seed, n_rows, 4)
    expected = [reference.adjusted_information(reference.binned(own, 4), y) for own in columns]
    assert_allclose(
        information_gain(named(columns), y, bins=4, adjusted=True), expected, atol=1e-11
    )


def test_cfs_has_scikit_learns_adjusted_mutual_information(backend):
    columns, y = mixed(4, 700, 6)
    codes = [[*map(str, reference.binned(own, 8))] for own in columns]
    fitted = CFSSelector(adjusted=True).fit(named(columns), y)
    expected = np.array([max(adjusted_mutual_info_score(own, y), 0) for own in codes])
    assert_allclose(fitted.scores_, expected, atol=1e-10)
    kept = fitted.order_
    pairs = sum(max(adjusted_mutual_info_score(codes[j], codes[k]), 0) for j in kept for k in kept)
    assert len(kept) > 1
    assert_allclose(fitted.merit_, expected[kept].sum() / np.sqrt(pairs), atol=1e-10)


def test_mrmr_adjusts_redundancy_too():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    columns = [
        (rng.integers(n, size=300) + y * n // 2).astype(str).tolist() for n in range(2, 30, 4)
    ]
    columns.append(columns[0])
    chosen = []

    def score(k):
        shared = [reference.adjusted_information(columns[k], columns[j]) for j in chosen]
        return reference.adjusted_information(columns[k], y) - np.mean(shared or [0])

    while len(chosen) < 5:
        chosen.append(max((k for k in range(len(columns)) if k not in chosen), key=score))
    assert MRMRSelector(5, adjusted=True).fit(named(columns), y).order_.tolist() == chosen


@each_selector
def test_random_codes_are_kept_with_a_warning_unless_adjusted(selector):
    table, y = with_random_codes(0)
    with pytest.warns(UserWarning, match=r"'code'.* no better than chance.*adjusted=True"):
        assert "code" in clone(selector).fit(table, y).get_feature_names_out()
    balanced = np.where(y, 0.5 / y.mean(), 0.5 / (1 - y.mean()))
    for weights in None, balanced:
        with warnings.catch_warnings(action="error"):
            fitted = clone(selector).set_params(adjusted=True).fit(table, y, sample_weight=weights)
        assert "code" not in fitted.get_feature_names_out()
        assert "b" in fitted.get_feature_names_out()


@each_selector
def test_useful_columns_give_no_warning(selector):
    with warnings.catch_warnings(action="error"):
        assert clone(selector).fit(*load_wine(return_X_y=True)).support_.any()


def test_information_value_warns_too():
    with pytest.warns(UserWarning, match=r"'code' was kept.*information_gain with adjusted=True"):
        RankSelector("information_value", k=2).fit(*with_random_codes(0))


def test_shuffles_come_near_the_formula():
    table, y = with_random_codes(1)
    almost_equal = 1 + np.random.default_rng(0).random(len(y)) / 1000
    scores = information_gain(table, y, adjusted=True, sample_weight=almost_equal)
    assert_allclose(scores, information_gain(table, y, adjusted=True), atol=0.01)


@pytest.mark.parametrize("weights", [None, np.arange(400) % 3, np.arange(400) / 77])
@pytest.mark.parametrize("selector", [RankSelector(), MRMRSelector(), CFSSelector()], ids=repr)
def test_a_sparse_table_gives_the_same(selector, weights):
    X = np.random.default_rng(0).poisson(0.1, (400, 8)).astype(float)
    y, selector = X[:, :3].sum(axis=1) > 0, clone(selector).set_params(adjusted=True)
    for dense in X, X > 0:
        fits = [clone(selector).fit(own, y, weights) for own in (dense, sparse.csr_array(dense))]
        assert_allclose(fits[1].scores_, fits[0].scores_, atol=1e-12)
        assert fits[1].support_.tolist() == fits[0].support_.tolist()


def test_other_rankers_refuse_it():
    with pytest.raises(ValueError, match='only "information_gain" takes adjusted'):
        RankSelector("relieff", adjusted=True).fit(*load_wine(return_X_y=True))
