"""The kernels against plain NumPy, at the edges of their pieces, blocks and grids."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastmeta.backends import dispatch
from fastmeta.backends.checks import compare, families
from fastmeta.backends.cuda import correlation, launch, projections, subsets, upload
from fastmeta.backends.protocol import moments as fields
from fastmeta.backends.protocol.boxes import BoxKernels
from fastmeta.backends.protocol.counting import CountingKernels
from fastmeta.backends.protocol.moments import MomentKernels
from fastmeta.backends.protocol.quantiles import Catch, QuantileKernels, Sieve
from fastmeta.backends.protocol.tiles import TileKernels

seeds = st.integers(0, 2**16)
class_sizes = st.lists(
    st.sampled_from([0, 1, 2, 31, 32, 33, 1023, 1024, 1025, 2048]), min_size=1, max_size=5
)
# More pieces than a warp has lanes; classes that start on, and just off, the edge of a long piece.
LONG_CLASSES = [2**15, 0, 2**15 + 1, 3, 40_000]


@pytest.fixture
def engine(backend):
    return dispatch(lambda chosen: chosen, name="test", backend=backend, work=0)


def runs_of(sizes):
    starts = np.cumsum([0, *sizes])
    return starts, [slice(*starts[k : k + 2]) for k in range(len(sizes))]


def moments_of(engine, tile, starts):
    xp = engine.xp
    state = xp.zeros((len(tile), len(starts) - 1, fields.N_FIELDS))
    state[..., fields.MINIMUM], state[..., fields.MAXIMUM] = np.inf, -np.inf
    arguments = xp.asarray(tile), xp.asarray(starts), xp.ones(len(tile)), state
    engine.kernels(MomentKernels).add_moments(*arguments)
    return engine.to_host(state)


@given(class_sizes, seeds)
@example(LONG_CLASSES, 0)
def test_moments(engine, sizes, seed):
    random, (starts, runs) = np.random.default_rng(seed), runs_of(sizes)
    tile = random.exponential(size=(2, starts[-1])) + 1000
    tile[1] += random.choice([0, np.nan, np.inf], starts[-1], p=[0.6, 0.3, 0.1])
    state = moments_of(engine, tile, starts)
    for column, label in np.ndindex(state.shape[:2]):
        run = tile[column, runs[label]]
        present = run[np.isfinite(run)]
        mean = present.sum() / max(len(present), 1)
        powers = [((present - mean) ** power).sum() for power in (2, 3, 4)]
        extremes = present.min(initial=np.inf), present.max(initial=-np.inf)
        expected = len(present), mean, *powers, *extremes, np.isinf(run).sum()
        assert_allclose(state[column, label], expected, rtol=1e-9, atol=1e-9)


def test_a_constant_has_exactly_no_spread(engine):
    state = moments_of(engine, np.full((1, 7777), 3.17), np.array([0, 7777]))
    assert state[0, 0].tolist() == [7777, 3.17, 0, 0, 0, 3.17, 3.17, 0]


def test_float32_denormals_are_not_flushed(engine):
    tiles, strip = engine.kernels(TileKernels), np.float32([[1e-45], [3e-42]])
    tile = tiles.load(strip, engine.xp.arange(2, dtype=np.int32))
    state = moments_of(engine, tile, np.array([0, 2]))
    assert state[0, 0, [fields.MINIMUM, fields.MAXIMUM]].tolist() == strip.ravel().tolist()


@given(st.sampled_from([1, 2, 9, 40]), st.sampled_from([1, 3, 4, 17, 130]), seeds)
def test_overlaps(engine, n_classes, n_columns, seed):
    random = np.random.default_rng(seed)
    low = random.random((n_classes, n_columns))
    high = low + 0.9 + random.random(low.shape)
    absent = random.random(low.shape) < 0.1
    low[absent], high[absent] = np.inf, -np.inf
    expected = np.zeros(n_classes)
    for pair in map(list, combinations(range(n_classes), 2)):
        lows, highs = (extreme[pair][:, ~absent[pair].any(0)] for extreme in (low, high))
        shared = np.maximum(highs.min(0) - lows.max(0), 0)
        expected[pair[0]] += np.prod(shared / (highs.max(0) - lows.min(0)))
    extremes = map(engine.xp.asarray, (low, high))
    volumes = engine.kernels(MomentKernels).overlap_by_class(*extremes, 0, n_classes)
    assert_allclose(engine.to_host(volumes), expected, rtol=1e-12)


@given(st.sampled_from([1, 2, 126, 127, 128, 129, 32_767, 32_768]), st.integers(0, 70), seeds)
def test_grouping_is_stable(engine, n_classes, n_rows, seed):
    choices = np.int32([-1, 0, n_classes // 2, n_classes - 1])
    labels = np.random.default_rng(seed).choice(choices, n_rows)
    order, starts = engine.kernels(TileKernels).group_by_class(engine.xp.asarray(labels), n_classes)
    expected = sorted(np.flatnonzero(labels >= 0), key=labels.__getitem__)
    assert engine.to_host(order).tolist() == expected
    assert_array_equal(engine.to_host(starts), labels[expected].searchsorted(range(n_classes + 1)))


@given(*2 * [st.sampled_from([1, 8, 9, 63, 64, 65, 129])], st.sampled_from("CF"), seeds)
def test_loading(engine, n_rows, n_columns, layout, seed):
    random = np.random.default_rng(seed)
    strip = random.random((n_rows, n_columns)).copy(layout)
    order = random.permutation(n_rows)[seed % 2 :].astype(np.int32)
    tile = engine.kernels(TileKernels).load(strip, engine.xp.asarray(order))
    assert_array_equal(engine.to_host(tile), strip[order].T)


@given(class_sizes, st.sampled_from([1, 5, 5000]), seeds)
@example(LONG_CLASSES, 5, 0)
def test_contingency_tables(engine, sizes, n_codes, seed):
    starts, runs = runs_of(sizes)
    codes = (np.random.default_rng(seed).random((1, starts[-1])) ** 9 * n_codes).astype(np.int32)
    counts = engine.xp.zeros((n_codes, len(sizes)), np.int64)
    arguments = map(engine.xp.asarray, (codes, starts, [0, n_codes]))
    engine.kernels(CountingKernels).add_codes(*arguments, counts)
    expected = [np.bincount(codes[0, run], minlength=n_codes) for run in runs]
    assert_array_equal(engine.to_host(counts).T, expected)


@given(class_sizes, st.sampled_from([1, 16, 20_000]), seeds)
@example(LONG_CLASSES, 16, 0)
def test_histogram_and_sieve(engine, sizes, n_buckets, seed):
    xp, kernels = engine.xp, engine.kernels(QuantileKernels)
    random, (starts, runs) = np.random.default_rng(seed), runs_of(sizes)
    values = random.standard_cauchy(starts[-1]).round(1)
    cuts, keep = (
        np.append(np.sort(random.normal(size=20).round(1)), np.inf),
        random.random(21) < 0.3,
    )
    tile, grid = xp.asarray(values[None]), xp.asarray([[0.0, 1, -(2**21), n_buckets * 2**10]])

    histogram = xp.zeros((1, n_buckets + 1), np.uint32)
    kernels.add_histogram(tile, grid, histogram)
    steps = ((abs(values) + 1).view(np.int64) >> 32) - (0x3FF << 20)
    buckets = (np.where(values < 0, -steps, steps) + 2**21) * n_buckets >> 22
    expected = np.bincount(buckets.clip(0, n_buckets - 1), minlength=n_buckets + 1)
    assert_array_equal(engine.to_host(histogram)[0], expected)

    by_column = xp.asarray(cuts[None]), xp.asarray(keep[None])
    sieve = Sieve(grid, kernels.build_lookup(grid, *by_column, n_buckets), *by_column)
    counts = xp.zeros((1, len(sizes), 22), np.int64)
    catch = Catch(xp.empty(len(values)), xp.empty(len(values), np.int64), xp.zeros(1, np.int64))
    kernels.add_sieved(tile, xp.asarray(starts), sieve, counts, 2**40, catch)
    cells = cuts.searchsorted(values)
    expected = [np.bincount(cells[run], minlength=22) for run in runs]
    assert_array_equal(engine.to_host(counts)[0], expected)
    slots = 2**40 + 22 * np.repeat(range(len(sizes)), sizes) + cells
    caught = (part[: int(catch.size[0])].tolist() for part in (catch.values, catch.slots))
    wanted = values[keep[cells]], slots[keep[cells]]
    assert sorted(zip(*caught, strict=True)) == sorted(zip(*wanted, strict=True))


@given(
    st.lists(st.tuples(st.integers(0, 2**64 - 1), st.sampled_from([1, 2, 3, 64, 5000])), max_size=6)
)
def test_squared_runs(engine, repeats):
    keys, shifts = sorted(key for key, times in repeats for _ in range(times)), [63, 40, 3, 0]
    arguments = engine.xp.asarray(np.array(keys, np.uint64)), engine.xp.asarray(shifts)
    assert engine.kernels(BoxKernels).squared_runs(*arguments).tolist() == [
        sum(count**2 for count in Counter(key >> shift for key in keys).values())
        for shift in shifts
    ]


@pytest.mark.parametrize("family", families())
def test_work_larger_than_a_grid_or_a_band_is_looped_over(gpu, monkeypatch, family):
    monkeypatch.setattr(launch, "MAX_BLOCKS", 2)
    monkeypatch.setattr(correlation, "_PRODUCT_VALUES", 1000)
    monkeypatch.setattr(projections, "_LONG_LINE", 1)
    monkeypatch.setattr(subsets, "_WORK_VALUES", 1)
    monkeypatch.setattr(subsets, "shared_limit", lambda: 0)
    monkeypatch.setattr(upload, "_BAND_BYTES", 9000)
    monkeypatch.setattr(upload, "_TASK_BYTES", 2000)
    assert [outcome for outcome in compare(family) if outcome.problem] == []
