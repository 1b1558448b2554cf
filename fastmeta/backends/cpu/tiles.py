"""Loading a strip into a tile. See ``protocol/tiles.py``."""

import numpy as np
from numba import carray

from fastmeta.backends.cpu.intrinsics import pointer_at, prefetch, transpose_quad
from fastmeta.backends.cpu.jit import inlined, kernel, read_only
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.tiles import ColumnSet, Strip

CACHE_LINE = 64
BAND_BYTES = 48_000


def group_by_class(labels: Array, n_classes: int) -> tuple[Array, Array]:
    order, starts = np.empty(len(labels), np.int32), np.zeros(n_classes + 2, np.int64)
    _counting_sort(read_only(labels), order, starts)
    return order[: starts[-1]], starts[:-1]


@kernel
def _counting_sort(labels: Array, order: Array, starts: Array) -> None:
    # Counts sit two places up, so that filling moves each cursor to the next class's start.
    for label in labels:
        if label >= 0:
            starts[label + 2] += 1
    for slot in range(2, starts.size):
        starts[slot] += starts[slot - 1]
    for row in range(labels.size):
        if labels[row] >= 0:
            cursor = np.uint32(labels[row] + 1)
            order[np.uint64(starts[cursor])] = row
            starts[cursor] += 1


def _empty_tile(n_columns: int, n_rows: int) -> Array:
    """Starts on a cache line, so that vector stores do not straddle two."""
    size = n_columns * n_rows
    space = np.empty(size + CACHE_LINE // 8)
    skip = -space.ctypes.data % CACHE_LINE // 8
    return space[skip : skip + size].reshape(n_columns, n_rows)


def load(strip: Strip, order: Array) -> Array:
    rows = order.view(np.uint32)  # An unsigned index needs no test for wrapping around.
    if isinstance(strip, ColumnSet):
        tile = _empty_tile(len(strip.arrays), len(order))
        addresses = strip.addresses + strip.start * strip.itemsizes
        _load_columns(addresses, strip.itemsizes, strip.stop - strip.start, rows, tile)
        return tile
    n_rows, n_columns = strip.shape
    tile = _empty_tile(n_columns, len(order))
    row_step, column_step = strip.strides
    address, size = strip.ctypes.data, strip.itemsize
    if row_step == size:
        addresses = address + column_step * np.arange(n_columns)
        _load_columns(addresses, np.full(n_columns, size), n_rows, rows, tile)
    elif column_step == size:
        runs = np.concatenate([[0], np.flatnonzero(order[1:] < order[:-1]) + 1, [len(order)]])
        _load_rows(address, row_step, size, rows, n_rows, runs, tile)
    else:
        return load(np.ascontiguousarray(strip), order)
    return tile


@inlined
def _gather(column: Array, rows: Array, out: Array, ahead: int) -> None:
    """Also fetches the column at ``ahead``: the hardware cannot foresee a gather's reads."""
    whole = rows.size - rows.size % 8
    for first in range(0, whole, 8):
        prefetch(ahead + first * column.itemsize)
        for place in range(8):
            out[np.uint64(first + place)] = column[rows[np.uint64(first + place)]]
    for place in range(whole, rows.size):
        out[place] = column[rows[place]]


@kernel
def _load_columns(addresses: Array, sizes: Array, n_rows: int, rows: Array, tile: Array) -> None:
    for column in range(addresses.size):
        first, ahead = pointer_at(addresses[column]), addresses[(column + 1) % addresses.size]
        if sizes[column] == 8:
            _gather(carray(first, n_rows, np.float64), rows, tile[column], ahead)
        else:
            _gather(carray(first, n_rows, np.float32), rows, tile[column], ahead)


@kernel
def _load_rows(
    address: int, row_step: int, size: int, rows: Array, n_rows: int, runs: Array, tile: Array
) -> None:
    """Visits the classes a band of source rows at a time, so that memory is read in order.

    ``runs`` bounds the ascending stretches of ``rows``.
    """
    band = max(BAND_BYTES // (size * max(tile.shape[0], 1)), 16 * runs.size)
    cursors, in_quads = runs[:-1].copy(), tile.shape[0] >= 4
    for band_end in range(band, n_rows + band if in_quads else 0, band):
        ahead = address + band_end * row_step
        for run in range(cursors.size):
            first = cursors[run]
            while first + 4 <= runs[run + 1] and rows[first + 3] < band_end:
                if size == 8:
                    _transpose_quads(address, row_step, np.float64, rows, first, tile, ahead)
                else:
                    _transpose_quads(address, row_step, np.float32, rows, first, tile, ahead)
                first, ahead = first + 4, ahead + 4 * row_step
            cursors[run] = first
    for run in range(cursors.size):
        for place in range(cursors[run], runs[run + 1]):
            row = pointer_at(address + row_step * np.int64(rows[place]))
            for column in range(tile.shape[0]):
                if size == 8:
                    tile[column, place] = carray(row, tile.shape[0], np.float64)[column]
                else:
                    tile[column, place] = carray(row, tile.shape[0], np.float32)[column]


@inlined
def _transpose_quads(
    address: int, row_step: int, dtype: type, rows: Array, first: int, tile: Array, ahead: int
) -> None:
    """Copy four rows into the tile, and start fetching the four at ``ahead``."""
    n_columns, step = tile.shape[0], tile.strides[0]
    out = np.int64(tile.ctypes.data) + 8 * first
    quad = (
        carray(pointer_at(address + row_step * np.int64(rows[first])), n_columns, dtype),
        carray(pointer_at(address + row_step * np.int64(rows[first + 1])), n_columns, dtype),
        carray(pointer_at(address + row_step * np.int64(rows[first + 2])), n_columns, dtype),
        carray(pointer_at(address + row_step * np.int64(rows[first + 3])), n_columns, dtype),
    )
    for wanted in range(0, n_columns, 4):
        column = min(wanted, n_columns - 4)  # The last quad overlaps the one before it.
        transpose_quad(quad, column, out + step * column, step)
        line = ahead + wanted * quad[0].itemsize + (wanted >> 1 & 2) * row_step
        prefetch(line)
        prefetch(line + row_step)
