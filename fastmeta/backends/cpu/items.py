"""Counts the pairs of items that occur in one row. An item is a value of an attribute."""

import numpy as np

from fastmeta.backends.cpu.jit import kernel
from fastmeta.backends.protocol import Array


@kernel
def pair_with_later(
    items: Array,
    offsets: Array,
    supports: Array,
    first: int,
    last: int,
    histogram: Array,
    either: Array,
) -> Array:
    """Pair the attributes ``first`` to ``last - 1`` with all that follow each.

    ``items`` is uint32 (rows, attributes). Attribute j has the items ``offsets[j]`` to
    ``offsets[j + 1] - 1``, and ``supports`` counts their rows. For two items, the number of rows
    that hold exactly one is counted in ``histogram``, or listed in ``either`` if that has room.

    Gives (2, last - first, attributes): each table's squared counts, summed over the totals of
    its lines, and over those of its columns.
    """
    n_columns, n_items = items.shape[1], len(supports)
    sums = np.zeros((2, last - first, n_columns))
    counts = np.zeros(n_items, np.int32)
    by_line, by_column = np.zeros(n_items), np.zeros(n_items)
    listed = 0
    for column in range(first, last):
        low, high = offsets[column], offsets[column + 1]
        rows, seen = _rows_by_item(items[:, column], supports[low:high], low), 0
        together, others = counts[high:], supports[high:]
        squares, shares = by_column[high:], by_line[high:]
        squares[:], shares[:] = 0, 0
        for item in range(low, high):
            support = supports[item]
            for row in rows[seen : seen + support]:
                later = items[row, column + 1 :]
                for place in range(len(later)):
                    counts[later[place]] += 1
            seen += support
            weight = 1 / support
            for place in range(len(together)):
                square = np.float64(together[place]) ** 2
                squares[place] += square
                shares[place] += square * weight
            if len(either):
                for other in range(column + 1, n_columns):
                    start, size = offsets[other], offsets[other + 1] - offsets[other]
                    out = listed + (start - high) * (high - low) + (item - low) * size - start
                    for place in range(start, start + size):
                        either[out + place] = support + supports[place] - 2 * counts[place]
            elif len(histogram):
                for place in range(len(together)):
                    histogram[np.uint64(support + others[place] - 2 * together[place])] += 1
            together[:] = 0
        listed += (high - low) * (n_items - high)
        for other in range(column + 1, n_columns):
            for place in range(np.uint64(offsets[other]), np.uint64(offsets[other + 1])):
                sums[0, column - first, other] += by_line[place]
                sums[1, column - first, other] += by_column[place] / supports[place]
    return sums


@kernel
def _rows_by_item(items: Array, supports: Array, low: int) -> Array:
    places = np.cumsum(supports) - supports
    rows = np.empty(len(items), np.int64)
    for row in range(len(items)):
        rows[places[items[row] - low]] = row
        places[items[row] - low] += 1
    return rows
