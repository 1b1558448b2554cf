"""The inner loops of ``geometry/overlaps.py`` and ``geometry/planes.py``, which run on the host."""

import numpy as np

from fastmeta.backends.cpu.intrinsics import add_product, greater
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.protocol import Array

TO_BOUNDARY = 0.99  # The share of the way to the nearest bound that a step may go.


@kernel
def ranges_of(numbers: Array, rows: Array) -> Array:
    """(2, attributes): the least and the greatest among these rows, or NaN without a value."""
    ranges = np.empty((2, numbers.shape[1]))
    low, high = ranges[0], ranges[1]
    for column in range(low.size):
        low[column], high[column] = np.inf, -np.inf
    for row in rows:
        for column in range(low.size):
            value = numbers[row, column]
            low[column] = value if value < low[column] else low[column]
            high[column] = value if value > high[column] else high[column]
    for column in range(low.size):
        if low[column] > high[column]:
            low[column] = high[column] = np.nan
    return ranges


@inlined
def _count_beyond(numbers: Array, rows: Array, ranges: Array, counts: Array) -> None:
    for row in rows:
        for column in range(counts.size):
            value = numbers[row, column]
            counts[column] += (value < ranges[0, column]) | (value > ranges[1, column])


@inlined
def _within(numbers: Array, rows: Array, ranges: Array, column: int) -> Array:
    kept, size = np.empty_like(rows), 0
    for row in rows:
        kept[size], value = row, numbers[row, column]
        size += not (value < ranges[0, column] or value > ranges[1, column])
    return kept[:size]


@kernel
def remove_separated(numbers: Array, a: Array, b: Array, unused: Array) -> tuple[Array, Array]:
    """The rows of two classes, less those beyond the other's range in the best unused attribute.

    That is the first of those that remove the most. It is marked as used. A gap is never beyond.
    """
    of_a, of_b = ranges_of(numbers, a), ranges_of(numbers, b)
    counts, best, most = np.zeros(unused.size, np.int64), 0, 0
    _count_beyond(numbers, a, of_b, counts)
    _count_beyond(numbers, b, of_a, counts)
    for column in range(unused.size):
        if unused[column] and counts[column] > most:
            best, most = column, counts[column]
    if not most:
        return a, b
    unused[best] = False
    return _within(numbers, a, of_b, best), _within(numbers, b, of_a, best)


@kernel
def scale_rows(signed: Array, room: Array, price: Array, scaled: Array) -> Array:
    """Each row's ease of moving between its bounds. ``scaled`` gets the rows times its root."""
    ease, root = np.empty(room.shape[1]), np.empty(room.shape[1])
    for row in range(ease.size):
        ease[row] = 1 / (price[0, row] / room[0, row] + price[1, row] / room[1, row])
        root[row] = np.sqrt(ease[row])
    for column in range(len(signed)):
        for row in range(ease.size):
            scaled[column, row] = signed[column, row] * root[row]
    return ease


@kernel
def longest_step(room: Array, price: Array, aim: Array, move: Array, change: Array) -> float:
    """The share of ``move`` that keeps rooms and prices positive. Fills in the prices' change."""
    fastest = TO_BOUNDARY
    for side in range(2):
        for row in range(move.size):
            rate = (1 - 2 * side) * move[row] / room[side, row]
            change[side, row] = own = aim[side, row] - price[side, row] * (1 + rate)
            fastest = greater(fastest, greater(-rate, -own / price[side, row]))
    return TO_BOUNDARY / fastest


@kernel
def correct_aim(
    room: Array, price: Array, aim: Array, move: Array, change: Array, step: float, gap: float
) -> None:
    """The farther the predictor's step got, the nearer to a gap of 0 the corrector aims."""
    reached = 0.0
    for side in range(2):
        for row in range(move.size):
            new_room = room[side, row] + step * (1 - 2 * side) * move[row]
            reached = add_product(reached, new_room, price[side, row] + step * change[side, row])
    centre = (reached / room.size) ** 3 / gap**2
    for side in range(2):
        for row in range(move.size):
            bend = (1 - 2 * side) * move[row] * change[side, row]
            aim[side, row] = (centre - bend) / room[side, row]
