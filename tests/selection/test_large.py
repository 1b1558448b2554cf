"""Streamed files and Dask collections give the results of the table in memory."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastmeta as fm
from fastmeta.ops import SubsetScorer
from fastmeta.ops.subsets import preparation
from fastmeta.selection import (
    GeneticSelector,
    RankSelector,
    information_gain,
    signal_noise_ratio,
    sum_squares_ratio,
)
from tests.large.tables import EDGES, N_ROWS, as_dask_frame
from tests.large.test_streaming import save


@pytest.fixture
def dask():
    pytest.importorskip("dask.dataframe")
    with (module := pytest.importorskip("dask")).config.set(scheduler="synchronous"):
        yield module


@pytest.fixture(params=["parquet", "csv", "dask"])
def large(request, table, tmp_path, small_pieces):
    if request.param != "dask":
        return save(table, tmp_path, request.param)
    request.getfixturevalue("dask")
    return as_dask_frame(table)


def test_rankers(large, table):
    for ranker, y, ignore in (
        (information_gain, "label", None),
        (sum_squares_ratio, "label", "colour"),
        (signal_noise_ratio, "flag", ["colour", "label"]),
    ):
        assert_allclose(ranker(large, y, ignore=ignore), ranker(table, y, ignore=ignore), rtol=1e-9)


def test_transform_stays_lazy(dask, table):
    lazy = as_dask_frame(table)
    kept = RankSelector(k=2).fit(lazy, "label").transform(lazy)
    assert kept.compute().equals(table.to_pandas()[["shifted", "rising"]])
    y = np.arange(N_ROWS) // 1000
    X = np.random.default_rng(0).normal(size=(N_ROWS, 3)) + np.outer(y, [1, 0, 1])
    lazy = pytest.importorskip("dask.array").from_array(X, (tuple(np.diff(EDGES).tolist()), 2))
    assert_array_equal(RankSelector(k=2).fit(lazy, y).transform(lazy).compute(), X[:, [0, 2]])


FITNESSES = [
    ("lda", "label", "accuracy"),
    ("lda", "label", "roc_auc_ovr"),
    ("naive_bayes", "label", "neg_log_loss"),
    ("ridge", "shifted", "r2"),
    ("knn", "label", "accuracy"),
]
MASKS = np.array([[1, 1, 1, 1, 1], [1, 0, 1, 0, 0], [0, 1, 0, 0, 1]], bool)


def scores_of(source, estimator, y, scoring):
    options = {"estimator": estimator, "scoring": scoring, "cv": 3, "ignore": "gappy"}
    return SubsetScorer(source, y, **options).score(MASKS, per_fold=True)


@pytest.mark.parametrize("fitness", FITNESSES, ids=str)
def test_fitness(large, table, monkeypatch, fitness):
    expected = scores_of(table, *fitness)
    # The models fit in memory, and the test rows do not.
    monkeypatch.setattr(preparation, "fits", lambda backend, n_bytes: n_bytes < 100_000)
    assert_allclose(scores_of(large, *fitness), expected, rtol=1e-9)


def test_weights_from_a_column(large, table, monkeypatch):
    def score(source):
        options = {"scoring": "f1_macro", "cv": 3, "ignore": "gappy", "sample_weight": "rising"}
        return SubsetScorer(source, "label", **options).score(MASKS[:, :4], per_fold=True)

    expected = score(table)
    monkeypatch.setattr(preparation, "fits", lambda backend, n_bytes: n_bytes < 100_000)
    assert_allclose(score(large), expected, rtol=1e-9)


def test_workers_score_on_their_own_back_end(backend, dask, table):
    frame = table.to_pandas()[::10]
    expected = scores_of(frame, "lda", "label", "neg_log_loss")
    lazy = pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=2)
    assert_allclose(scores_of(lazy, "lda", "label", "neg_log_loss"), expected, rtol=1e-9)


def test_a_search_reads_a_memory_map_within_the_budget(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=40_000)
    np.save(tmp_path / "X.npy", rng.normal(size=(40_000, 100)) + 0.1 * y[:, None])
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    selector = GeneticSelector(population_size=6, n_generations=1, cv=3, random_state=0)
    expected = selector.fit(X, y).population_scores_
    with fm.config_context(memory=X.nbytes // 4, threads=2):
        tracemalloc.start()
        selector.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        with pytest.raises(fm.MemoryBudgetError, match='"lda", which streams'):
            SubsetScorer(X, y, estimator="knn")
    assert peak < X.nbytes // 4
    assert_allclose(selector.population_scores_, expected, rtol=1e-9)
