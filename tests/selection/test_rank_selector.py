import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_diabetes, load_iris
from sklearn.feature_selection import f_classif, f_regression

import fastmeta as fm
from fastmeta.selection import RankSelector, information_gain
from tests.cuda_harness import to_device
from tests.reduce.conventions import check_conventions

X, y = load_iris(return_X_y=True)


@pytest.mark.parametrize("method", ["information_gain", "sum_squares_ratio"])
def test_conventions(method):
    check_conventions(RankSelector(method, k=1))


@pytest.mark.parametrize(
    ("scores", "limits", "kept"),
    [
        ([1, 3, 3, 2], {"k": 1}, [1]),
        ([np.nan, -5, np.inf, -np.inf], {"k": 3}, [1, 2, 3]),
        ([1, 3, np.nan, 2], {"threshold": 2}, [1, 3]),
        ([1, 3, 4, 2], {"threshold": 4, "k": 2}, [2]),
        ([1, 3, 4, 2], {"threshold": 0, "k": 2}, [1, 2]),
        ([1, np.inf, 4, 2], {}, [1, 2]),
        ([0.1, 0.1, 0.1, np.nan], {}, [0, 1, 2]),
    ],
)
def test_limits(scores, limits, kept):
    selector = RankSelector(lambda X, y: scores, **limits).fit(X, y)
    assert selector.get_support(indices=True).tolist() == kept
    assert_array_equal(selector.transform(X), X[:, kept])


def test_limits_that_cannot_be_met_warn():
    with pytest.warns(UserWarning, match="more than the 4 features"):
        assert RankSelector(k=9).fit(X, y).get_support().all()
    with pytest.warns(UserWarning, match="No feature reaches"):
        assert RankSelector(threshold=9).fit(X, y).transform(X).shape == (150, 0)


def test_scores_and_ranks(backend):
    selector = RankSelector("sum_squares_ratio", k=2).fit(fm.prepare(X, y))
    assert selector.ranking_.tolist() == [3, 4, 1, 2]
    for given in RankSelector(bins=2), RankSelector(partial(information_gain, bins=2)):
        assert_array_equal(given.fit(X, y).scores_, information_gain(X, y, bins=2))


def test_a_foreign_function_gets_plain_arrays(backend):
    labels = [None, *np.array(["a", "b", "c"])[y[1:]]]
    table = {"label": labels, **dict(zip("pqrs", X.T, strict=True)), "big": X[:, 0] > 5}
    expected = f_classif(np.c_[X, X[:, 0] > 5][1:], y[1:])[0]
    assert_allclose(RankSelector(f_classif).fit(table, "label").scores_, expected)
    numbers, response = load_diabetes(return_X_y=True)
    selector = RankSelector(f_regression).fit(np.c_[numbers, response], -1)
    assert_allclose(selector.scores_, f_regression(numbers, response)[0])


def test_a_mixed_table_keeps_its_types(table):
    frame = pytest.importorskip("pandas").DataFrame(table.to_pydict())
    selector = RankSelector(k=5).fit(frame, "label")
    names = list(selector.get_feature_names_out())
    assert {"shifted", "rising", "colour"} <= set(names)
    assert selector.transform(frame).equals(frame[names])
    assert selector.transform(frame.drop(columns="label")).equals(frame[names])


def test_inverse_transform():
    gappy = np.where(X > 6.5, np.nan, X)
    selector = RankSelector(k=2).fit(gappy, y)
    assert_array_equal(selector.inverse_transform(gappy[:, 2:]), np.c_[0 * X[:, :2], gappy[:, 2:]])
    restored = selector.inverse_transform(selector.transform(sparse.csr_array(X)))
    assert_array_equal(restored.toarray(), X * [0, 0, 1, 1])
    with pytest.raises(ValueError, match="kept 2 features"):
        selector.inverse_transform(X)


def test_device_input(gpu):
    selector = pickle.loads(pickle.dumps(RankSelector(k=2).fit(to_device(X), y)))
    kept = selector.transform(to_device(X))
    assert_array_equal(selector.inverse_transform(kept).get(), X * [0, 0, 1, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "information"}, "Did you mean 'information_gain'"),
        ({"k": 0}, "k must be"),
        ({"k": 0.5}, "k must be"),
        ({"threshold": "mean"}, "threshold must be"),
        ({"method": lambda X, y: [1, 2]}, "each of the 4 features"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        RankSelector(**options).fit(X, y)
