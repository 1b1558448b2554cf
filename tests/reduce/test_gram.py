import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import rbf_kernel

import fastmeta as fm
from fastmeta.ops import gram
from tests.cuda_harness import on_device, to_device
from tests.reduce import references

X, Y = np.split(np.random.default_rng(0).random((140, 5)), [95])


@pytest.mark.parametrize("options", references.KERNELS, ids=str)
def test_every_kernel(backend, tiny_blocks, options):
    whole = gram(X, **options)
    assert_allclose(whole, references.gram(X, X, **options), atol=1e-12)
    assert_array_equal(whole, whole.T)
    single = gram(X.astype(np.float32), Y.astype(np.float32), **options)
    assert single.dtype == np.float32
    assert_allclose(single, references.gram(X, Y, **options), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("n_columns", [3, 120])
def test_close_points_far_from_the_others_keep_their_distance(backend, n_columns):
    points = (
        np.random.default_rng(0).normal(size=(30, n_columns)) + 1e6 * (np.arange(30) % 3)[:, None]
    )
    found = gram(points, kernel="exponential", sigma=9)
    assert_allclose(found, references.gram(points, points, "exponential", 9), atol=1e-9)
    assert (found.diagonal() == 1).all()


@given(st.lists(st.floats(0, 40), min_size=1, max_size=40))
def test_the_exponential_is_accurate_down_to_underflow(distances):
    found = gram([[0.0]], np.array(distances)[:, None], gamma=1)[0]
    assert_allclose(found, np.exp(-np.square(distances)), rtol=1e-12, atol=1e-300)


def test_widths(backend):
    assert_allclose(gram(X, Y, kernel="rbf", gamma=0.3), rbf_kernel(X, Y, gamma=0.3))
    assert_allclose(gram(X), references.gram(X, X, sigma=np.median(pdist(X))))
    assert_allclose(gram(X[:9], X), gram(X)[:9])
    assert_allclose(gram([[0]] * 9 + [[2]])[0, -1], np.exp(-0.5))
    assert_array_equal(gram([[7], [7]]), 1)


def test_other_inputs():
    expected = gram(X, Y, sigma=1)
    assert_allclose(gram(sparse.csr_array(X), dict(enumerate(Y.T)), sigma=1), expected)
    assert_array_equal(gram(expected, kernel="precomputed"), expected)
    shared = gram(["ab", "bc", "d"], kernel=lambda a, b: len(set(a) & set(b)))
    assert shared.tolist() == [[2, 1, 0], [1, 2, 0], [0, 0, 1]]
    assert_allclose(gram(X[:5], Y[:3], kernel=np.dot), X[:5] @ Y[:3].T)


def test_device_input(gpu, tiny_blocks):
    found = gram(to_device(X), sigma=1)
    assert on_device(found)
    assert_allclose(found.get(), references.gram(X, X))


def test_threads_do_not_change_the_bits(tiny_blocks):
    with fm.config_context(threads=1):
        serial = gram(X)
    with fm.config_context(threads=3):
        assert_array_equal(gram(X), serial)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([X], {"kernel": "gausian"}, "Did you mean 'gaussian'"),
        ([X], {"kernel": "laplacian"}, "exponential"),
        ([X], {"sigma": 0}, "above 0"),
        ([X], {"sigma": 1, "gamma": 1}, "not both"),
        ([X], {"kernel": "matern", "nu": 2}, "nu must be"),
        ([-X], {"kernel": "hellinger"}, "no negative"),
        ([X, Y[:, :2]], {}, "5 columns, but Y has 2"),
        ([{"a": [1], "b": [2]}, {"b": [1], "a": [2]}], {}, "same order"),
        ([[[1, 2], [3, np.nan]]], {}, "NaN: column 'x1' has it in row 1"),
        ([X * 1e300], {"sigma": 1e-20}, "too far apart"),
        ([X * 1e200], {"kernel": "polynomial"}, "too large"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        gram(*arguments, **options)


def test_a_matrix_over_the_budget_is_refused():
    with pytest.raises(fm.MemoryBudgetError, match=r"320 GB.*in slices"):
        gram(np.zeros((200_000, 1)))
