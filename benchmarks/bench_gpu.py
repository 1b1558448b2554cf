"""The GPU.

The data is on the card already, unless a case says otherwise. Times include waiting for the result.
"""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastmeta as fm
from benchmarks import gpu_cases, plain_cupy
from benchmarks.gpu_cases import gaussian, same_measures, waited
from benchmarks.race import Peer
from benchmarks.tables import shape_of
from fastmeta.backends.cuda import device
from fastmeta.backends.cuda.library import xp

CASES = {
    **gpu_cases.AIMS,
    "background": partial(gpu_cases.treeshap, n_rows=200_000, n_background=100),
}


@pytest.fixture
def scaled(quick, monkeypatch):
    if gpu_cases.is_emulated() and not quick:
        pytest.skip("The emulator's times mean nothing. Try the cases out with --quick.")
    if not gpu_cases.is_emulated() and (obstacle := device.obstacle(0)):
        pytest.skip(obstacle)
    # A card is dear, and a pause would only let its clock drop.
    monkeypatch.setattr("benchmarks.race.SETTLE_SECONDS", 0)
    monkeypatch.setattr("benchmarks.race.SECONDS_PER_SIDE", 1)
    with gpu_cases.gpu_for(quick) as scaled:
        yield scaled


@pytest.fixture
def race(race):
    """A slow peer's first call would count, and on a fresh machine that one compiles."""

    def warmed(case, ours, *peers, **options):
        for peer in peers:
            peer.run()
        return race(case, ours, *peers, memory=False, **options)

    warmed.note = race.note
    return warmed


@pytest.mark.parametrize("name", CASES)
def test_main_job(race, scaled, name):
    case = CASES[name](scaled)
    race(case.title, case.run, *case.peers, least_rounds=3)
    if name == "characterize":
        race.note(f"{device.describe(0)}.")
    if case.aim:
        race.note(f"On an H100, the aim for {case.title.partition(',')[0]} is {case.aim:g} s.")


HARDER = {
    "float64": lambda X: X.astype(np.float64),
    "column-major": lambda X: xp.asfortranarray(X),
    "5% missing": lambda X: xp.where((X * 1e4).astype(np.int64) % 20 == 7, np.float32("nan"), X),
    "heavy tails and ties": lambda X: xp.rint(10 * X / (abs(X[::-1]) + np.float32(1e-6))),
}


@pytest.mark.parametrize("name", HARDER)
def test_harder_table(race, scaled, name):
    X, y = map(xp.asarray, gaussian(scaled(2_000_000), 100))
    harder = HARDER[name](X)
    bar = 1 / 6 if name == "5% missing" else 1 / 3
    plain = Peer("the plain table", lambda: fm.characterize(X, y), bar=bar)
    case = f"characterize, {shape_of(X)}, {name}"
    profile = race(case, lambda: fm.characterize(harder, y), plain)
    same_measures(profile, fm.characterize(harder.get(), y.get(), backend="cpu"))


def test_correlation(race, scaled):
    X = xp.asarray(gaussian(scaled(2_000_000), 100)[0])

    def check(ours, theirs):
        assert_allclose(ours.get(), theirs.get(), atol=1e-6)

    peer = Peer("cupy.corrcoef", lambda: waited(xp.corrcoef(X, rowvar=False)), check)
    race(f"correlation, {shape_of(X)}", lambda: fm.ops.correlation(X), peer)


def test_overlap(race, scaled):
    X, y = map(xp.asarray, gaussian(scaled(2_000_000), 100))

    def plain():
        return plain_cupy.overlap_volume([X[y == label] for label in range(5)])

    peer = Peer("plain CuPy", plain, assert_allclose)
    race(f"overlap_volume, {shape_of(X)}", lambda: fm.ops.overlap_volume(X, y), peer)


def test_box_count(race, scaled):
    X = xp.asarray(gaussian(scaled(10_000_000), 4)[0])

    def check(ours, theirs):
        assert_array_equal(ours.s2, theirs)

    peer = Peer("plain CuPy", lambda: plain_cupy.box_curve(X), check)
    race(f"box_count, {shape_of(X)}", lambda: fm.ops.box_count(X), peer)
