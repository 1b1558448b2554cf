"""Loading a strip into a tile. See ``protocol/tiles.py``."""

from typing import TypeAlias

import numpy as np
from numba import carray

from fastmeta.backends.cpu.borrowing import borrowed
from fastmeta.backends.cpu.intrinsics import pointer_at, prefetch, transpose_quad
from fastmeta.backends.cpu.jit import inlined, kernel, read_only
from fastmeta.backends.cpu.scratch import empty
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.tiles import ColumnSet, Strip

BAND_BYTES = 48_000
AHEAD_ROWS = 12

Places: TypeAlias = tuple[Array, Array, int, int, bool]
"""Where a strip's values are: each column's address and item size, the bytes from row to row, the
number of rows, and whether it is the rows that are contiguous, rather than the columns."""


def group_by_class(labels: Array, n_classes: int) -> tuple[Array, Array]:
    order, starts = np.empty(len(labels), np.int32), np.zeros(n_classes + 2, np.int64)
    _counting_sort(read_only(labels), order, starts)
    return order[: starts[-1]], starts[:-1]


def group_blocks(labels: Array, n_classes: int, block_rows: int) -> list[tuple[Array, Array]]:
    firsts = range(0, len(labels), block_rows)
    return [group_by_class(labels[first : first + block_rows], n_classes) for first in firsts]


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


def fetch(strip: Strip) -> Strip:
    return strip


def column_addresses(strip: Strip) -> tuple[Array, Array, int] | None:
    """For contiguous columns: where each starts, its item size, and their length."""
    if isinstance(strip, ColumnSet):
        addresses = strip.addresses + strip.start * strip.itemsizes
        return addresses, strip.itemsizes, strip.stop - strip.start
    if strip.strides[0] != strip.itemsize:
        return None
    addresses = strip.ctypes.data + strip.strides[1] * np.arange(strip.shape[1])
    return addresses, np.full(len(addresses), strip.itemsize), len(strip)


def contiguous_rows(matrix: Array) -> Array:
    return matrix if matrix.strides[1] == matrix.itemsize else np.ascontiguousarray(matrix)


def places_of(strip: Strip) -> Places:
    """Either its rows or its columns must be contiguous."""
    if columns := column_addresses(strip):
        return columns[0], columns[1], 0, columns[2], False
    matrix: Array = strip
    (n_rows, n_columns), size, first = matrix.shape, matrix.itemsize, matrix.ctypes.data
    addresses = np.arange(first, first + size * n_columns, size)
    return addresses, np.full(n_columns, size), matrix.strides[0], n_rows, True


@inlined
def column_place(places: Places, column: int) -> tuple[int, int, int]:
    """Its address, the bytes from row to row, and those of a value."""
    addresses, sizes, row_step, _, by_rows = places
    return addresses[column], row_step if by_rows else sizes[column], sizes[column]


@inlined
def value_at(place: tuple[int, int, int], row: int) -> float:
    address, step, size = place
    cell = pointer_at(address + step * np.int64(row))
    if size == 8:
        return float(carray(cell, 1, np.float64)[0])
    return np.float64(carray(cell, 1, np.float32)[0])


@inlined
def fetch_row(places: Places, left: int, right: int, row: int) -> None:
    """Start fetching these columns of a contiguous row."""
    addresses, _, row_step, _, _ = places
    offset = row_step * np.int64(row)
    for line in range((addresses[left] + offset) & -64, addresses[right - 1] + offset + 1, 64):
        prefetch(line)


@kernel
def transpose_rows(places: Places, left: int, rows: Array, tile: Array, fetches: bool) -> None:
    """Fill the tile from contiguous rows, from column ``left`` on; and if asked, fetch ahead."""
    places, rows, tile = borrowed((places, rows, tile))
    addresses, sizes, row_step, _, _ = places
    whole = rows.size - rows.size % 4 if len(tile) >= 4 else 0
    for first in range(0, whole, 4):
        for row in rows[first + AHEAD_ROWS : first + AHEAD_ROWS + 4 * fetches]:
            fetch_row(places, left, left + len(tile), row)
        if sizes[left] == 8:
            _transpose_quads(addresses[left], row_step, np.float64, rows, first, tile, 0)
        else:
            _transpose_quads(addresses[left], row_step, np.float32, rows, first, tile, 0)
    for column in range(len(tile)):
        for place in range(whole, rows.size):
            tile[column, place] = value_at(column_place(places, left + column), rows[place])


def load(strip: Strip, order: Array) -> Array:
    if isinstance(strip, np.ndarray) and len(strip) == len(order) == 1:
        return np.array(strip.T, np.float64, order="C")  # Serving: sooner than finding addresses.
    rows = order.view(np.uint32)  # An unsigned index needs no test for wrapping around.
    if columns := column_addresses(strip):
        tile = empty((len(columns[0]), len(order)))
        load_columns(*columns, rows, tile)
        return tile
    matrix = contiguous_rows(strip)
    tile = empty((matrix.shape[1], len(order)))
    layout = matrix.ctypes.data, matrix.strides[0], matrix.itemsize
    bounds = np.empty((2, len(order) + 2), np.int64)
    load_rows(*layout, rows, len(matrix), bounds, tile)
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
def gather_column(
    addresses: Array, sizes: Array, n_rows: int, column: int, rows: Array, out: Array
) -> None:
    following = (column + 1) % addresses.size
    first, ahead = pointer_at(addresses[column]), addresses[following]
    if 0 < 2 * rows.size < n_rows:  # A stretch of the rows, which starts somewhere within.
        ahead += sizes[following] * np.int64(rows[0])
    if sizes[column] == 8:
        _gather(carray(first, n_rows, np.float64), rows, out, ahead)
    else:
        _gather(carray(first, n_rows, np.float32), rows, out, ahead)


@kernel
def gather_stretch(places: Places, column: int, rows: Array, due: int, out: Array) -> None:
    """Also fetches as many rows of the next column, from row ``due`` on."""
    addresses, sizes, _, n_rows, _ = places
    following = (column + 1) % addresses.size
    first, ahead = pointer_at(addresses[column]), addresses[following] + sizes[following] * due
    if sizes[column] == 8:
        _gather(carray(first, n_rows, np.float64), rows, out, ahead)
    else:
        _gather(carray(first, n_rows, np.float32), rows, out, ahead)


@kernel
def load_columns(addresses: Array, sizes: Array, n_rows: int, rows: Array, tile: Array) -> None:
    for column in range(addresses.size):
        gather_column(addresses, sizes, n_rows, column, rows, tile[column])


@inlined
def _find_runs(rows: Array, bounds: Array) -> int:
    """Write where each ascending stretch of ``rows`` starts to both lines, and count them."""
    n_runs = 0
    for place in range(rows.size):
        if place == 0 or rows[place] < rows[place - 1]:
            bounds[0, n_runs] = bounds[1, n_runs] = place
            n_runs += 1
    bounds[0, n_runs] = rows.size
    return n_runs


@kernel
def load_rows(
    address: int, row_step: int, size: int, rows: Array, n_rows: int, bounds: Array, tile: Array
) -> None:
    """Visits the classes a band of source rows at a time, so that memory is read in order."""
    n_runs = _find_runs(rows, bounds)
    runs, cursors = bounds[0, : n_runs + 1], bounds[1, :n_runs]
    band = max(BAND_BYTES // (size * max(tile.shape[0], 1)), 16 * runs.size)
    in_quads = tile.shape[0] >= 4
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
    """Copy four rows into the tile, and start fetching the four at ``ahead``, unless it is 0."""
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
        if ahead:
            line = ahead + wanted * quad[0].itemsize + (wanted >> 1 & 2) * row_step
            prefetch(line)
            prefetch(line + row_step)
