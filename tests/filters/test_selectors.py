"""What each filter should find in theory, and what they all share."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import fastmeta as fm
from fastmeta.selection import (
    CFSSelector,
    ConsistencySelector,
    FractalSelector,
    MRMRSelector,
    RankSelector,
)
from tests.filters.tables import COPY, PAIR, RELEVANT, mixed, named, planted
from tests.reduce.conventions import check_conventions

pytestmark = pytest.mark.filterwarnings("ignore:.*no better than chance")

SELECTORS = [
    CFSSelector(),
    ConsistencySelector(),
    FractalSelector(),
    MRMRSelector(),
    RankSelector("relieff", k=1),
]
each_selector = pytest.mark.parametrize("selector", SELECTORS, ids=lambda s: type(s).__name__)


def kept(selector, X, y):
    return set(clone(selector).fit(X, y).get_support(indices=True).tolist())


def without_copy(features):
    """Either twin will do, but not both."""
    return sorted(RELEVANT[0] if k == COPY else k for k in features)


@pytest.mark.parametrize("seed", range(3))
def test_planted_features(seed):
    X, y = planted(seed)
    alone = {*RELEVANT, COPY}
    assert kept(RankSelector("information_gain", k=3), X, y) == alone
    assert fm.selection.information_gain(X, y)[PAIR].max() < 0.1
    # ReliefF sees the interaction, and not the redundancy.
    assert kept(RankSelector("relieff", k=5), X, y) == {*alone, *PAIR}
    # CFS and mRMR see the redundancy, and not the interaction.
    assert without_copy(kept(CFSSelector(), X, y)) == RELEVANT
    assert without_copy(kept(MRMRSelector(2), X, y)) == RELEVANT
    # Consistency sees both.
    assert without_copy(kept(ConsistencySelector(), X > 0, y)) == sorted(RELEVANT + PAIR)
    assert without_copy(kept(ConsistencySelector(bins=4), X, y)) == [2, 3, 5, 9]


def test_consistency_finds_a_pair_among_hundreds():
    X = np.random.default_rng(0).integers(2, size=(300, 200))
    assert kept(ConsistencySelector(), X, X[:, 77] ^ X[:, 150]) == {77, 150}


@each_selector
def test_conventions(selector):
    check_conventions(selector)


@each_selector
def test_every_kind_of_input_gives_the_same(selector, tmp_path):
    pd = pytest.importorskip("pandas")
    columns, y = mixed(5, 200, 7)
    frame = pd.DataFrame({**named(columns), "class": y})
    frame.to_csv(tmp_path / "table.csv", index=False)
    expected = clone(selector).fit(named(columns), y)
    for X in frame, tmp_path / "table.csv":
        fitted = clone(selector).fit(X, "class")
        assert_array_equal(fitted.get_feature_names_out(), expected.get_feature_names_out())
    assert list(fitted.transform(frame).columns) == list(expected.get_feature_names_out())
    assert_allclose(clone(selector).fit(fm.prepare(frame, "class")).scores_, expected.scores_)


@each_selector
def test_sparse_and_partitioned_input(selector):
    X = np.random.default_rng(0).poisson(0.7, size=(150, 5)).astype(float)
    y = X[:, 1] > X[:, 3]
    expected = clone(selector).fit(X, y).scores_
    assert_allclose(clone(selector).fit(sparse.csr_array(X), y).scores_, expected, atol=1e-12)
    dask_array = pytest.importorskip("dask.array")
    parts = dask_array.from_array(X, chunks=(40, 5)), dask_array.from_array(y, chunks=40)
    assert_allclose(clone(selector).fit(*parts).scores_, expected, atol=1e-12)


@each_selector
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1.0, 2.0]], [0]),
        ([[1.0, np.nan]] * 4, [0, 1, 0, 1]),
        ([[1.0, 5.0], [2.0, 4.0], [3.0, 9.0]], [7, 7, 7]),
    ],
    ids=["one row", "constant and empty", "one class"],
)
def test_a_degenerate_table_keeps_one_feature(selector, X, y):
    fitted = clone(selector).fit(X, y)
    assert fitted.support_.sum() == 1
    assert np.isfinite(fitted.scores_).all()


@each_selector
def test_progress_ends_complete_and_input_is_unchanged(selector):
    (X, y), steps = planted(0, 200), []
    X = np.asfortranarray(X)
    before = X.copy()
    clone(selector).set_params(progress=lambda *step: steps.append(step)).fit(X, y)
    assert steps[-1][0] == steps[-1][1]
    assert_array_equal(X, before)


@each_selector
def test_the_memory_budget_is_checked(selector):
    X, y = planted(0, 20_000)
    with fm.config_context(memory="1MB"), pytest.raises(fm.MemoryBudgetError, match="sample"):
        clone(selector).fit(X, y)


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (CFSSelector(patience=0), "patience must be"),
        (CFSSelector(bins=1), "bins must be"),
        (ConsistencySelector(tolerance=5), "tolerance must be"),
        (ConsistencySelector(depth=1.5), "depth must be"),
        (MRMRSelector(0), "k must be"),
        (MRMRSelector(scheme="quotent"), "Did you mean 'quotient'"),
        (FractalSelector(-1), "k must be"),
        (FractalSelector(tolerance=np.nan), "tolerance must be"),
    ],
)
def test_bad_parameters(selector, message):
    with pytest.raises(ValueError, match=message):
        selector.fit(*planted(0, 30))


@pytest.mark.parametrize("selector", [MRMRSelector(20), FractalSelector(20)], ids=repr)
def test_too_large_a_k_keeps_all(selector):
    with pytest.warns(UserWarning, match="k=20 is more than the 14"):
        assert selector.fit(*planted(0, 30)).support_.all()
