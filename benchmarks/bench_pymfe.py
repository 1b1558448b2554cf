"""In place of pymfe.

Both sides run `MFE(groups, random_state=0).fit(X, y).extract()`. Each value agrees to 1e-6, apart
from the measures that [Coming from pymfe](pymfe.md) lists with a reason. On NumPy 2.5 pymfe fails
on f1v, and so saves its time. Where it takes seconds it is timed once.
"""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastmeta as fm
from benchmarks.pymfe_reasons import REASONS
from benchmarks.race import Peer
from benchmarks.tables import VARIANTS, gaussian, shape_of, variant

QUICK_SHAPE = 60, 3
UNLIKE = "sd_ratio", "f1v", "n4", "l2", "l3"  # The other reasons are small on this table.


def extraction(kind, groups, X, y, **options):
    def run():
        with warnings.catch_warnings(action="ignore"):
            extractor = kind(groups, random_state=0).fit(X, y, **options)
            return dict(zip(*extractor.extract(), strict=True))

    return run


def same_values(ours, theirs):
    assert list(ours) == list(theirs)
    for key, value in ours.items():
        if (name := key.partition(".")[0]) not in UNLIKE:
            tolerance = 0.02 if name in REASONS else 1e-6
            assert_allclose(value, theirs[key], rtol=tolerance, atol=tolerance, err_msg=key)


@pytest.mark.parametrize(
    ("groups", "shape", "bar", "aim"),
    [
        ("all", (3000, 30), 10, 50),
        ("all", (300, 10), 10, 50),
        ("complexity", (3000, 30), 15, 60),
        ("default", (20_000, 50), 10, 50),
    ],
)
def test_groups(race, quick, groups, shape, bar, aim):
    if quick and shape == (300, 10):
        pytest.skip("a quick run has one size")
    theirs = pytest.importorskip("pymfe.mfe").MFE
    X, y = gaussian(*QUICK_SHAPE if quick else shape)
    modes = {"pymfe": "all"} if quick else {"pymfe": "all", "pymfe, no precomputation": None}
    peers = (
        Peer(
            name, extraction(theirs, groups, X, y, precomp_groups=mode), same_values, bar, aim, True
        )
        for name, mode in modes.items()
    )
    race(f"MFE({groups!r}), {shape_of(X)}", extraction(fm.compat.MFE, groups, X, y), *peers)


@pytest.mark.parametrize("name", [name for name in VARIANTS if name != "Arrow table"])
def test_harder_table(race, quick, name):
    if quick and name != "heavy tails and ties":
        pytest.skip("a quick run takes one harder table")
    X, y = gaussian(*QUICK_SHAPE if quick else (3000, 30))
    plain = Peer("the plain table", extraction(fm.compat.MFE, "all", X, y), bar=1 / 3)
    race(f"MFE('all'), {name}", extraction(fm.compat.MFE, "all", variant(X, name), y), plain)


def test_many_small_tables(race, quick):
    X, y = gaussian(3000 if quick else 1_500_000, 10)

    def windows():
        return fm.characterize_many(X, y=y, window=300)

    def loop():
        return [fm.characterize(X[k : k + 300], y[k : k + 300]) for k in range(0, len(X), 300)]

    def same(ours, profiles):
        for key in profiles[0]:
            assert_allclose(np.array(ours[key]), [profile[key] for profile in profiles], rtol=1e-9)

    peer = Peer("a loop over characterize", loop, same)
    race(f"characterize_many, {len(X) // 300:,} windows of 300 x 10", windows, peer, least_rounds=2)
