"""``sample_weight`` in the rankers and the filters."""

from functools import partial

import numpy as np
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import fastmeta as fm
from fastmeta.selection import (
    CFSSelector,
    ConsistencySelector,
    FractalSelector,
    MRMRSelector,
    RankSelector,
    f_regression,
    information_gain,
    information_value,
    relieff,
    signal_noise_ratio,
    sum_squares_ratio,
)
from tests.cuda_harness import to_device
from tests.filters import reference
from tests.filters.tables import continuous, mixed, named

pytestmark = pytest.mark.filterwarnings("ignore:.*no better than chance")

ADJUSTED = partial(information_gain, adjusted=True)
OF_ANY_TARGET = [information_gain, ADJUSTED, f_regression, relieff]
RATIOS = [signal_noise_ratio, sum_squares_ratio]
RANKERS = [*OF_ANY_TARGET, information_value, *RATIOS]
FILTERS = [
    kind(adjusted=adjusted)
    for kind in (CFSSelector, MRMRSelector, ConsistencySelector)
    for adjusted in (False, True)
]


def counts_for(seed, n_rows):
    counts = np.random.default_rng(seed).choice([0, 1, 1, 2, 3, 14], n_rows)
    counts[:2] = 1, 2
    return counts


def repeated(columns, y, counts):
    rows = np.repeat(np.arange(len(y)), counts)
    return named([[column[row] for row in rows] for column in columns]), [y[row] for row in rows]


def with_two_levels(column):
    if not reference.is_nominal(column):
        return column
    return [value and ("low" if "-" in value else "high") for value in column]


def check_rankers(seed, n_rows):
    counts, (columns, y) = counts_for(seed, n_rows), mixed(seed, n_rows, 5, n_classes=2)
    cases = [(r, [*map(with_two_levels, columns)] if r in RATIOS else columns, y) for r in RANKERS]
    cases += [(ranker, *continuous(seed, n_rows, 5)) for ranker in OF_ANY_TARGET]
    for ranker, columns, y in cases:
        expected = ranker(*repeated(columns, y, counts), backend="cpu")
        scores = ranker(named(columns), y, sample_weight=counts)
        assert_allclose(scores, expected, rtol=1e-8, atol=1e-10, err_msg=repr(ranker))


def check_filters(seed, n_rows, table):
    counts, (columns, y) = counts_for(seed, n_rows), table(seed, n_rows, 5)
    for selector in FILTERS:
        expected = clone(selector).set_params(backend="cpu").fit(*repeated(columns, y, counts))
        fitted = clone(selector).fit(named(columns), y, sample_weight=counts)
        assert_array_equal(fitted.order_, expected.order_, repr(selector))
        assert_allclose(fitted.scores_, expected.scores_, atol=1e-11)


def test_whole_numbers_equal_repeated_rows(backend):
    check_rankers(0, 40)
    check_filters(0, 40, continuous)


@pytest.mark.filterwarnings("ignore:.*own copies")
@given(st.integers(0, 10**6), st.integers(8, 60), st.sampled_from([mixed, continuous]))
def test_whole_numbers_equal_repeated_rows_on_any_table(seed, n_rows, table):
    check_rankers(seed, n_rows)
    check_filters(seed, n_rows, table)


def numbers(n_rows=150):
    """Mostly zeros, with a gap, an unlabelled row and relative weights, some of them 0."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 9)) * (rng.random((n_rows, 9)) < 0.1)
    y = (X[:, 1] - X[:, 4] + rng.normal(size=n_rows) / 2 > 0).astype(float)
    X[5, 2] = y[7] = np.nan
    return X, y, rng.random(n_rows) * (rng.random(n_rows) < 0.9)


@pytest.mark.parametrize("ranker", RANKERS)
def test_other_weights_are_relative(ranker):
    X, y, weights = numbers()
    expected = ranker(X, y, sample_weight=weights)
    for factor in 1e-200, 7.3, 1e200:
        assert_allclose(ranker(X, y, sample_weight=weights * factor), expected, atol=1e-9)
    assert_array_equal(ranker(X, y, sample_weight=np.full(len(y), 0.3)), ranker(X, y))
    X[weights == 0] = 1e300
    assert_array_equal(ranker(X, y, sample_weight=weights), expected)


def test_relative_weights_follow_the_formulas(backend):
    rng = np.random.default_rng(0)
    X, y, w = rng.normal(size=(50, 3)), rng.normal(size=50), rng.random(50)
    covariance = np.cov(X.T, y, aweights=w)
    r2 = covariance[-1, :-1] ** 2 / covariance.diagonal()[:-1] / covariance[-1, -1]
    expected = r2 / (1 - r2) * (w.sum() ** 2 / (w @ w) - 2)
    assert_allclose(f_regression(X, y, sample_weight=w), expected, rtol=1e-10)

    sides = y > 0, y <= 0
    means = [np.average(X[rows], 0, w[rows]) for rows in sides]
    noise = sum(np.cov(X[rows].T, aweights=w[rows]).diagonal() ** 0.5 for rows in sides)
    expected = abs(means[0] - means[1]) / noise
    assert_allclose(signal_noise_ratio(X, y > 0, sample_weight=w), expected, rtol=1e-10)

    joint = np.array([[w[rows & (s * X[:, 0] > 0)].sum() for s in (1, -1)] for rows in sides])
    joint /= w.sum()
    expected = (joint * np.log2(joint / np.outer(joint.sum(axis=1), joint.sum(axis=0)))).sum()
    assert_allclose(information_gain(X[:, :1] > 0, y > 0, sample_weight=w), expected, atol=1e-11)

    expected = reference.rrelieff(X.T.tolist(), y, 10, w)
    assert_allclose(relieff(X, y, sample_weight=w), expected, atol=1e-12)


@pytest.mark.parametrize("ranker", RANKERS)
def test_every_kind_of_input_gives_the_same(ranker, tmp_path):
    X, y, weights = numbers()
    expected = ranker(X, y, sample_weight=weights)
    assert_allclose(ranker(sparse.csr_array(X), y, sample_weight=weights), expected, atol=1e-11)
    assert_array_equal(ranker(fm.prepare(X, y), sample_weight=weights), expected)
    np.savetxt(tmp_path / "table.csv", table := np.c_[y, weights, X], delimiter=",")
    stream = fm.read(tmp_path / "table.csv", stream=True)
    assert_allclose(ranker(stream, 0, sample_weight=1), expected, atol=1e-11)
    parts = pytest.importorskip("dask.array").from_array(table, chunks=(60, -1))
    assert_allclose(ranker(parts, 0, sample_weight=1), expected, atol=1e-11)


def test_a_table_larger_than_the_budget_goes_in_bands():
    rng = np.random.default_rng(0)
    X, y, weights = rng.random((3000, 90)), rng.integers(3, size=3000), rng.integers(3, size=3000)
    with fm.config_context(memory="1MB"):
        scores = information_gain(X, y, sample_weight=weights)
    expected = information_gain(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(scores, expected, atol=1e-12)


@pytest.mark.parametrize("ranker", RANKERS)
def test_input_on_a_gpu(gpu, ranker):
    X, y, weights = numbers(50)
    scores = ranker(to_device(X), to_device(y), sample_weight=to_device(weights))
    assert_allclose(scores.get(), ranker(X, y, sample_weight=weights, backend="cpu"), atol=1e-9)


@pytest.mark.parametrize("selector", [RankSelector(k=2), MRMRSelector(2)], ids=repr)
def test_a_column_of_weights_is_no_feature(selector):
    X, y, weights = numbers()
    table = {"w": weights, **named(X.T), "y": y}
    fitted = clone(selector).fit(table, "y", sample_weight="w")
    assert_array_equal(fitted.scores_, clone(selector).fit(X, y, sample_weight=weights).scores_)
    assert list(fitted.transform(table).shape) == [len(y), 2]


def two_populations():
    """The first column tells the class of the first half of the rows, the second of the rest."""
    X, first = np.random.default_rng(0).normal(size=(300, 2)), np.arange(300) < 150
    return X, np.where(first, X[:, 0], X[:, 1]) > 0, np.where(first, 0.02, 1.5)


@pytest.mark.parametrize("method", ["importance", "shap", "relieff"])
def test_weights_decide_the_ranking(method):
    X, y, weights = two_populations()
    model = None if method == "relieff" else DecisionTreeClassifier(max_depth=3)
    selector = RankSelector(method, k=1, model=model, random_state=0)
    assert selector.fit(X, y, weights).ranking_.tolist() == [2, 1]
    assert selector.fit(X, y, weights[::-1]).ranking_.tolist() == [1, 2]


@pytest.mark.parametrize("selector", [RankSelector(k=1), MRMRSelector(1)], ids=repr)
def test_metadata_routing(selector):
    X, y, weights = two_populations()
    with sklearn.config_context(enable_metadata_routing=True):
        steps = clone(selector), LogisticRegression()
        pipeline = make_pipeline(*(step.set_fit_request(sample_weight=True) for step in steps))
        for own, kept in (weights, [1]), (weights[::-1], [0]):
            assert pipeline.fit(X, y, sample_weight=own)[0].get_support(True).tolist() == kept


def test_a_function_gets_the_weights_of_the_labelled_rows():
    def weighted_sums(X, y, sample_weight):
        return sample_weight @ X

    fitted = RankSelector(weighted_sums).fit(np.eye(3), ["a", None, "b"], sample_weight=[2, 3, 4])
    assert fitted.scores_.tolist() == [2, 0, 4]


def test_what_cannot_honour_weights_refuses_them():
    X, y, weights = two_populations()
    fitted = DecisionTreeClassifier().fit(X, y)
    for selector in RankSelector(f_classif), RankSelector("shap", model=fitted), FractalSelector():
        with pytest.raises((ValueError, TypeError), match="sample_weight") as refusal:
            selector.fit(X, y, sample_weight=weights)
        assert "unexpected keyword" not in str(refusal.value)


@pytest.mark.parametrize("kind", ["array", "list", "objects", "column", "all true"])
def test_booleans_weigh_0_and_1(kind):
    X, y, _ = two_populations()
    flags = (np.arange(len(y)) % 3 > 0) | (kind == "all true")
    table = {f"x{k}": column for k, column in enumerate(X.T)}
    given = {"list": flags.tolist(), "objects": flags.astype(object), "column": "w"}.get(
        kind, flags
    )
    found = information_gain(
        table | {"w": flags} if kind == "column" else X, y, sample_weight=given
    )
    assert_allclose(found, information_gain(X[flags], y[flags]), atol=1e-12)


@pytest.mark.parametrize("ranker", [relieff, information_gain])
def test_large_counts_give_a_warning(ranker):
    X, y, _ = two_populations()
    with pytest.warns(UserWarning, match="divide them by their mean"):
        ranker(X, y, sample_weight=np.arange(300) + 1000)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 2], "X has 3 rows, but sample_weight has 2"),
        ([1, -1, 1], "row 1 has -1"),
        ([1, 1, np.nan], "row 2 has nan"),
        ([0, 0, 0], "is zero"),
        (list("abc"), "must hold numbers"),
        ([True, None, True], "row 1 has nan"),
    ],
)
def test_bad_weights(weights, message):
    for call in information_gain, CFSSelector().fit:
        with pytest.raises(ValueError, match=message):
            call(np.eye(3), [0, 1, 1], sample_weight=weights)
