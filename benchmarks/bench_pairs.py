"""Measures over all pairs of rows.

pymfe cannot run at 80,000 x 80, as one matrix of its distances takes 26 GB, so its values are
checked on a smaller table.

The five measures of neighbourhood share one sweep, whose floor is a minimum and an addition for
each pair of rows and each column. At 80,000 x 80 that is 1,000 billion operations.
"""

import warnings
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastmeta as fm
from benchmarks.memory import extra_memory
from benchmarks.race import Peer
from benchmarks.tables import VARIANTS, gaussian, shape_of, variant

FIVE = ["n1", "n2", "n3", "t1", "lsc"]
MAX_BYTES, AIM_SECONDS = 2e9, 30


def five(X, y):
    return partial(fm.characterize, X, y, measures=FIVE)


def test_without_the_memory_wall(race, quick):
    X, y = gaussian(800 if quick else 80_000, 80)
    five(X[:200], y[:200])()  # To compile.
    sizes = []

    def measured():
        sizes.append(extra_memory(five(X, y)) or 0)

    race(f"n1, n2, n3, t1 and lsc, {shape_of(X)}", measured, memory=False, least_rounds=1)
    race.note(
        f"At {shape_of(X)} the call takes {max(sizes) / 1e6:,.0f} MB beyond the table "
        f"(bar: {MAX_BYTES / 1e9:g} GB; aim: {AIM_SECONDS} s)."
    )
    assert max(sizes) < MAX_BYTES


def test_beside_pymfe(race, quick):
    pymfe = pytest.importorskip("pymfe.mfe")
    X, y = gaussian(100 if quick else 4000, 80)

    def extract(kind):
        with warnings.catch_warnings(action="ignore"):
            return kind("complexity", FIVE).fit(X, y, precomp_groups=None).extract()[1]

    check = partial(assert_allclose, rtol=1e-6, atol=1e-6)
    peer = Peer("pymfe", partial(extract, pymfe.MFE), check, once=True)
    race(f"the same by MFE, {shape_of(X)}", partial(extract, fm.compat.MFE), peer)


@pytest.mark.parametrize("kind", [name for name in VARIANTS if name != "Arrow table"])
def test_harder_table(race, quick, kind):
    if quick and kind != "5% missing":
        pytest.skip("only in the full run")
    X, y = gaussian(300 if quick else 8000, 80)
    plain = Peer("the plain table", five(X, y), bar=1 / 3)
    race(f"the five measures, {shape_of(X)}, {kind}", five(variant(X, kind), y), plain)


def test_regression(race, quick):
    regression = pytest.importorskip("problexity.regression")
    X, _ = gaussian(60 if quick else 3000, 30)
    y = X[:, 0] + np.sin(X[:, 1]) + X[:, 2] * X[:, 3]

    def theirs():
        return {f"reg_{name}": getattr(regression, name)(X, y) for name in regression.__all__}

    def check(ours, peer):
        # Its default c3 is a heuristic, and the other two are random.
        for key in peer.keys() - {"reg_c3", "reg_l3", "reg_s4"}:
            assert_allclose(ours[key], peer[key], rtol=1e-6, err_msg=key)

    ours = partial(fm.characterize, X, y, measures="regression")
    race(f"the regression group, {shape_of(X)}", ours, Peer("problexity", theirs, check, once=True))


def test_dimension(race, quick):
    skdim = pytest.importorskip("skdim")
    X, _ = gaussian(200 if quick else 10_000, 30)

    def theirs():
        return [
            kind().fit(X).dimension_ for kind in (skdim.id.TwoNN, skdim.id.MLE, skdim.id.CorrInt)
        ]

    def check(ours, peer):
        assert_allclose(list(ours.values()), peer, rtol=1e-4)

    ours = partial(fm.characterize, X, measures="dimension")
    race(
        f"the dimension group, {shape_of(X)}",
        ours,
        Peer("scikit-dimension", theirs, check, once=True),
    )


def test_hardness(race, quick):
    X, y = gaussian(200 if quick else 10_000, 30)
    assert race(f"hardness, {shape_of(X)}", partial(fm.hardness, X, y)).num_rows == len(X)
