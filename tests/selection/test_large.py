"""Streamed files and Dask collections give the results of the table in memory."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastmeta.selection import RankSelector, information_gain, signal_noise_ratio, sum_squares_ratio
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
