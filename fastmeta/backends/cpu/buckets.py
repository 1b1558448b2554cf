"""A value's bucket, and the histogram of buckets. See ``protocol/quantiles.py``."""

from typing import Any

import numpy as np

from fastmeta.backends.cpu.borrowing import borrowed
from fastmeta.backends.cpu.intrinsics import add_product, bits_of, prefetch
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.protocol import Array

INFINITY_WORD = 0x7FF00000


@inlined
def find_buckets(values: Array, grid: Array, n_buckets: int, buckets: Array, words: Array) -> None:
    """Two loops, so that the second runs on twice as many lanes. ``words`` is int32 scratch."""
    center, softness = grid[0], grid[1]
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
        buckets[row] = bucket if magnitude <= INFINITY_WORD else np.uint32(n_buckets)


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


@kernel
def count_buckets(buckets: Array, counts: Array) -> None:
    buckets, counts = borrowed((buckets, counts))
    for column in range(len(buckets)):
        own, histogram = buckets[column], counts[column]
        fetch_table(histogram, own.size)
        whole = own.size - own.size % 8
        for first in range(0, whole, 8):
            for bucket in _eight(own, first):
                histogram[bucket] += 1
        for row in range(whole, own.size):
            histogram[own[row]] += 1
