"""Correlations of tables with gaps: right, and at a cost that follows the gaps."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastmeta as fm
from fastmeta.summaries.correlation import pearson
from tests.measures.tables import limited, limits, seeds


def plain_correlations(X):
    r = np.full((X.shape[1],) * 2, np.nan)
    for i, j in np.ndindex(r.shape):
        pair = X[:, [i, j]][~np.isnan(X[:, [i, j]]).any(axis=1)]
        if len(pair) and np.ptp(pair, axis=0).all():
            r[i, j] = np.corrcoef(pair.T)[0, 1]
    return r


def mean_of_pairs(r):
    return np.nanmean(r[np.triu_indices(len(r), 1)])


def mean_correlation(X):
    return fm.characterize(X, measures="mean_correlation")["mean_correlation"]


def recorded(name):
    """The calls that make this tally."""
    kind = getattr(pearson, name)
    return patch.object(pearson, name, side_effect=kind, is_sampling_pass=False)


@settings(max_examples=12)
@given(st.integers(0, 3), st.sampled_from(["none", "rows", "diagonal"]), limits, seeds)
def test_a_few_columns_with_gaps(backend, n_gappy, shared_gaps, limits, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(30, 12)) + random.normal(size=(30, 1))
    X[:, 4], X[:, 7] = 2.5, np.arange(30) == 20
    for column in random.choice(12, n_gappy):
        X[20 : random.integers(21, 30), column] = np.nan
    if shared_gaps == "rows":
        X[[3, 5]] = np.nan
    elif shared_gaps == "diagonal":
        np.fill_diagonal(X, np.nan)
    expected = plain_correlations(X)
    with limited(limits):
        assert mean_correlation(X) == pytest.approx(mean_of_pairs(expected), rel=1e-9)
        assert_allclose(fm.ops.correlation(X), expected, atol=1e-12)


@pytest.mark.parametrize("blank_row", [False, True])
def test_only_the_columns_with_gaps_are_multiplied(blank_row):
    X = np.random.default_rng(0).normal(size=(20, 5000))
    X[3, [7, 2500, 4999]] = np.nan
    X[9] = np.nan if blank_row else X[9]
    with recorded("ProductTally") as products:
        mean_correlation(X)
    assert [(call.args[2].width, call.args[3].width) for call in products.call_args_list] == [
        (3, 5000)
    ]


@pytest.mark.parametrize("usual", [0, 1, 0.3])
def test_rare_flags_with_gaps_are_not_looked_at_pair_by_pair(backend, usual):
    random = np.random.default_rng(0)
    X = usual + random.choice([0, 1, -1], (1000, 24), p=[0.98, 0.01, 0.01]).astype(float)
    X[random.random(X.shape) < 0.8] = np.nan
    expected = plain_correlations(X)
    assert np.isnan(expected).sum() > 200
    with recorded("PairTally") as careful:
        assert_allclose(fm.ops.correlation(X), expected, atol=1e-12)
        assert mean_correlation(X) == pytest.approx(mean_of_pairs(expected), rel=1e-9)
    assert not careful.called


def test_few_shared_rows_of_few_values(backend):
    random = np.random.default_rng(0)
    X = random.integers(3, size=(300, 24)) * 0.1
    X[random.random(X.shape) < 0.9] = np.nan
    assert_allclose(fm.ops.correlation(X), plain_correlations(X), atol=1e-12)
