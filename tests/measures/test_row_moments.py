"""The kernels that read the caller's own memory, and the work arrays that threads use again."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fastmeta as fm
from fastmeta.backends.cpu import moments, row_moments, scratch
from fastmeta.backends.protocol.moments import MAXIMUM, MINIMUM
from fastmeta.engine import block
from fastmeta.summaries.moments import empty_state
from tests.measures import reference
from tests.measures.tables import as_lists, limited, matrices, same, seeds

FROM_MOMENTS = ["mean_kurtosis", "mean_variation", "fisher_discriminant", "overlap_volume"]


@given(matrices(max_rows=700), st.integers(1, 4), st.integers(16, 37), st.booleans(), seeds)
def test_rows_give_what_columns_give(X, n_classes, width, narrow, seed):
    random = np.random.default_rng(seed)
    with np.errstate(over="ignore"):
        X = np.ascontiguousarray(X[:, np.arange(width) % X.shape[1]], "f4" if narrow else "f8")
    X[random.integers(len(X)), random.integers(width)] += random.choice([0, np.inf, np.nan])
    y = random.choice([*range(n_classes), np.nan], len(X))
    y[0] = 0
    expected = fm.characterize(np.asfortranarray(X), y, measures=FROM_MOMENTS)
    with limited({(row_moments, "MIN_ROWS"): 1, (block, "SMALL_TILE"): 0}):
        profile = fm.characterize(X, y, measures=FROM_MOMENTS)
        volume = fm.ops.overlap_volume(X, y)
    assert volume == pytest.approx(expected["overlap_volume"], rel=1e-12, nan_ok=True)
    assert dict(profile) == same(expected)
    assert profile.notes == expected.notes
    for name in "missing", "minimum", "maximum":
        assert profile.attributes[name] == expected.attributes[name]


@pytest.mark.parametrize("outliers", [1, 8])
def test_a_run_that_starts_far_from_its_mean(outliers):
    column = np.random.default_rng(0).normal(1e6, 1, 30_000)
    column[:outliers] += 1e7
    (values,) = as_lists(column[:, None])
    profile = fm.characterize(np.repeat(column[:, None], 16, axis=1), measures="mean_kurtosis")
    assert profile["mean_kurtosis"] == pytest.approx(reference.kurtosis(values), rel=1e-10)


def test_a_work_array_is_used_again_only_when_no_view_of_it_is_left():
    shape = 10, scratch.SMALLEST_KEPT
    view = scratch.empty(shape)[3:].T
    second = scratch.empty(shape)
    assert not np.may_share_memory(view, second)
    space = scratch._thread.space
    del second
    assert np.may_share_memory(scratch.empty(shape), space)


@given(matrices(max_rows=1200), st.integers(1, 70), st.integers(1, 37), st.booleans(), seeds)
def test_extremes_alone(X, n_classes, width, narrow, seed):
    random = np.random.default_rng(seed)
    with np.errstate(over="ignore"):
        X = np.ascontiguousarray(X[:, np.arange(width) % X.shape[1]], "f4" if narrow else "f8")
    X[random.random(X.shape) < 0.01] = random.choice([np.inf, -np.inf])
    labels = random.integers(-1, n_classes, len(X), np.int32)
    for strip in X, np.asfortranarray(X):
        state = empty_state(width, n_classes)
        for half in slice(len(X) // 2), slice(len(X) // 2, None):
            moments.add_strip_extremes(strip[half], labels[half], state)
        for label in range(n_classes):
            counted = (labels == label)[:, None] & np.isfinite(X)
            assert_array_equal(state[:, label, MINIMUM], X.min(0, where=counted, initial=np.inf))
            assert_array_equal(state[:, label, MAXIMUM], X.max(0, where=counted, initial=-np.inf))
