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
def scale_rows(signed: Array, room: Array, price: Array, ease: Array, scaled: Array) -> float:
    """Fill in each row's ease of moving between its bounds, and the rows times its root.

    Returns the mean gap of duality.
    """
    root, gap = np.empty(ease.size), 0.0
    for row in range(ease.size):
        ease[row] = 1 / (price[0, row] / room[0, row] + price[1, row] / room[1, row])
        root[row] = np.sqrt(ease[row])
        gap = add_product(gap, room[0, row], price[0, row])
        gap = add_product(gap, room[1, row], price[1, row])
    for column in range(len(signed)):
        for row in range(ease.size):
            scaled[column, row] = signed[column, row] * root[row]
    return gap / (2 * len(root))


@kernel
def take_step(
    signed: Array, products: Array, ease: Array, gap: float, room: Array, price: Array
) -> None:
    """A predictor and a corrector. ``products``, those of the scaled columns, is used up."""
    n_rows, weights = ease.size, np.empty(len(signed))
    aim, change = np.zeros((2, n_rows)), np.empty((2, n_rows))
    margins, move, step = np.empty(n_rows), np.empty(n_rows), 0.0
    _factorise(products)
    _sum_rows(signed, room[0], weights)
    _sum_columns(signed, weights, margins)
    for stage in range(2):
        for row in range(n_rows):
            move[row] = ease[row] * (aim[0, row] - aim[1, row] - (margins[row] - 1))
        _sum_rows(signed, move, weights)
        _solve(products, weights)
        _sum_columns(signed, weights, change[0])
        for row in range(n_rows):
            move[row] -= ease[row] * change[0, row]
        step = _longest_step(room, price, aim, move, change)
        if stage == 0:
            _correct_aim(room, price, aim, move, change, step, gap)
    for side in range(2):
        for row in range(n_rows):
            room[side, row] += step * (1 - 2 * side) * move[row]
            price[side, row] += step * change[side, row]


@inlined
def _dot(a: Array, b: Array, size: int) -> float:
    total = 0.0
    for place in range(size):
        total = add_product(total, a[place], b[place])
    return total


@inlined
def _sum_rows(signed: Array, factors: Array, out: Array) -> None:
    for column in range(out.size):
        out[column] = _dot(signed[column], factors, factors.size)


@inlined
def _sum_columns(signed: Array, factors: Array, out: Array) -> None:
    for row in range(out.size):
        out[row] = 0.0
    for column in range(factors.size):
        line, factor = signed[column], factors[column]
        for row in range(out.size):
            out[row] += factor * line[row]


@inlined
def _factorise(matrix: Array) -> None:
    """The lower Cholesky factor of the identity plus this. No pivot is under 1 but by rounding."""
    for i in range(len(matrix)):
        line = matrix[i]
        for j in range(i):
            line[j] = (line[j] - _dot(line, matrix[j], j)) / matrix[j, j]
        line[i] = np.sqrt(1 + max(line[i] - _dot(line, line, i), 0.0))


@inlined
def _solve(factor: Array, right: Array) -> None:
    for i in range(right.size):
        right[i] = (right[i] - _dot(factor[i], right, i)) / factor[i, i]
    for i in range(right.size - 1, -1, -1):
        right[i] = known = right[i] / factor[i, i]
        for j in range(i):
            right[j] -= known * factor[i, j]


@inlined
def _longest_step(room: Array, price: Array, aim: Array, move: Array, change: Array) -> float:
    """The share of ``move`` that keeps rooms and prices positive. Fills in the prices' change."""
    fastest = TO_BOUNDARY
    for side in range(2):
        for row in range(move.size):
            rate = (1 - 2 * side) * move[row] / room[side, row]
            change[side, row] = own = aim[side, row] - price[side, row] * (1 + rate)
            fastest = greater(fastest, greater(-rate, -own / price[side, row]))
    return TO_BOUNDARY / fastest


@inlined
def _correct_aim(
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
