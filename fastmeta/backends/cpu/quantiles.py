"""Histogram and sieve. See ``protocol/quantiles.py``."""

import numpy as np

from fastmeta.backends.cpu.buckets import find_buckets
from fastmeta.backends.cpu.jit import kernel
from fastmeta.backends.cpu.pool import ordered_map, run_all
from fastmeta.backends.cpu.scan import scan
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.quantiles import Catch, Sieve
from fastmeta.backends.protocol.scan import AddHistogram, AddSieved

TASK_VALUES = 50_000  # Caught values that are worth a trip to the pool.


@kernel
def sorted_edges(ascending: Array, n_present: Array, bins: int) -> tuple[Array, Array]:
    edges, middle = np.empty((len(ascending), bins - 1)), np.empty((len(ascending), 2))
    for column in range(len(ascending)):
        line, own, n = ascending[column], edges[column], n_present[column, 0]
        last, row = max(n - 1, 0), 0
        middle[column, 0], middle[column, 1] = line[last // 2], line[n // 2]
        for k in range(bins):
            value = line[min(row, last)] if n else np.inf
            if k < bins - 1:
                own[k] = value
            while row < n and line[row] == value:
                row += 1
        for k in range(bins - 1 if row < n else 0):
            end, following = line[(k + 1) * last // bins], line[(k + 2) * last // bins]
            own[k] = np.nextafter(end, -np.inf) if end == following else end
    return edges, middle


def add_histogram(tile: Array, grid: Array, counts: Array) -> None:
    order, starts = np.arange(tile.shape[1], dtype=np.int32), np.array([0, tile.shape[1]])
    scan(tile.T, order, starts, [AddHistogram(grid, counts)])


def build_lookup(grid: Array, cuts: Array, keep: Array, n_buckets: int) -> Array:
    lookup = np.empty((len(cuts), n_buckets + 1), np.int32)
    _build_lookup(grid, cuts, keep, lookup, np.empty(cuts.shape[1], np.uint32))
    return lookup


@kernel
def _build_lookup(grid: Array, cuts: Array, keep: Array, lookup: Array, buckets: Array) -> None:
    n_buckets, words = lookup.shape[1] - 1, np.empty(cuts.shape[1], np.int32)
    for column in range(cuts.shape[0]):
        find_buckets(cuts[column], grid[column], n_buckets, buckets, words)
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


def group_caught(values: Array, slots: Array, ends: Array, n_classes: int) -> Array:
    """Sorts each column whole, which NumPy does sooner than a kernel could select in each cell."""
    n_columns, stride = len(ends), n_classes * (ends.shape[1] + 1)
    tasks = list(enumerate(_tasks(len(values), n_columns)))
    counts, grouped = np.zeros((len(tasks), n_columns), np.int64), np.empty_like(values)
    run_all(lambda task: _count_by_column(slots[task[1]], stride, counts[task[0]]), tasks)
    cursors = np.ascontiguousarray(np.cumsum(counts.T).reshape(n_columns, -1).T) - counts
    run_all(lambda t: _group(values[t[1]], slots[t[1]], stride, cursors[t[0]], grouped), tasks)
    bounds, step = [0, *ends[:, -1].tolist()], -(-n_columns // len(tasks))

    def sort_columns(first: int) -> None:
        for column in range(first, min(first + step, n_columns)):
            grouped[bounds[column] : bounds[column + 1]].sort()

    run_all(sort_columns, range(0, n_columns, step))
    return grouped


def select_caught(grouped: Array, ends: Array, places: Array) -> Array:
    return grouped[places]


def _tasks(n_values: int, state_size: int) -> list[slice]:
    step = max(TASK_VALUES, 4 * state_size)
    return [slice(first, first + step) for first in range(0, max(n_values, 1), step)]


@kernel
def _count_by_column(slots: Array, stride: int, counts: Array) -> None:
    first = 0
    while first < slots.size:  # Columns come in runs: divide seldom.
        column, stop = slots[first] // stride, first + 1
        while stop < slots.size and 0 <= slots[stop] - column * stride < stride:
            stop += 1
        counts[column] += stop - first
        first = stop


@kernel
def _group(values: Array, slots: Array, stride: int, cursors: Array, grouped: Array) -> None:
    column = 0
    for k in range(values.size):
        if not 0 <= slots[k] - column * stride < stride:
            column = slots[k] // stride
        grouped[np.uint64(cursors[column])] = values[k]
        cursors[column] += 1


def add_caught(values: Array, slots: Array, edges: Array, cell_bins: Array, tables: Array) -> None:
    def count(task: slice) -> Array:
        own = np.zeros_like(tables) if task.start else tables
        _add_caught(values[task], slots[task], edges, cell_bins, own)
        return own

    for own in ordered_map(count, _tasks(len(values), tables.size), tables.nbytes):
        if own is not tables:
            tables += own


@kernel
def _add_caught(values: Array, slots: Array, edges: Array, cell_bins: Array, tables: Array) -> None:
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
