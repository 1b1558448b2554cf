"""Moments by class. See ``protocol/moments.py``."""

import math

import numpy as np

from fastmeta.backends.cpu import extremes
from fastmeta.backends.cpu.intrinsics import LARGEST, add_in_any_order, greater, lesser
from fastmeta.backends.cpu.jit import inlined, kernel, read_only
from fastmeta.backends.cpu.tiles import column_addresses, contiguous_rows
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.moments import (
    COUNT,
    INFINITE,
    M2,
    M3,
    M4,
    MAXIMUM,
    MEAN,
    MINIMUM,
)
from fastmeta.backends.protocol.tiles import Strip


@inlined
def _merge(state: Array, n_b: float, mean: float, m2: float, m3: float, m4: float) -> None:
    """Pebay (2008), "Formulas for robust, one-pass parallel computation of covariances"."""
    n_a = state[COUNT]
    n = n_a + n_b
    a, b = n_a / n, n_b / n
    delta = mean - state[MEAN] if n_a else 0.0
    between = delta * delta * n_a * b
    state[M4] += (
        m4
        + between * delta * delta * (a * a - a * b + b * b)
        + 6 * delta * delta * (a * a * m2 + b * b * state[M2])
        + 4 * delta * (a * m3 - b * state[M3])
    )
    state[M3] += m3 + between * delta * (a - b) + 3 * delta * (a * m2 - b * state[M2])
    state[M2] += m2 + between
    state[MEAN] = state[MEAN] + delta * b if n_a else mean
    state[COUNT] = n


@inlined
def _scan_complete(run: Array, scale: float) -> tuple[float, float, float]:
    """Sum and extremes. If a value is missing the sum is not finite, and the extremes are void."""
    total, low, high = 0.0, LARGEST, -LARGEST
    for row in range(run.size):
        total = add_in_any_order(total, run[row] * scale)
        low, high = lesser(low, run[row]), greater(high, run[row])
    return total, low, high


@inlined
def _scan_with_gaps(run: Array, scale: float) -> tuple[float, float, float, int, int]:
    total, low, high, count, infinite = 0.0, LARGEST, -LARGEST, 0, 0
    for row in range(run.size):
        value = run[row]
        present = abs(value) <= LARGEST
        total = add_in_any_order(total, value * scale if present else 0.0)
        low = lesser(low, value if present else LARGEST)
        high = greater(high, value if present else -LARGEST)
        count += present
        infinite += abs(value) > LARGEST
    return total, low, high, count, infinite


@inlined
def _power_sums(run: Array, scale: float, mean: float, gaps: bool) -> tuple[float, float, float]:
    m2 = m3 = m4 = 0.0
    for row in range(run.size):
        distance = run[row] * scale - mean if not gaps or abs(run[row]) <= LARGEST else 0.0
        square = distance * distance
        m2 = add_in_any_order(m2, square)
        m3 = add_in_any_order(m3, square * distance)
        m4 = add_in_any_order(m4, square * square)
    return m2, m3, m4


@kernel
def add_run_moments(run: Array, scale: float, cell: Array) -> None:
    count = run.size
    total, low, high = _scan_complete(run, scale)
    if not abs(total) <= LARGEST:
        total, low, high, count, infinite = _scan_with_gaps(run, scale)
        cell[INFINITE] += infinite
    if count == 0:
        return
    # The sum of equal values rounds: their mean must still be that value, exactly.
    mean = low * scale if low == high else total / count
    if count == run.size:
        m2, m3, m4 = _power_sums(run, scale, mean, False)
    else:
        m2, m3, m4 = _power_sums(run, scale, mean, True)
    _merge(cell, count, mean, m2, m3, m4)
    cell[MINIMUM], cell[MAXIMUM] = lesser(cell[MINIMUM], low), greater(cell[MAXIMUM], high)


@kernel
def add_moments(tile: Array, starts: Array, scale: Array, state: Array) -> None:
    for column in range(tile.shape[0]):
        for label in range(starts.size - 1):
            run = tile[column, starts[label] : starts[label + 1]]
            add_run_moments(run, scale[column], state[column, label])


def add_strip_extremes(strip: Strip, labels: Array, state: Array) -> None:
    known = state[..., MINIMUM : MAXIMUM + 1].transpose(1, 2, 0)
    if columns := column_addresses(strip):
        bounds = known.copy()
        extremes.widen_by_columns(*columns[:2], read_only(labels), bounds)
        known[:] = bounds
    else:
        known[:] = extremes.widened_by_rows(contiguous_rows(strip), read_only(labels), known)


@kernel
def merge_moments(state: Array, other: Array) -> None:
    for column in range(state.shape[0]):
        for label in range(state.shape[1]):
            ours, theirs = state[column, label], other[column, label]
            ours[INFINITE] += theirs[INFINITE]
            if theirs[COUNT]:
                _merge(ours, theirs[COUNT], theirs[MEAN], theirs[M2], theirs[M3], theirs[M4])
                ours[MINIMUM] = lesser(ours[MINIMUM], theirs[MINIMUM])
                ours[MAXIMUM] = greater(ours[MAXIMUM], theirs[MAXIMUM])


@inlined
def run_deviation(run: Array, scale: float, mean: float) -> float:
    total = 0.0
    for row in range(run.size):
        distance = abs(run[row] * scale - mean)
        total = add_in_any_order(total, distance if distance <= LARGEST else 0.0)
    return total


@kernel
def add_deviations(tile: Array, starts: Array, scale: Array, means: Array, totals: Array) -> None:
    for column in range(tile.shape[0]):
        for label in range(starts.size - 1):
            run = tile[column, starts[label] : starts[label + 1]]
            totals[column] += run_deviation(run, scale[column], means[column, label])


def overlap_by_class(minimum: Array, maximum: Array, first: int, last: int) -> Array:
    volumes = np.zeros(last - first)
    _add_overlaps(minimum, maximum, first, volumes)
    return volumes


@kernel
def _add_overlaps(minimum: Array, maximum: Array, first: int, volumes: Array) -> None:
    n_classes, n_columns = minimum.shape
    for a in range(first, first + volumes.size):
        for b in range(a + 1, n_classes):
            volume = 1.0
            for column in range(n_columns):
                low_a, high_a = minimum[a, column], maximum[a, column]
                low_b, high_b = minimum[b, column], maximum[b, column]
                spanned = greater(high_a, high_b) - lesser(low_a, low_b)
                if low_a < math.inf and low_b < math.inf and spanned > 0:
                    shared = lesser(high_a, high_b) - greater(low_a, low_b)
                    volume *= greater(shared, 0.0) / spanned
                    if volume == 0:
                        break
            volumes[a - first] += volume
