import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastmeta as fm
from fastmeta.selection import FractalSelector
from tests.filters import reference


def check_against_box_count(seed, n_rows, n_columns):
    rng = np.random.default_rng(seed)
    X = np.tanh(rng.normal(size=(n_rows, 2)) @ rng.normal(size=(2, n_columns)))
    X[:, 0] = rng.standard_t(2, n_rows).round(1)

    def dimension(columns):
        return fm.ops.box_count(X[:, columns], backend="cpu").dimension

    fitted, order = FractalSelector().fit(X), reference.eliminate(n_columns, dimension)
    assert np.argsort(fitted.ranking_).tolist() == order
    assert_allclose(fitted.dimensions_, [dimension(order[: k + 1]) for k in range(n_columns)])


def test_equals_elimination_by_box_count(backend):
    check_against_box_count(0, 120, 3)


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.integers(8, 400), st.integers(1, 11))
def test_equals_elimination_by_box_count_on_any_table(seed, n_rows, n_columns):
    check_against_box_count(seed, n_rows, n_columns)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("missing", [0, 0.02])
def test_keeps_one_feature_for_each_degree_of_freedom(seed, missing):
    rng = np.random.default_rng(seed)
    a, b, c = rng.random((3, 20_000))
    X = np.c_[np.ones_like(a), a, np.exp(a), b, np.sin(b), 3 - b, c, c**2 + c]
    X[rng.random(X.shape) < missing] = np.nan
    fitted = FractalSelector().fit(X)
    assert fitted.dimension_ == pytest.approx(3, abs=0.3)
    assert np.array(list("-aabbbcc"))[fitted.support_].tolist() == list("abc")
    assert FractalSelector(5).fit(X).support_.sum() == 5


def test_levels_are_cells_whatever_their_order(backend):
    first, second = np.random.default_rng(0).integers(5, size=(2, 200))
    letters = np.array([None, "x", "y", "z", "w"], object)
    X = {"a": letters[first], "a again": letters[::-1][first], "b": letters[second]}
    fitted = FractalSelector(2).fit(X)
    assert fitted.get_feature_names_out().tolist() == ["a", "b"]
    pairs = (np.bincount(5 * first + second) ** 2).sum()
    assert fitted.dimension_ == pytest.approx(np.log2(200**2 / pairs))


def test_the_target_plays_no_part():
    X = np.random.default_rng(0).random((200, 4))
    alone = FractalSelector().fit(X[:, :3])
    assert_array_equal(FractalSelector().fit(X, 3).dimensions_, alone.dimensions_)
    assert_array_equal(FractalSelector().fit(X[:, :3], X[:, 3]).ranking_, alone.ranking_)


def test_levels_that_are_not_kept_give_the_same_result(monkeypatch):
    X = np.random.default_rng(0).random((500, 2)) @ np.array([[1, 0, 1, 2], [0, 1, 1, -1]])
    expected = FractalSelector().fit(X)
    monkeypatch.setattr("fastmeta.selection.dimensions.allowance", lambda *_: 10_000)
    found = FractalSelector().fit(X)
    assert found.ranking_.tolist() == expected.ranking_.tolist()
    assert found.dimensions_.tolist() == expected.dimensions_.tolist()


def test_a_dimension_that_collapses_for_want_of_rows_is_warned_of():
    X = np.random.default_rng(0).normal(size=(5000, 13))
    with pytest.warns(UserWarning, match="too few rows"):
        best = FractalSelector().fit(X).dimensions_.argmax() + 1
    assert FractalSelector(best).fit(X).support_.sum() > 5
