"""A value's bucket, and the histogram of buckets. See ``protocol/quantiles.py``."""

from typing import Any

import numpy as np
from numba import carray

from fastmeta.backends.cpu.intrinsics import add_product, bits_of, pointer_at, prefetch
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.tiles import load_rows
from fastmeta.backends.protocol import Array

INFINITY_WORD = 0x7FF00000


@inlined
def find_buckets(values: Array, grid: Array, n_buckets: int, buckets: Array) -> None:
    """Two loops, so that the second runs on twice as many lanes."""
    center, softness = grid[0], grid[1]
    words = buckets.view(np.int32)
    for row in range(values.size):
        distance = values[row] - center
        softened = distance + np.copysign(softness, distance)
        words[row] = bits_of(add_product(softened, values[row], 0.0)) >> 32  # NaN if missing.
    low, gain = np.int32(grid[2]), np.uint64(np.uint32(grid[3]))
    origin, last = np.int32(bits_of(softness) >> 32), np.uint32(n_buckets - 1)
    for row in range(values.size):
        magnitude = np.int32(words[row] & 0x7FFFFFFF)
        step = np.int32(origin - magnitude) if words[row] < 0 else np.int32(magnitude - origin)
        above = np.uint32(max(step, low) - low)
        bucket = np.uint32((np.uint64(above) * gain) >> np.uint64(32))
        bucket = bucket if bucket < last else last
        words[row] = bucket if magnitude <= INFINITY_WORD else np.uint32(n_buckets)


@inlined
def fetch_table(table: Array, n_visits: int) -> None:
    """Reading a table in order costs far less than missing each of its lines at random."""
    if n_visits > table.size // 4:
        for offset in range(0, table.size * table.itemsize, 64):
            prefetch(np.int64(table.ctypes.data) + offset)


@inlined
def _eight(array: Array, first: int) -> tuple[Any, ...]:
    """Loads that come before their stores need not wait for them: counting runs twice as fast."""
    a = array[np.uint64(first) :]
    return a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]


@inlined
def _count(buckets: Array, histogram: Array) -> None:
    fetch_table(histogram, buckets.size)
    whole = buckets.size - buckets.size % 8
    for first in range(0, whole, 8):
        for bucket in _eight(buckets, first):
            histogram[bucket] += 1
    for row in range(whole, buckets.size):
        histogram[buckets[row]] += 1


@kernel
def count_columns(
    addresses: Array, sizes: Array, grid: Array, counts: Array, buckets: Array
) -> None:
    """Of contiguous columns that are as long as ``buckets``."""
    for column in range(addresses.size):
        first, n_buckets = pointer_at(addresses[column]), counts.shape[1] - 1
        if sizes[column] == 8:
            find_buckets(carray(first, buckets.size, np.float64), grid[column], n_buckets, buckets)
        else:
            find_buckets(carray(first, buckets.size, np.float32), grid[column], n_buckets, buckets)
        _count(buckets, counts[column])


@kernel
def count_rows(
    address: int, step: int, size: int, grid: Array, counts: Array, tile: Array, buckets: Array
) -> None:
    """The short ``tile`` stays in cache. Only the uint16 (columns, rows) ``buckets`` leave it."""
    (n_columns, n_rows), stretch = buckets.shape, tile.shape[1]
    rows, words = np.arange(stretch).astype(np.uint32), np.empty(stretch, np.uint32)
    bounds = np.empty((2, stretch + 2), np.int64)
    for first in range(0, n_rows, stretch):
        length = min(stretch, n_rows - first)
        load_rows(address + step * first, step, size, rows[:length], length, bounds, tile)
        for column in range(n_columns):
            find_buckets(tile[column, :length], grid[column], counts.shape[1] - 1, words)
            out = buckets[column, first : first + length]
            for row in range(out.size):
                out[row] = words[row]
    for column in range(n_columns):
        _count(buckets[column], counts[column])
