"""An affine map of each column. See ``protocol/rescale.py``."""

import math

import numpy as np
from numba import carray

from fastmeta.backends.cpu.intrinsics import LARGEST, add_in_any_order, greater, pointer_at
from fastmeta.backends.cpu.jit import inlined, kernel, read_only
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.tiles import ColumnSet, Strip

# Kernels get addresses, which suit any strides, and learn the types from these.
_KINDS = {4: np.empty(0, np.float32), 8: np.empty(0, np.float64)}


def rescale(strip: Strip, affine: Array, low: float, high: float, out: Array) -> Array:
    n_rows, n_columns = out.shape
    if isinstance(strip, ColumnSet):
        sizes, by_rows = strip.itemsizes, False
        sources = strip.addresses + strip.start * sizes
    elif strip.itemsize not in strip.strides:
        return rescale(np.ascontiguousarray(strip), affine, low, high, out)
    else:
        sizes, by_rows = np.full(n_columns, strip.itemsize), strip.strides[0] != strip.itemsize
        sources = _line_addresses(strip, by_rows)
    target = out
    if out.strides[by_rows] != out.itemsize:
        target = np.empty(out.shape, out.dtype, "C" if by_rows else "F")
    gaps, targets = np.zeros(2, np.int64), _line_addresses(target, by_rows)
    rest = targets, _KINDS[out.itemsize], read_only(affine), float(low), float(high), gaps
    if by_rows:
        _map_rows(sources, _KINDS[sizes[0]], *rest)
    for size, kind in () if by_rows else _KINDS.items():
        if len(columns := np.flatnonzero(sizes == size)):
            _map_columns(columns, n_rows, sources, kind, *rest)
    if target is not out:
        out[...] = target
    return gaps


def _line_addresses(matrix: Array, by_rows: bool) -> Array:
    axis = 0 if by_rows else 1
    return matrix.ctypes.data + matrix.strides[axis] * np.arange(matrix.shape[axis])


@inlined
def _clipped(value: float, low: float, high: float) -> float:
    value = low if value < low else value
    return high if value > high else value


@kernel
def _map_rows(
    sources: Array,
    source_kind: Array,
    targets: Array,
    target_kind: Array,
    affine: Array,
    low: float,
    high: float,
    gaps: Array,
) -> None:
    scale, shift, spread = affine[0], affine[1], affine[2]
    n_nan = n_infinite = 0
    for row in range(sources.size):
        source = carray(pointer_at(sources[row]), scale.size, source_kind.dtype)
        target = carray(pointer_at(targets[row]), scale.size, target_kind.dtype)
        for j in range(scale.size):
            value = np.float64(source[j])
            n_nan += math.isnan(value)
            n_infinite += math.isinf(value)
            target[j] = _clipped((value * scale[j] - shift[j]) / spread[j], low, high)
    gaps[0] += n_nan
    gaps[1] += n_infinite


@kernel
def _map_columns(
    columns: Array,
    n_rows: int,
    sources: Array,
    source_kind: Array,
    targets: Array,
    target_kind: Array,
    affine: Array,
    low: float,
    high: float,
    gaps: Array,
) -> None:
    n_nan = n_infinite = 0
    for j in columns:
        source = carray(pointer_at(sources[j]), n_rows, source_kind.dtype)
        target = carray(pointer_at(targets[j]), n_rows, target_kind.dtype)
        scale, shift, spread = affine[0, j], affine[1, j], affine[2, j]
        for row in range(n_rows):
            value = np.float64(source[row])
            n_nan += math.isnan(value)
            n_infinite += math.isinf(value)
            target[row] = _clipped((value * scale - shift) / spread, low, high)
    gaps[0] += n_nan
    gaps[1] += n_infinite


@inlined
def _norm(row: Array, power: float, unit: float) -> float:
    """Of the row times ``unit``."""
    total = 0.0
    if power == math.inf:
        for j in range(row.size):
            total = greater(total, abs(row[j] * unit) if abs(row[j]) <= LARGEST else 0.0)
        return total
    for j in range(row.size):
        size = abs(row[j] * unit) if abs(row[j]) <= LARGEST else 0.0
        total = add_in_any_order(total, size * size if power == 2 else size)
    return math.sqrt(total) if power == 2 else total


@kernel
def normalize(rows: Array, power: float) -> None:
    for number in range(len(rows)):
        row, unit = rows[number], 1.0
        norm = _norm(row, power, unit)
        if not 1e-100 < norm < 1e100:  # Squares may have left the range of a double.
            unit = 2.0**-650 if norm > 1 else 2.0**650
            norm = _norm(row, power, unit)
        for j in range(row.size if norm else 0):
            row[j] = row[j] * unit / norm
