import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastmeta as fm
from fastmeta.selection import relieff
from tests.filters import reference
from tests.filters.tables import mixed, named


@pytest.mark.parametrize("seed", range(2))
def test_equals_the_reference(backend, seed):
    columns, y = mixed(seed, n_rows=45)
    scores = relieff(named(columns), y, n_neighbors=4)
    assert_allclose(scores, reference.relieff(columns, y, 4), atol=1e-12)


@given(st.integers(0, 10**6), st.integers(4, 40), st.integers(1, 5), st.integers(1, 12))
def test_equals_the_reference_on_any_table(seed, n_rows, n_columns, k):
    columns, y = mixed(seed, n_rows, n_columns, n_classes=4)
    scores = relieff(named(columns), y, n_neighbors=k)
    assert_allclose(scores, reference.relieff(columns, y, k), atol=1e-12)


@pytest.mark.parametrize(("n_classes", "missing"), [(2, 0), (2, 0.1), (3, 0)])
def test_equals_skrebate(n_classes, missing):
    skrebate = pytest.importorskip("skrebate")
    rng = np.random.default_rng(0)
    # It weighs other classes equally, which is their share when they are of one size.
    y = np.arange(90) % 3 if n_classes == 3 else (rng.random(90) < 0.3).astype(int)
    X = rng.normal(size=(90, 7)) + y[:, None] * rng.random(7)
    X[rng.random(X.shape) < missing] = np.nan
    peer = skrebate.ReliefF(n_neighbors=6).fit(X.copy(), y)
    assert_allclose(relieff(X, y, n_neighbors=6), peer.feature_importances_, atol=1e-12)


def test_columns_past_one_panel():
    X = np.random.default_rng(0).normal(size=(37, 300))
    y = np.arange(37) % 2
    assert_allclose(relieff(X, y), reference.relieff(X.T.tolist(), y, 10), atol=1e-12)


def test_order_and_scale_do_not_matter_though_distances_tie():
    rng = np.random.default_rng(0)
    X, rows = rng.integers(11, size=(300, 4)).astype(float), rng.permutation(300)
    y = X[:, 0] + X[:, 1] > 9
    moved = relieff(X[rows, ::-1] * [1e-200, 0.1, -3, 1e200] + [0, 5, 7, 0], y[rows])
    assert_allclose(moved[::-1], relieff(X, y), atol=1e-12)


def test_infinity_is_missing_and_unlabelled_rows_are_dropped(backend):
    X = np.random.default_rng(0).normal(size=(20, 3))
    y = np.r_[np.nan, np.nan, np.arange(18) % 2]
    X[0] = 1000
    gappy, X[5, 1] = X.copy(), np.nan
    gappy[5, 1] = -np.inf
    assert_allclose(relieff(gappy, y, n_neighbors=2), relieff(X[2:], y[2:], n_neighbors=2))


def test_same_bits_for_any_threads():
    X = np.random.default_rng(0).normal(size=(700, 9))
    results = []
    for threads in 1, 3:
        with fm.config_context(threads=threads):
            results.append(relieff(X, X[:, 0] > 0))
    assert_array_equal(*results)


def test_a_sample_is_repeatable_and_close():
    X = np.random.default_rng(0).normal(size=(1000, 5))
    y, steps = X[:, 0] > 0, []
    some = relieff(X, y, sample=300, random_state=1, progress=lambda *step: steps.append(step))
    assert steps[-1] == (300, 300)
    assert_array_equal(some, relieff(X, y, sample=300, random_state=1))
    assert 0 < abs(some - relieff(X, y)).max() < 0.02
    assert_array_equal(relieff(X, y, sample=5000), relieff(X, y))


def test_device_input_gives_device_scores(gpu):
    from fastmeta.backends.cuda.library import xp

    X, y = np.random.default_rng(0).normal(size=(20, 3)).astype(np.float32), np.arange(20) % 2
    scores = relieff(xp.asarray(X), xp.asarray(y), n_neighbors=2)
    assert_allclose(scores.get(), relieff(X, y, n_neighbors=2, backend="cpu"), atol=1e-12)


def test_one_class_scores_nothing():
    assert relieff([[1.0], [2.0], [4.0]], ["a"] * 3).tolist() == [0]


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 1, 0], {"n_neighbors": 0}, "n_neighbors must be"),
        ([0, 1, 0], {"sample": 0.5}, "sample must be"),
        (None, {}, "needs classes"),
    ],
)
def test_bad_input(y, options, message):
    with pytest.raises(ValueError, match=message):
        relieff([[1.0], [2.0], [4.0]], y, **options)
