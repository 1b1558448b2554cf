"""From tallies to each attribute's statistics, on the host under every back end.

In NumPy these would be some hundred calls on tiny arrays: a third of a small table's time.
"""

import math
from typing import Final

import numpy as np

from fastmeta.backends.cpu.jit import inlined, kernel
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
    N_FIELDS,
)

STD: Final = N_FIELDS


@kernel
def pool_classes(state: Array, scale: Array) -> Array:
    """A line for each field of the moments of all classes together, and a last one for STD."""
    pooled = np.empty((N_FIELDS + 1, len(state)))
    for column in range(len(state)):
        count = total = infinite = m2 = m3 = m4 = 0.0
        low, high = np.inf, -np.inf
        for own in state[column]:
            count, total = count + own[COUNT], total + own[COUNT] * own[MEAN]
            low, high = min(low, own[MINIMUM]), max(high, own[MAXIMUM])
            infinite += own[INFINITE]
        mean = low * scale[column] if low == high else total / max(count, 1.0)
        for own in state[column]:
            n, d = own[COUNT], own[MEAN] - mean if own[COUNT] > 0 else 0.0
            m2 += own[M2] + n * (d * d)
            m3 += own[M3] + d * (3 * own[M2] + d * d * n)
            m4 += own[M4] + d * (4 * own[M3] + d * (6 * own[M2] + d * d * n))
        std = np.sqrt(m2 / max(count - 1, 1.0))
        for field, value in enumerate((count, mean, m2, m3, m4, low, high, infinite, std)):
            pooled[field, column] = value
    return pooled


@kernel
def table_bits(counts: Array, offsets: Array, n_rows: int) -> Array:
    """(3, attributes): the bits of all rows' values, of their classes given those, and the gaps.

    Attribute k has the lines ``offsets[k]`` to ``offsets[k + 1]``; the last is for the missing.
    """
    sums = np.zeros((3, len(offsets) - 1))
    for attribute in range(len(offsets) - 1):
        for line in range(offsets[attribute], offsets[attribute + 1]):
            total = 0
            for label in range(counts.shape[1]):
                total += counts[line, label]
            for label in range(counts.shape[1]):
                sums[1, attribute] += _surprise(counts[line, label], total)
            sums[0, attribute] += _surprise(total, n_rows)
            sums[2, attribute] = total
    return sums


@inlined
def _surprise(count: int, total: int) -> float:
    return count * math.log2(total / count) if count else 0.0
