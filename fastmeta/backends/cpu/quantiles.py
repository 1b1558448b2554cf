"""Histogram and sieve. See ``protocol/quantiles.py``."""

import numpy as np

from fastmeta.backends.cpu.buckets import find_buckets
from fastmeta.backends.cpu.jit import kernel
from fastmeta.backends.cpu.pool import run_all
from fastmeta.backends.cpu.scan import scan
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.quantiles import Catch, Sieve
from fastmeta.backends.protocol.scan import AddHistogram, AddSieved

SORT_TASK = 50_000  # Values that make sorting worth a trip to the pool.


def add_histogram(tile: Array, grid: Array, counts: Array) -> None:
    order, starts = np.arange(tile.shape[1], dtype=np.int32), np.array([0, tile.shape[1]])
    scan(tile.T, order, starts, [AddHistogram(grid, counts)])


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
    order = np.arange(tile.shape[1], dtype=np.int32)
    scan(tile.T, order, starts, [AddSieved(sieve, counts, base, catch)])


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
