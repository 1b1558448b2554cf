"""The measures.

pymfe runs its matching measures at its fastest settings; fastmeta computes all 21, the fractal
dimension included, which pymfe lacks.

The floors are timed in the same run. On the tall table `characterize` may take 400 MB of extra
memory.
"""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastmeta as fm
from benchmarks.race import Peer
from benchmarks.tables import VARIANTS, gaussian, shape_of, tall, variant
from fastmeta.backends.cpu.boxes import sort_keys
from fastmeta.backends.cpu.pool import run_all

PYMFE_MEASURES = (
    *("nr_attr", "nr_cat", "nr_num", "nr_inst", "nr_class", "inst_to_attr", "freq_class"),
    *("skewness", "kurtosis", "cor", "mean", "median", "sd"),
    *("class_ent", "attr_ent", "joint_ent", "mut_inf", "ns_ratio", "eq_num_attr", "f1", "f2"),
)


def pymfe_peer(X, y, bar, aim):
    MFE = pytest.importorskip("pymfe.mfe").MFE

    def run():
        with warnings.catch_warnings(action="ignore"):
            extractor = MFE(groups="all", features=PYMFE_MEASURES, summary="mean")
            groups = ["general", "info-theory"]
            extractor.fit(X, y, cat_cols=None, transform_cat=None, precomp_groups=groups)
            return dict(zip(*extractor.extract(), strict=True))

    def check(ours, theirs):
        assert np.isfinite(list(theirs.values())).all(), theirs  # It hides its errors as NaN.
        assert_allclose(ours["class_entropy"], theirs["class_ent"], rtol=1e-9)
        assert_allclose(ours["mean_kurtosis"] - 3, theirs["kurtosis.mean"], atol=1e-9)
        assert_allclose(ours["dispersion"], theirs["inst_to_attr"])
        for name, theirs_name in ("median", "median.mean"), ("std", "sd.mean"):
            assert_allclose(np.mean(ours.attributes[name]), theirs[theirs_name], rtol=1e-9)
        # Its bins interpolate their edges, and may be one fewer.
        assert_allclose(ours["mean_attribute_entropy"], theirs["attr_ent.mean"], rtol=0.02)

    return Peer("pymfe", run, check, bar, aim)


def reading(X, times):
    def run():
        return [run_all(np.max, np.array_split(X, 16)) for _ in range(times)]

    return Peer(f"floor: {times} reading{'s' * (times > 1)} of the table", run)


def test_characterize_tall(race, quick):
    X, y = tall(quick)

    def same_medians(ours, ascending):
        middle = ascending[len(X) // 2 - 1 : len(X) // 2 + 1].mean(axis=0)
        assert_allclose(ours.attributes["median"], middle, rtol=1e-12)

    sorting = Peer("NumPy, sorting the columns", lambda: np.sort(X, axis=0), same_medians, 1.5, 6)
    peer = pymfe_peer(X, y, 40, 150)
    race(
        f"characterize, {shape_of(X)}", lambda: fm.characterize(X, y), peer, sorting, reading(X, 3)
    )


def test_correlation_tall(race, quick):
    X, _ = tall(quick)
    peer = Peer("np.corrcoef", lambda: np.corrcoef(X, rowvar=False), same_matrix, 1.4)
    product = Peer("floor: the BLAS product alone", lambda: X.T @ X, aim=1)
    race(f"correlation, {shape_of(X)}", lambda: fm.ops.correlation(X), peer, product)


def same_matrix(ours, theirs):
    assert_allclose(ours, theirs, atol=1e-12)


def test_overlap(race, quick):
    X, y = tall(quick)

    def by_numpy():
        groups = (X[y == label] for label in np.unique(y))
        boxes = [(group.min(axis=0), group.max(axis=0)) for group in groups]
        return sum(
            np.prod(
                (np.minimum(b, d) - np.maximum(a, c)).clip(0)
                / (np.maximum(b, d) - np.minimum(a, c))
            )
            for k, (a, b) in enumerate(boxes)
            for c, d in boxes[:k]
        )

    peer = Peer("NumPy, extremes of each class", by_numpy, assert_allclose, 10, 40)
    race(f"overlap_volume, {shape_of(X)}", lambda: fm.ops.overlap_volume(X, y), peer, reading(X, 1))


CALLS = {
    "characterize": fm.characterize,
    "correlation": lambda X, y: fm.ops.correlation(X),
    "overlap_volume": fm.ops.overlap_volume,
    "box_count": lambda X, y: fm.ops.box_count(X),
}


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("call", CALLS)
def test_harder_table(race, quick, call, name):
    if quick and name != "heavy tails and ties":
        pytest.skip("a quick run takes one harder table")
    X, y = gaussian(100_000 if quick else 1_000_000, 3 if call == "box_count" else 50)
    harder, run = variant(X, name), CALLS[call]
    pairwise = name == "5% missing" and call in ("characterize", "correlation")
    plain = Peer("the plain table", lambda: run(X, y), bar=1 / (6 if pairwise else 3))
    race(f"{call}, {name}", lambda: run(harder, y), plain)


def test_box_count(race, quick):
    X, _ = gaussian(100_000 if quick else 1_000_000, 3)

    def by_numpy():
        unit = (X - X.min(axis=0)) / np.ptp(X, axis=0) * (1 - 2.0**-20)
        s2 = [len(X) ** 2]
        while s2[-1] > len(X):
            keys = (unit * 2.0 ** len(s2)).astype(np.int64) @ np.array([1, 2**21, 2**42])
            s2.append(int((np.unique(keys, return_counts=True)[1] ** 2).sum()))
        return s2

    peer = Peer(
        "NumPy, np.unique at each level", by_numpy, lambda a, b: assert_array_equal(a.s2, b), 4, 15
    )
    keys = np.random.default_rng(0).integers(2**63, size=len(X), dtype=np.uint64)
    floor = Peer("floor: sorting a key for each row", lambda: sort_keys(keys.copy()))
    race(f"box_count, {shape_of(X)}", lambda: fm.ops.box_count(X), peer, floor)


def test_characterize_small(race):
    X, y = gaussian(300, 10)
    race("characterize, 300 x 10", lambda: fm.characterize(X, y), pymfe_peer(X, y, 50, 200))


def test_correlation_square(race, quick):
    X, _ = gaussian(*[1500 if quick else 5000] * 2)
    peer = Peer("np.corrcoef", lambda: np.corrcoef(X, rowvar=False), same_matrix, 0.95)
    product = Peer("floor: the BLAS product alone", lambda: X.T @ X, aim=1)
    race(f"correlation, {shape_of(X)}", lambda: fm.ops.correlation(X), peer, product)


@pytest.mark.parametrize(("rows", "columns"), [(10, 1), (1, 10)])
def test_growth(race, quick, rows, columns):
    X, y = tall(quick)
    large, labels = gaussian(len(X) * rows, X.shape[1] * columns)
    base = Peer(f"fastmeta on {shape_of(X)}", lambda: fm.characterize(X, y), bar=1 / 12)
    race(f"characterize, {shape_of(large)}", lambda: fm.characterize(large, labels), base)
    gaussian.cache_clear()
