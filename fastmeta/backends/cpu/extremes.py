"""Extremes by class, at the speed of memory: nearly every value is compared and then forgotten.

``bounds`` is float64 (classes, 2, columns): the least and the greatest finite value so far.
"""

import math

import numpy as np
from numba import carray

from fastmeta.backends.cpu import lanes
from fastmeta.backends.cpu.intrinsics import LARGEST, pointer_at, prefetch
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.lanes import WIDTH, where
from fastmeta.backends.protocol import Array

AHEAD = 2048  # Bytes.
STRETCH = 512  # Rows of a column that are held against the same core.


def widened_by_rows(matrix: Array, labels: Array, known: Array) -> Array:
    """The ``known`` bounds with those of a matrix whose rows are contiguous."""
    n_columns, size = matrix.shape[1], matrix.itemsize
    # Narrow rows are read with what follows them, against bounds that nothing can pass.
    bounds = np.empty((len(known), 2, max(n_columns, WIDTH)))
    bounds[:, 0], bounds[:, 1], bounds[..., :n_columns] = -np.inf, np.inf, known
    step, excess = matrix.strides[0], size * (WIDTH - n_columns)
    n_safe = len(matrix)
    if excess > 0:  # Nothing follows the last rows.
        n_safe = max(n_safe - math.ceil(excess / step), 0) if step > 0 else 0
    _widen_by_rows(matrix.ctypes.data, step, size, labels[:n_safe], bounds)
    if n_safe < len(matrix):
        rest = np.zeros((len(matrix) - n_safe, WIDTH))
        rest[:, :n_columns] = matrix[n_safe:]
        _widen_by_rows(rest.ctypes.data, rest.strides[0], rest.itemsize, labels[n_safe:], bounds)
    return bounds[..., :n_columns]


@kernel
def _widen_by_rows(address: int, step: int, size: int, labels: Array, bounds: Array) -> None:
    n_columns, known = bounds.shape[2], lanes.pointer_to(bounds)
    for row in range(labels.size):
        for wanted in range(0, n_columns * (labels[row] >= 0), WIDTH):
            column = min(wanted, n_columns - WIDTH)  # The last group overlaps the one before it.
            ahead = address + step * row + size * wanted + AHEAD
            prefetch(ahead), prefetch(ahead + 64)
            value = lanes.load_floats(address + step * row + size * column, size)
            at = 2 * n_columns * labels[row] + column
            low, high = lanes.load(known, at), lanes.load(known, at + n_columns)
            if lanes.to_bits(low > value) | lanes.to_bits(value > high):
                value = value + (value - value)  # Infinity becomes NaN, which compares as false.
                lanes.store(known, at, where(low > value, value, low))
                lanes.store(known, at + n_columns, where(value > high, value, high))


@inlined
def _widen(values: Array, labels: Array, first: int, stop: int, bounds: Array) -> None:
    for row in range(np.uint64(first), np.uint64(stop)):
        value, label = values[row], np.uint32(labels[row])
        if labels[row] >= 0 and abs(value) <= LARGEST:
            if value < bounds[label, 0]:
                bounds[label, 0] = value
            if value > bounds[label, 1]:
                bounds[label, 1] = value


@inlined
def _widen_by_column(values: Array, labels: Array, bounds: Array) -> None:
    """A value in the core, which all classes' ranges share, needs no look at its label."""
    address, size = np.int64(values.ctypes.data), values.itemsize
    whole, stretch = values.size - values.size % WIDTH, STRETCH * (1 + len(bounds) // 64)
    for start in range(0, whole, stretch):
        low, high = -np.inf, np.inf
        for label in range(len(bounds)):
            low, high = max(low, bounds[label, 0]), min(high, bounds[label, 1])
        for first in range(start, min(start + stretch, whole), WIDTH):
            prefetch(address + size * first + AHEAD), prefetch(address + size * first + AHEAD + 64)
            value = lanes.load_floats(address + size * first, size)
            if lanes.to_bits(low > value) | lanes.to_bits(value > high):
                _widen(values, labels, first, first + WIDTH, bounds)
    _widen(values, labels, whole, values.size, bounds)


@kernel
def widen_by_columns(addresses: Array, sizes: Array, labels: Array, bounds: Array) -> None:
    for column in range(addresses.size):
        first, own = pointer_at(addresses[column]), bounds[:, :, column]
        if sizes[column] == 8:
            _widen_by_column(carray(first, labels.size, np.float64), labels, own)
        else:
            _widen_by_column(carray(first, labels.size, np.float32), labels, own)
