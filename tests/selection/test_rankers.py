import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris, load_wine
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.metrics import mutual_info_score

import fastmeta as fm
from fastmeta.selection import information_gain, signal_noise_ratio, sum_squares_ratio
from tests.cuda_harness import on_device, to_device

RANKERS = [information_gain, signal_noise_ratio, sum_squares_ratio]


def test_published_values(backend, data_dir):
    iris = fm.read(data_dir / "examples/iris.arff")
    expected = [1.6226463, 0.6444144, 16.0412834, 13.0520327]
    assert_allclose(sum_squares_ratio(iris, "class"), expected, atol=1e-7)
    virginica = np.array(iris["class"].to_pylist()) == "Iris-virginica"
    expected = [0.8743107, 0.1502717, 1.3446912, 1.4757334]
    assert_allclose(signal_noise_ratio(iris, virginica, ignore="class"), expected, atol=1e-7)


def test_sum_squares_ratio_is_a_scaled_f_statistic(backend):
    X, y = load_wine(return_X_y=True)
    assert_allclose(sum_squares_ratio(X, y), f_classif(X, y)[0] * 2 / (len(y) - 3), rtol=1e-9)


@given(st.integers(0, 1000), st.integers(12, 60), st.sampled_from([1e-200, 1.0, 1e200]))
def test_ratios_follow_their_formulas_where_values_are_missing(seed, n_rows, scale):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_rows, 3)), np.arange(n_rows) % 2
    X[rng.integers(n_rows, size=3), 1] = np.nan
    a, b = X[y == 0], X[y == 1]
    noise = np.nanstd(a, axis=0, ddof=1) + np.nanstd(b, axis=0, ddof=1)
    expected = abs(np.nanmean(a, axis=0) - np.nanmean(b, axis=0)) / noise
    assert_allclose(signal_noise_ratio(X * scale, y), expected, atol=1e-12)
    total, *parts = (
        np.nansum((rows - np.nanmean(rows, axis=0)) ** 2, axis=0) for rows in (X, a, b)
    )
    assert_allclose(sum_squares_ratio(X * scale, y), total / sum(parts) - 1, atol=1e-12)


def test_information_gain_is_the_mutual_information_of_the_bins(backend):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=400)
    number, level = rng.normal(size=400) + y, (y + rng.integers(2, size=400)).astype(str)
    bins = number.argsort().argsort() // 100
    expected = [mutual_info_score(y, codes) / np.log(2) for codes in (bins, level)]
    assert_allclose(information_gain({"a": number, "b": level}, y, bins=4), expected, rtol=1e-12)


@pytest.mark.parametrize("ranker", [signal_noise_ratio, sum_squares_ratio])
def test_degenerate_columns(backend, ranker):
    y = np.arange(777) % 2
    X = np.c_[
        np.full(777, 3.17), 0.1 + 3.17 * y, np.full(777, np.nan), np.where(y, y.cumsum(), np.nan)
    ]
    assert_array_equal(ranker(X, y), [0, np.inf, 0, 0])
    assert_array_equal(ranker(X, np.zeros(777)), [0, 0, 0, 0])


@pytest.mark.parametrize("ranker", [signal_noise_ratio, sum_squares_ratio])
def test_two_levels_count_as_zero_and_one(backend, ranker):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=80)
    flag, number = rng.random(80) < 0.3 + 0.4 * y, rng.normal(size=80)
    words = [None, *np.where(flag, "no", "yes")[1:]]
    table = {"flag": flag, "number": number, "word": words, "exact": y == 1, "same": ["a"] * 80}
    numbers = np.c_[flag, number, [np.nan, *flag[1:]], y, np.ones(80)]
    assert_allclose(ranker(table, y), ranker(numbers, y), rtol=1e-12)


@pytest.mark.parametrize("ranker", RANKERS)
def test_they_fit_select_k_best_and_sparse_input(ranker):
    X, y = load_iris(return_X_y=True)
    assert SelectKBest(ranker, k=2).fit(X, y == 2).get_support(indices=True).tolist() == [2, 3]
    assert_allclose(ranker(sparse.csr_array(X), y == 2), ranker(X, y == 2))


@pytest.mark.parametrize("ranker", RANKERS)
def test_device_input_gives_device_output(gpu, ranker):
    X, y = load_iris(return_X_y=True)
    scores = ranker(to_device(X), to_device(y // 2))
    assert on_device(scores)
    assert_allclose(scores.get(), ranker(X, y // 2), rtol=1e-9)


def test_errors_name_the_way_out():
    X, y = load_iris(return_X_y=True)
    with pytest.raises(ValueError, match=r"two classes, but y has 3.*sum_squares_ratio"):
        signal_noise_ratio(X, y)
    with pytest.raises(ValueError, match=r"'x1' is qualitative.*information_gain"):
        sum_squares_ratio(X, y, categorical=[1])
    for ranker in signal_noise_ratio, sum_squares_ratio:
        with pytest.raises(ValueError, match=r'looks continuous.*task="classification"'):
            ranker(X, X[:, 0])
    for ranker in RANKERS:
        with pytest.raises(ValueError, match="pass y"):
            ranker(X)
