"""The sweep over pairs of rows, and the spanning tree that N1 reads."""

from importlib import import_module

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastmeta as fm
from fastmeta.engine.dataset import compute
from fastmeta.engine.scheduler import need, summary
from fastmeta.summaries.distances import Points, points
from fastmeta.summaries.neighbours import neighbours
from tests.measures.geometry_reference import gower
from tests.measures.geometry_reference import n1 as kruskal_n1
from tests.measures.tables import seeds


def clusters(seed, n_rows, digits, gaps):
    """Clusters larger than a list of neighbours make the tree sweep again."""
    random = np.random.default_rng(seed)
    centres = random.integers(5, size=(5, 3))
    X = (centres[random.integers(5, size=n_rows)] + random.normal(0, 0.2, (n_rows, 3))).round(
        digits
    )
    X[:, 2] = X[:, 2].round()
    X[1:][random.random((n_rows - 1, 3)) < gaps] = np.nan
    return X, random.integers(3, size=n_rows)


@given(seeds, st.sampled_from([5, 17, 150]), st.sampled_from([0, 1, 3]), st.sampled_from([0, 0.2]))
def test_n1_is_kruskals(seed, n_rows, digits, gaps):
    X, y = clusters(seed, n_rows, digits, gaps)
    found = fm.characterize(X, y, measures="n1", categorical=[2])["n1"]
    assert found == kruskal_n1(gower(X, [2]), y)


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_n1_ignores_units_and_the_coding_of_labels(backend, gaps):
    X, y = clusters(0, 120, 1, gaps)
    expected = kruskal_n1(gower(X), y)
    assert fm.characterize(X * 1e-9, np.array([*"cab"])[y], measures="n1")["n1"] == expected


@summary
def distance_sums(data):
    cloud = yield from need(points)
    return (yield from cloud.all_pairs.collect(lambda tile, _: tile.sum(axis=1))) / cloud.unit


def test_consumers_share_one_sweep_in_tiles(monkeypatch):
    X, y = clusters(0, 300, 9, 0)
    tiles, distances = [], Points.distances
    monkeypatch.setattr(
        Points, "distances", lambda p, q, o: tiles.append(len(q)) or distances(p, q, o)
    )

    def job(data):
        data.compute([distance_sums, neighbours])
        return data[distance_sums], data[neighbours]

    sums, nearest = compute(fm.prepare(X, y), job, name="test", backend="cpu")
    assert sum(tiles) == 300 > 4 * max(tiles)
    np.testing.assert_allclose(sums, gower(X).sum(axis=1))
    np.testing.assert_array_equal(nearest.rows[:, :3], gower(X).argsort(axis=1)[:, 1:4])


def test_the_dispatcher_and_the_progress_know_a_quadratic_measure(monkeypatch):
    module, works, steps = import_module("fastmeta.engine.dataset"), [], []
    dispatch = module.dispatch
    monkeypatch.setattr(
        module, "dispatch", lambda job, **how: works.append(how["work"]) or dispatch(job, **how)
    )
    X, y = clusters(0, 3000, 9, 0)
    fm.characterize(X, y)
    fm.characterize(X, y, measures=["core", "n1"], progress=lambda *step: steps.append(step))
    assert works[1] > 50 * works[0]
    assert steps == sorted(steps)
    assert steps[0][0] < steps[0][1] / 50
    assert steps[-1][0] == steps[-1][1]
