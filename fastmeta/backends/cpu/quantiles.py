"""Histogram and sieve. See ``protocol/quantiles.py``."""

from itertools import pairwise

import numpy as np

from fastmeta.backends.cpu.buckets import count_columns, count_rows, find_buckets
from fastmeta.backends.cpu.few_cuts import MAX_CUTS, add_compared
from fastmeta.backends.cpu.jit import kernel
from fastmeta.backends.cpu.pool import run_all
from fastmeta.backends.cpu.scratch import empty
from fastmeta.backends.cpu.sieve import add_looked_up
from fastmeta.backends.cpu.tiles import column_addresses, contiguous_rows
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.quantiles import Catch, Sieve
from fastmeta.backends.protocol.tiles import Strip

CACHED_VALUES = 20_000
NARROW_SIEVE = 32  # Of a few quantiles. In a wider one, columns with few cuts are too rare to seek.
SORT_TASK = 50_000  # Values that make sorting worth a trip to the pool.


def add_histogram(tile: Array, grid: Array, counts: Array) -> None:
    add_strip_histogram(tile.T, grid, counts)


def add_strip_histogram(strip: Strip, grid: Array, counts: Array) -> None:
    if columns := column_addresses(strip):
        count_columns(*columns[:2], grid, counts, np.empty(columns[2], np.uint32))
        return
    matrix = contiguous_rows(strip)
    n_rows, n_columns = matrix.shape
    space = empty((n_columns, n_rows // 4 + 1)).view(np.uint16).ravel()
    buckets = space[: n_columns * n_rows].reshape(n_columns, n_rows)
    tile = np.empty((n_columns, min(max(CACHED_VALUES // n_columns, 64), 2000) // 16 * 16 + 8))
    count_rows(matrix.ctypes.data, matrix.strides[0], matrix.itemsize, grid, counts, tile, buckets)


def build_lookup(grid: Array, cuts: Array, keep: Array, n_buckets: int) -> Array:
    lookup = np.empty((len(cuts), n_buckets + 1), np.int32)
    _build_lookup(grid, cuts, keep, lookup, np.empty(cuts.shape[1], np.uint32))
    return lookup


@kernel
def _build_lookup(grid: Array, cuts: Array, keep: Array, lookup: Array, buckets: Array) -> None:
    n_buckets = lookup.shape[1] - 1
    for column in range(cuts.shape[0]):
        find_buckets(cuts[column], grid[column], n_buckets, buckets)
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
        few = np.isinf(sieve.cuts[:, : MAX_CUTS + 1][:, -1])
    for first, last in pairwise([0, *(np.flatnonzero(np.diff(few)) + 1).tolist(), len(few)]):
        own = Sieve(*(array[first:last] for array in sieve))
        results = counts[first:last], base + first * counts[0].size, *catch
        if few[first]:
            add_compared(tile[first:last], starts, own.cuts, own.keep, *results)
        else:
            add_looked_up(tile[first:last], starts, *own, *results, scratch)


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
