"""Moments by class in one reading of the caller's own memory, without a tile in between.

Rows are summed as powers of their distance from a provisional mean. That mean comes from the run's
own values, so the correction to the true mean costs a few digits at most, and a constant none.
"""

from typing import Any

import numpy as np
from numba import carray

from fastmeta.backends.cpu import lanes
from fastmeta.backends.cpu.intrinsics import LARGEST, pointer_at, prefetch
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.lanes import WIDTH, where
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.moments import N_FIELDS
from fastmeta.backends.protocol.tiles import Strip

StripAddress = tuple[int, int, int, int, int]
"""A strip's address, its rows and columns, and the bytes from row to row and of a value."""

BAND_BYTES = 48_000  # Read twice, the second time from cache.
PROVISIONAL_VALUES = 8
MIN_ROWS = 2000  # A small table is not worth compiling for.

# The vectors that are kept for each class and each group of WIDTH columns.
SHIFT, LOW, HIGH, NOT_FINITE, NAN, S1, S2, S3, S4, N_SUMS = range(0, 10 * WIDTH, WIDTH)


def suits(strip: Strip, scale: Array, starts: Array) -> bool:
    if not isinstance(strip, np.ndarray) or len(strip) < max(MIN_ROWS, 32 * (len(starts) - 1)):
        return False
    has_wide_rows = strip.shape[1] >= WIDTH and strip.strides[1] == strip.itemsize
    return bool(has_wide_rows and (scale == 1).all())


def summarise(strip: Array, order: Array, starts: Array) -> Array:
    n_classes, n_columns = len(starts) - 1, strip.shape[1]
    sums = np.zeros((n_classes, -(-n_columns // WIDTH), N_SUMS))
    state = np.empty((n_columns, n_classes, N_FIELDS))
    table = strip.ctypes.data, len(strip), n_columns, strip.strides[0], strip.itemsize
    _summarise(table, order, starts, starts[:-1].copy(), sums, state)
    return state


@kernel
def _summarise(
    table: StripAddress, order: Array, starts: Array, cursors: Array, sums: Array, state: Array
) -> None:
    _start_sums(table, order, starts, sums)
    _sum_rows(table, order, starts, cursors, sums)
    _finish_sums(starts, sums, state)


@inlined
def _first_column(group: int, n_columns: int) -> int:
    return min(group * WIDTH, n_columns - WIDTH)  # The last group overlaps the one before it.


@inlined
def _provisional_mean(table: StripAddress, rows: Array, column: int) -> float:
    address, _, _, step, size = table
    first, offset, count = 0.0, 0.0, 0
    for row in rows:
        cell = pointer_at(address + step * row + size * column)
        value = carray(cell, 1, np.float64)[0] if size == 8 else carray(cell, 1, np.float32)[0]
        if abs(value) <= LARGEST:
            first = first if count else value
            offset, count = offset + (value - first), count + 1
            if count == PROVISIONAL_VALUES:
                break
    return first + offset / max(count, 1)


@inlined
def _start_sums(table: StripAddress, order: Array, starts: Array, sums: Array) -> None:
    for label in range(sums.shape[0]):
        run = order[starts[label] : starts[label + 1]]
        for group in range(sums.shape[1]):
            for lane in range(WIDTH):
                own = sums[label, group, lane:]
                own[LOW], own[HIGH] = np.inf, -np.inf
                own[SHIFT] = _provisional_mean(table, run, _first_column(group, table[2]) + lane)


@inlined
def _add_to(sums: Any, place: int, term: Any) -> None:
    lanes.store(sums, place, lanes.load(sums, place) + term)


@inlined
def _scan(rows: Any, sums: Any, at: int, due: tuple[int, int], gaps: bool) -> bool:
    """Extremes and the first power. Without ``gaps``, meeting one changes nothing, and is False."""
    address, step, size, order, first, last = rows
    ahead, pace = due
    low, high = lanes.load(sums, at + LOW), lanes.load(sums, at + HIGH)
    not_finite = nan = s1 = lanes.spread(0.0)
    for place in range(first, last):
        prefetch(ahead), prefetch(ahead + 64)
        ahead += pace
        value = lanes.load_floats(address + step * order[place], size)
        distance = value - lanes.load(sums, at + SHIFT)
        if gaps:
            nan = nan + where(value <= np.inf, 0.0, 1.0)
            value = value + (value - value)  # Infinity becomes NaN, which compares as false.
            not_finite = not_finite + where(value <= np.inf, 0.0, 1.0)
            distance = where(value <= np.inf, distance, 0.0)
        s1 = s1 + distance
        low, high = where(low > value, value, low), where(value > high, value, high)
    if gaps:
        _add_to(sums, at + NOT_FINITE, not_finite)
        _add_to(sums, at + NAN, nan)
    elif lanes.to_bits(s1 - s1 <= 0.0) != 2**WIDTH - 1:
        return False
    _add_to(sums, at + S1, s1)
    lanes.store(sums, at + LOW, low)
    lanes.store(sums, at + HIGH, high)
    return True


@inlined
def _add_powers(rows: Any, sums: Any, at: int, gaps: bool) -> None:
    """A loop of its own: three running sums are what the registers hold."""
    address, step, size, order, first, last = rows
    s2 = s3 = s4 = lanes.spread(0.0)
    for place in range(first, last):
        value = lanes.load_floats(address + step * order[place], size)
        distance = value - lanes.load(sums, at + SHIFT)
        if gaps:
            distance = where(value - value <= 0.0, distance, 0.0)
        square = distance * distance
        s2, s3, s4 = s2 + square, s3 + square * distance, s4 + square * square
    _add_to(sums, at + S2, s2)
    _add_to(sums, at + S3, s3)
    _add_to(sums, at + S4, s4)


@inlined
def _sum_rows(
    table: StripAddress, order: Array, starts: Array, cursors: Array, sums: Array
) -> None:
    """Visits the classes a band of rows at a time, while the next band is fetched."""
    address, n_rows, n_columns, step, size = table
    n_classes, n_groups = sums.shape[:2]
    band = max(BAND_BYTES // (size * n_columns), 16 * n_classes)
    is_dense = 0 < step <= size * (n_columns + WIDTH)
    places, totals, gaps = lanes.pointer_to(order), lanes.pointer_to(sums), False
    for band_end in range(band, n_rows + band, band):
        ahead = address + band_end * step
        for label in range(n_classes):
            first = last = cursors[label]
            while last < starts[label + 1] and places[last] < band_end:
                last += 1
            cursors[label] = last
            for group in range(n_groups):
                corner = address + size * _first_column(group, n_columns)
                rows = corner, step, size, places, first, last
                at = (label * n_groups + group) * N_SUMS
                due = ahead + corner - address, step
                if is_dense:  # Memory is a third quicker when it is fetched in order.
                    due = ahead + (corner - address) * (last - first), size * WIDTH
                gaps = gaps or not _scan(rows, totals, at, due, False)
                if gaps:
                    _scan(rows, totals, at, due, True)
                    _add_powers(rows, totals, at, True)
                else:
                    _add_powers(rows, totals, at, False)
            ahead += step * (last - first)


@inlined
def _finish_sums(starts: Array, sums: Array, state: Array) -> None:
    for label in range(sums.shape[0]):
        for group in range(sums.shape[1]):
            for lane in range(WIDTH):
                own = sums[label, group, lane:]
                n = starts[label + 1] - starts[label] - own[NOT_FINITE]
                s1, s2, s3, s4, d = own[S1], own[S2], own[S3], own[S4], own[S1] / max(n, 1.0)
                m2, m3 = s2 - d * s1, s3 - d * (3 * s2 - 2 * d * s1)
                m4 = s4 - d * (4 * s3 - d * (6 * s2 - 3 * d * s1))
                infinite = own[NOT_FINITE] - own[NAN]
                fields = n, own[SHIFT] + d, m2, m3, m4, own[LOW], own[HIGH], infinite
                for field, value in enumerate(fields):
                    state[_first_column(group, len(state)) + lane, label, field] = value
