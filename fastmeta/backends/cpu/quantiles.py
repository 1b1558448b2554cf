"""Histogram and sieve. See ``protocol/quantiles.py``."""

from itertools import pairwise
from typing import Any

import numpy as np

from fastmeta.backends.cpu.few_cuts import MOST_CUTS, add_compared
from fastmeta.backends.cpu.intrinsics import bits_of, prefetch
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.pool import run_all
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.quantiles import Catch, Sieve

INFINITY_WORD = 0x7FF00000
NARROW_SIEVE = 32  # Of a few quantiles. In a wider one, columns with few cuts are too rare to seek.
SORT_TASK = 50_000  # Values that make sorting worth a trip to the pool.


@inlined
def _find_buckets(values: Array, grid: Array, n_buckets: int, buckets: Array) -> None:
    """Two loops, so that the second runs on twice as many lanes."""
    center, softness = grid[0], grid[1]
    words = buckets.view(np.int32)
    for row in range(values.size):
        distance = values[row] - center
        nan_if_missing = values[row] * 0.0
        words[row] = bits_of(np.copysign(abs(distance) + softness + nan_if_missing, distance)) >> 32
    low, gain = np.int32(grid[2]), np.uint64(np.uint32(grid[3]))
    origin, last = np.int32(bits_of(softness) >> 32), np.uint32(n_buckets - 1)
    for row in range(values.size):
        magnitude = np.int32(words[row] & 0x7FFFFFFF)
        step = np.int32(origin - magnitude) if words[row] < 0 else np.int32(magnitude - origin)
        above = np.uint32(step - low) if step > low else np.uint32(0)
        bucket = np.uint32((np.uint64(above) * gain) >> np.uint64(32))
        bucket = bucket if bucket < last else last
        words[row] = bucket if magnitude <= INFINITY_WORD else np.uint32(n_buckets)


@inlined
def _eight(array: Array, first: int) -> tuple[Any, ...]:
    """Loads that come before their stores need not wait for them: counting runs twice as fast."""
    a = array[np.uint64(first) :]
    return a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]


@inlined
def _fetch(table: Array, n_visits: int) -> None:
    """Reading a table in order costs far less than missing each of its lines at random."""
    if n_visits > table.size // 4:
        for offset in range(0, table.size * table.itemsize, 64):
            prefetch(np.int64(table.ctypes.data) + offset)


def add_histogram(tile: Array, grid: Array, counts: Array) -> None:
    _add_histogram(tile, grid, counts, np.empty(tile.shape[1], np.uint32))


@kernel
def _add_histogram(tile: Array, grid: Array, counts: Array, buckets: Array) -> None:
    for column in range(tile.shape[0]):
        _find_buckets(tile[column], grid[column], counts.shape[1] - 1, buckets)
        histogram = counts[column]
        _fetch(histogram, buckets.size)
        whole = buckets.size - buckets.size % 8
        for first in range(0, whole, 8):
            for bucket in _eight(buckets, first):
                histogram[bucket] += 1
        for row in range(whole, buckets.size):
            histogram[buckets[row]] += 1


def build_lookup(grid: Array, cuts: Array, keep: Array, n_buckets: int) -> Array:
    lookup = np.empty((len(cuts), n_buckets + 1), np.int32)
    _build_lookup(grid, cuts, keep, lookup, np.empty(cuts.shape[1], np.uint32))
    return lookup


@kernel
def _build_lookup(grid: Array, cuts: Array, keep: Array, lookup: Array, buckets: Array) -> None:
    n_buckets = lookup.shape[1] - 1
    for column in range(cuts.shape[0]):
        _find_buckets(cuts[column], grid[column], n_buckets, buckets)
        first = 0
        for bucket in range(n_buckets):
            while buckets[first] < bucket:  # The last cut is infinite, and stops this.
                first += 1
            closer = buckets[first] == bucket or keep[column, first]
            lookup[column, bucket] = ~first if closer else first
        lookup[column, n_buckets] = cuts.shape[1]


def add_sieved(
    tile: Array, starts: Array, sieve: Sieve, counts: Array, base: int, catch: Catch
) -> None:
    scratch, few = np.empty((2, tile.shape[1]), np.uint32), np.zeros(len(tile), bool)
    if sieve.cuts.shape[1] <= NARROW_SIEVE:
        few = np.isinf(sieve.cuts[:, : MOST_CUTS + 1][:, -1])
    for first, last in pairwise([0, *(np.flatnonzero(np.diff(few)) + 1).tolist(), len(few)]):
        own = Sieve(*(array[first:last] for array in sieve))
        results = counts[first:last], base + first * counts[0].size, *catch
        if few[first]:
            add_compared(tile[first:last], starts, own.cuts, own.keep, *results)
        else:
            _add_sieved(tile[first:last], starts, *own, *results, scratch)


@inlined
def _count_one(entry: int, row: int, counts: Array, doubtful: Array, n_doubtful: int) -> int:
    sign = entry >> 31
    counts[np.uint64(entry ^ sign)] += 1
    doubtful[np.uint64(n_doubtful)] = row
    return n_doubtful - sign


@inlined
def _count_first_cells(buckets: Array, lookup: Array, counts: Array, doubtful: Array) -> int:
    """Count each row in its bucket's first cell, and list those in doubt, without a branch."""
    n_doubtful, whole = 0, buckets.size - buckets.size % 8
    for first in range(0, whole, 8):
        a, b, c, d, e, f, g, h = _eight(buckets, first)
        entries = (
            lookup[a],
            lookup[b],
            lookup[c],
            lookup[d],
            lookup[e],
            lookup[f],
            lookup[g],
            lookup[h],
        )
        for k, entry in enumerate(entries):
            n_doubtful = _count_one(entry, first + k, counts, doubtful, n_doubtful)
    for row in range(whole, buckets.size):
        n_doubtful = _count_one(lookup[buckets[row]], row, counts, doubtful, n_doubtful)
    return n_doubtful


@inlined
def _find_cell(value: float, bucket: int, lookup: Array, cuts: Array) -> int:
    cell: int = ~lookup[np.uint64(bucket)]
    beyond = lookup[np.uint64(bucket + 1)]
    width = (beyond ^ (beyond >> 31)) - cell
    while width > 4:
        half = width // 2
        cell += half * (cuts[np.uint64(cell + half - 1)] < value)
        width -= half
    while cuts[np.uint64(cell)] < value:
        cell += 1
    return cell


@kernel
def _add_sieved(
    tile: Array,
    starts: Array,
    grid: Array,
    lookup: Array,
    cuts: Array,
    keep: Array,
    counts: Array,
    base: int,
    caught: Array,
    slots: Array,
    size: Array,
    scratch: Array,
) -> None:
    n_columns, n_classes, n_slots = counts.shape
    buckets, doubtful, filled = scratch[0], scratch[1], size[0]
    for column in range(n_columns):
        own_lookup, own_cuts, own_keep = lookup[column], cuts[column], keep[column]
        _find_buckets(tile[column], grid[column], lookup.shape[1] - 1, buckets)
        _fetch(own_lookup, buckets.size), _fetch(counts[column], buckets.size)
        _fetch(own_cuts, buckets.size)
        for label in range(n_classes):
            run = tile[column, starts[label] : starts[label + 1]]
            run_buckets = buckets[starts[label] : starts[label + 1]]
            by_cell = counts[column, label]
            first_slot = base + (column * n_classes + label) * n_slots
            for k in range(_count_first_cells(run_buckets, own_lookup, by_cell, doubtful)):
                value, bucket = run[doubtful[k]], run_buckets[doubtful[k]]
                cell = _find_cell(value, bucket, own_lookup, own_cuts)
                by_cell[np.uint64(~own_lookup[bucket])] -= 1
                by_cell[np.uint64(cell)] += 1
                if filled < caught.size:
                    caught[np.uint64(filled)], slots[np.uint64(filled)] = value, first_slot + cell
                filled += own_keep[np.uint64(cell)]
    size[0] = filled


def sort_by_column(values: Array, slots: Array, stride: int, bounds: Array) -> Array:
    grouped = np.empty_like(values)
    _group(values, slots, stride, bounds[:-1].copy(), grouped)
    ends = bounds.tolist()
    n_columns = len(ends) - 1
    step = max(1, n_columns * SORT_TASK // max(len(values), 1))

    def sort_columns(first: int) -> None:
        for column in range(first, min(first + step, n_columns)):
            grouped[ends[column] : ends[column + 1]].sort()

    run_all(sort_columns, range(0, n_columns, step))
    return grouped


@kernel
def _group(values: Array, slots: Array, stride: int, cursors: Array, grouped: Array) -> None:
    column = 0
    for k in range(values.size):
        if not 0 <= slots[k] - column * stride < stride:  # Columns come in runs: divide seldom.
            column = slots[k] // stride
        grouped[np.uint64(cursors[column])] = values[k]
        cursors[column] += 1


@kernel
def add_caught(values: Array, slots: Array, edges: Array, cell_bins: Array, tables: Array) -> None:
    n_classes, n_slots, n_edges = tables.shape[1], cell_bins.shape[1], edges.shape[1]
    column = label = first_slot = np.uint64(0)
    for k in range(values.size):
        if not 0 <= slots[k] - np.int64(first_slot) < n_slots:
            run = slots[k] // n_slots
            column, label = np.uint64(run // n_classes), np.uint64(run % n_classes)
            first_slot = np.uint64(run * n_slots)
        found = cell_bins[column, np.uint64(slots[k]) - first_slot]
        # The first step is a coin toss, so it is taken without a branch.
        if found < n_edges:
            found += edges[column, np.uint64(found)] < values[k]
        while found < n_edges and edges[column, np.uint64(found)] < values[k]:
            found += 1
        tables[column, label, np.uint64(found)] += 1
