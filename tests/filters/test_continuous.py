"""A continuous target, and the rankers f_regression and information_value."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import feature_selection
from sklearn.base import clone
from sklearn.datasets import load_diabetes, make_friedman1

import fastmeta as fm
from fastmeta.selection import (
    CFSSelector,
    ConsistencySelector,
    MRMRSelector,
    RankSelector,
    f_regression,
    information_gain,
    information_value,
    relieff,
)
from tests.cuda_harness import on_device, to_device
from tests.filters import reference
from tests.filters.tables import continuous, mixed, named

pytestmark = pytest.mark.filterwarnings("ignore:.*no better than chance")


@given(st.integers(0, 10**6), st.integers(4, 80), st.integers(2, 9))
def test_the_target_is_cut_as_a_feature_is(seed, n_rows, bins):
    columns, y = continuous(seed, n_rows, 4)
    classes = reference.binned(y, bins)
    expected = [reference.information(reference.binned(own, bins), classes) for own in columns]
    assert_allclose(information_gain(named(columns), y, bins=bins), expected, atol=1e-12)


@pytest.mark.parametrize("kind", [CFSSelector, MRMRSelector, ConsistencySelector])
def test_the_filters_take_the_bins_for_classes(backend, kind):
    columns, y = continuous(1, 90)
    y[3] = y[40] = None
    classes = [None if v is None else k for v, k in zip(y, reference.binned(y, 4), strict=True)]
    fitted, expected = (kind().fit(named(columns), own) for own in (y, classes))
    assert_array_equal(fitted.order_, expected.order_)
    assert_array_equal(fitted.scores_, expected.scores_)


def test_a_prepared_table_keeps_its_own_target():
    X, y = make_friedman1(300, random_state=0)
    data = fm.prepare(X, y)
    for bins in 3, 5, 3:
        assert_array_equal(information_gain(data, bins=bins), information_gain(X, y, bins=bins))
    assert_array_equal(f_regression(data), f_regression(X, y))
    assert "regression" in repr(data)


@pytest.mark.parametrize(
    "selector", [RankSelector(k=5), RankSelector("relieff", k=5), MRMRSelector(5)], ids=repr
)
def test_friedmans_five_features_are_found(selector):
    X, y = make_friedman1(1500, random_state=0)
    assert clone(selector).fit(X, y).get_support(indices=True).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("seed", range(2))
def test_rrelieff_equals_the_reference(backend, seed):
    columns, y = continuous(seed, 45)
    scores = relieff(named(columns), y, n_neighbors=4)
    assert_allclose(scores, reference.rrelieff(columns, y, 4), atol=1e-12)


@given(st.integers(0, 10**6), st.integers(4, 30), st.integers(1, 4), st.integers(1, 12))
def test_rrelieff_equals_the_reference_on_any_table(seed, n_rows, n_columns, k):
    columns, y = continuous(seed, n_rows, n_columns)
    scores = relieff(named(columns), y, n_neighbors=k)
    assert_allclose(scores, reference.rrelieff(columns, y, k), atol=1e-9)


@pytest.mark.parametrize("ranker", [relieff, information_gain, f_regression])
def test_a_constant_target_scores_nothing(ranker):
    assert not ranker(np.random.default_rng(0).random((20, 3)), np.full(20, 3.17)).any()
    assert not ranker([[1.0, 2.0]], [0.5]).any()


def test_f_regression_equals_scikit_learns(backend):
    X, y = load_diabetes(return_X_y=True)
    for target in y, y // 100, y > 140:  # The last two are typed as classes.
        expected = feature_selection.f_regression(X, target)[0]
        assert_allclose(f_regression(X, target), expected, rtol=1e-10)
    assert_allclose(f_regression(X, np.where(y > 140, "high", "low")), expected, rtol=1e-10)


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_f_regression_does_not_depend_on_units(scale, shift):
    X, y = make_friedman1(300, random_state=0)
    moved = f_regression(X * scale + shift, y * scale + shift)
    assert_allclose(moved, f_regression(X, y), rtol=1e-4 if shift else 1e-10)


def test_f_regression_with_gaps_and_levels(backend):
    columns, y = continuous(3, 120, 9)
    y, expected = np.array(y), []
    for column in columns:
        rows = np.array([value is not None for value in column])
        values = np.array([value for value in column if value is not None])
        if reference.is_nominal(column):
            expected.append(stats.f_oneway(*(y[rows][values == v] for v in set(values))).statistic)
        else:
            expected.append(feature_selection.f_regression(values[:, None], y[rows])[0][0])
    assert any(map(reference.is_nominal, columns))
    assert_allclose(f_regression(named(columns), y), expected, rtol=1e-9)


def test_f_regression_of_degenerate_columns(backend):
    y = np.random.default_rng(0).normal(size=777)
    X = {"constant": np.full(777, 3.17), "exact": 3 * y + 1, "empty": np.full(777, np.nan)}
    X |= {"two values": np.where(np.arange(777) < 2, y, np.nan), "id": [*map(str, range(777))]}
    assert f_regression(X, y).tolist() == [0, np.inf, 0, 0, 0]


@pytest.mark.parametrize("ranker", [f_regression, information_gain, relieff])
def test_every_kind_of_input_gives_the_same(ranker, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 12)) * (rng.random((200, 12)) < 0.08)
    y = X[:, 1] + rng.normal(size=200)
    X[5, 2] = y[7] = np.nan
    expected = ranker(X, y)
    assert_allclose(ranker(sparse.csr_array(X), y), expected, atol=1e-12)
    assert_allclose(ranker(sparse.csr_array(X > 0), y), ranker(X > 0, y), atol=1e-12)
    np.savetxt(tmp_path / "table.csv", np.c_[y, X], delimiter=",")
    assert_allclose(ranker(fm.read(tmp_path / "table.csv", stream=True), 0), expected, atol=1e-12)
    dask_array = pytest.importorskip("dask.array")
    parts = dask_array.from_array(np.c_[y, X], chunks=(70, 13))
    assert_allclose(ranker(parts, 0), expected, atol=1e-12)


@pytest.mark.parametrize("ranker", [f_regression, information_gain, relieff])
def test_input_on_a_gpu_gives_scores_there(gpu, ranker):
    X, y = make_friedman1(60, random_state=0)
    scores = ranker(to_device(X), to_device(y))
    assert on_device(scores)
    assert_allclose(scores.get(), ranker(X, y, backend="cpu"), atol=1e-9)


def test_information_value_equals_its_formula(backend):
    columns, y = mixed(2, 150, 8, n_classes=2)
    expected = [reference.information_value(reference.binned(own, 5), y) for own in columns]
    assert_allclose(information_value(named(columns), y), expected, atol=1e-12)


def test_information_value_of_a_sparse_table():
    rng = np.random.default_rng(0)
    X, y = rng.poisson(0.08, (300, 9)).astype(float), rng.random(300) < 0.3
    assert_allclose(information_value(sparse.csr_array(X), y), information_value(X, y), atol=1e-12)


@pytest.mark.parametrize(
    ("ranker", "y", "message"),
    [
        (information_value, list("abcabc"), "two classes, but y has 3"),
        (information_value, np.arange(6) / 7, "looks continuous"),
        (f_regression, list("abcabc"), "needs a target of numbers"),
        (f_regression, None, "pass y"),
    ],
)
def test_a_target_of_the_wrong_kind(ranker, y, message):
    with pytest.raises(ValueError, match=message):
        ranker(np.eye(6), y)


@pytest.mark.parametrize("method", ["importance", "shap"])
def test_trees_treat_levels_as_levels(method):
    from sklearn.tree import DecisionTreeRegressor

    rng = np.random.default_rng(0)
    town, weak = rng.integers(40, size=600), rng.normal(size=600)
    y = 2 * (town % 2) + weak / 2 + rng.normal(size=600) / 2
    X = {"town": town, "weak": weak, "code": rng.integers(300, size=600)}
    # Two cuts of the codes, in their own order, would find next to nothing in the towns.
    stump = DecisionTreeRegressor(max_depth=2)
    selector = RankSelector(method, model=stump, categorical=["town", "code"], random_state=0)
    assert selector.fit(X, y).ranking_.tolist() == [1, 2, 3]
