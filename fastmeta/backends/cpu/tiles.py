"""Loading a strip into a tile. See ``protocol/tiles.py``."""

import numpy as np
from numba import carray

from fastmeta.backends.cpu.intrinsics import pointer_at, transpose_quad
from fastmeta.backends.cpu.jit import inlined, kernel, read_only
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.tiles import ColumnSet, Strip

CACHE_LINE = 64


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
        _load_rows(address, row_step, size, rows, tile)
    else:
        return load(np.ascontiguousarray(strip), order)
    return tile


@inlined
def _gather(column: Array, rows: Array, out: Array) -> None:
    for place in range(rows.size):
        out[place] = column[rows[place]]


@kernel
def _load_columns(addresses: Array, sizes: Array, n_rows: int, rows: Array, tile: Array) -> None:
    for column in range(addresses.size):
        first = pointer_at(addresses[column])
        if sizes[column] == 8:
            _gather(carray(first, n_rows, np.float64), rows, tile[column])
        else:
            _gather(carray(first, n_rows, np.float32), rows, tile[column])


@kernel
def _load_rows(address: int, row_step: int, size: int, rows: Array, tile: Array) -> None:
    if size == 8:
        _transpose(address, row_step, np.float64, rows, tile)
    else:
        _transpose(address, row_step, np.float32, rows, tile)


@inlined
def _transpose(address: int, row_step: int, dtype: type, rows: Array, tile: Array) -> None:
    n_columns, out, step = tile.shape[0], np.int64(tile.ctypes.data), tile.strides[0]
    in_quads = rows.size - rows.size % 4 if n_columns >= 4 else 0
    for first in range(0, in_quads, 4):
        quad = (
            carray(pointer_at(address + row_step * np.int64(rows[first])), n_columns, dtype),
            carray(pointer_at(address + row_step * np.int64(rows[first + 1])), n_columns, dtype),
            carray(pointer_at(address + row_step * np.int64(rows[first + 2])), n_columns, dtype),
            carray(pointer_at(address + row_step * np.int64(rows[first + 3])), n_columns, dtype),
        )
        for wanted in range(0, n_columns, 4):
            column = min(wanted, n_columns - 4)  # The last quad overlaps the one before it.
            transpose_quad(quad, column, out + step * column + 8 * first, step)
    for place in range(in_quads, rows.size):
        row = carray(pointer_at(address + row_step * np.int64(rows[place])), n_columns, dtype)
        for column in range(n_columns):
            tile[column, place] = row[column]
