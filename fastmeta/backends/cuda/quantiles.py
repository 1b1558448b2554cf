"""Histogram and sieve on the GPU. See ``protocol/quantiles.py``."""

import numpy as np

from fastmeta.backends.cuda.launch import Module, blocks_for, threads_for
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.cuda.tally import WORD, piece_length, room_for, threads_for_run, typical_run
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.quantiles import Catch, Sieve

_module = Module("quantiles")


def sorted_edges(ascending: Array, n_present: Array, bins: int) -> tuple[Array, Array]:
    edges, middle = xp.empty((len(ascending), bins - 1)), xp.empty((len(ascending), 2))
    arguments = ascending, *ascending.shape, n_present, bins, edges, middle
    _module.map("find_edges", len(ascending), *arguments)
    return edges, middle


def add_histogram(tile: Array, grid: Array, counts: Array) -> None:
    n_columns, n_rows = tile.shape
    n_buckets = counts.shape[1] - 1
    room = room_for(n_buckets + 1)
    length = piece_length(room)
    shape = (-(-n_rows // length), blocks_for(n_columns, 1)), threads_for_run(n_rows, room)
    arguments = tile, n_columns, n_rows, length, grid, n_buckets, room, counts
    _module.launch("count_buckets", *shape, *arguments, shared=room * WORD)


def build_lookup(grid: Array, cuts: Array, keep: Array, n_buckets: int) -> Array:
    lookup = xp.empty((len(cuts), n_buckets + 1), np.int32)
    _module.map("fill_lookup", lookup.size, grid, cuts, keep, *cuts.shape, n_buckets, lookup)
    return lookup


def add_sieved(
    tile: Array, starts: Array, sieve: Sieve, counts: Array, base: int, catch: Catch
) -> None:
    n_columns, n_rows = tile.shape
    n_classes, n_cells, n_buckets = len(starts) - 1, sieve.cuts.shape[1], sieve.lookup.shape[1] - 1
    run, room = typical_run(n_rows, n_classes), room_for(n_cells + 1)
    # Short runs would not repay copying the lookup, and its space would keep their blocks few.
    words = (room_for(room + n_buckets + 1) if run > n_buckets else 0) or room
    length = piece_length(words)
    _module.launch(
        "sieve",
        (n_classes + n_rows // length, blocks_for(n_columns, 1)),
        threads_for_run(run, words),
        *(tile, n_columns, n_rows, starts, n_classes, length),
        *(sieve.grid, sieve.lookup, n_buckets, sieve.cuts, sieve.keep, n_cells),
        *(room, words > room, counts, base),
        *(catch.values, catch.slots, len(catch.values), catch.size),
        shared=words * WORD,
    )


def group_caught(values: Array, slots: Array, ends: Array, n_classes: int) -> Array:
    grouped, cursors = xp.empty(len(values)), xp.asarray(ends)
    arguments = values, slots, len(values), n_classes, ends.shape[1], cursors, grouped
    _module.map("group_by_cell", len(values), *arguments)
    return grouped


def select_caught(grouped: Array, ends: Array, places: Array) -> Array:
    bounds = np.append(0, ends)
    cells = np.searchsorted(bounds, places.ravel(), side="right")
    tasks = np.column_stack([bounds[cells - 1], bounds[cells], places.ravel()])
    chosen, threads = xp.empty(places.shape), threads_for(int(np.diff(bounds).max()) // 8)
    arguments = grouped, xp.asarray(tasks), places.size, chosen
    _module.launch("select_in_cells", blocks_for(places.size, 1), threads, *arguments)
    return chosen


def add_caught(values: Array, slots: Array, edges: Array, cell_bins: Array, tables: Array) -> None:
    bins = edges, edges.shape[1], cell_bins, cell_bins.shape[1], *tables.shape[1:], tables
    _module.map("count_caught", len(values), values, slots, len(values), *bins)
