"""A classification tree by Gini impurity (Breiman and others 1984), from columns sorted once.

Equally good splits are common in small nodes. They go to the column that is visited first, and the
visits are shuffled as scikit-learn's are, so that one seed gives both the same tree.
"""

from typing import Any, Final

import numpy as np

from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.vectors import after, data
from fastmeta.backends.protocol import Array

# The fields of a node. Nodes are listed depth first, so a left child follows its parent.
COLUMN: Final = 0
SIZE: Final = 1
DEPTH: Final = 2
MAJORITY: Final = 3
RIGHT: Final = 4
LEAF: Final = -1

MIDPOINT_SLACK = 1e-9  # Of a split's gap: rounding must not decide for a value at its middle.


@kernel
def grow(
    values: Array, ascending: Array, labels: Array, trains: Array, max_depth: int, seed: int
) -> tuple[Array, Array, Array]:
    """The nodes, their thresholds, and the impurity that each column removes.

    ``values`` is (columns, rows), ``ascending`` (uint32) sorts each column, ``labels`` is uint32,
    and ``trains`` marks the rows to learn from. All are C-contiguous.
    """
    n_columns, n_rows = len(values), int(np.count_nonzero(trains))
    order = _marked(ascending, trains, n_rows)
    nodes, thresholds = np.full((2 * n_rows, 5), LEAF, np.int64), np.zeros(2 * n_rows)
    gains, n_nodes = np.zeros(n_columns), 0
    totals, left = np.zeros(labels.max() + 1, np.int64), np.zeros(labels.max() + 1, np.int64)
    goes_right, spare = np.zeros(len(labels), np.uint8), np.empty(n_rows + 1, np.uint32)
    columns, constants = np.arange(n_columns), np.arange(n_columns)
    state = np.array([max(seed, 1)], np.uint32)
    # A node's span of the order, its depth, its constant columns, and whose right child it is.
    stack = [(0, n_rows, 0, 0, -1)]
    lines = [0]  # For each, a column whose order is up to date.
    while stack:
        (start, stop, depth, n_known, parent), line = stack.pop(), lines.pop()
        node, size = nodes[n_nodes], stop - start
        if parent >= 0:
            nodes[parent, RIGHT] = n_nodes
        n_nodes += 1
        squares = _count(order[line, start:stop], labels, totals)
        node[SIZE], node[DEPTH], node[MAJORITY] = size, depth, np.argmax(totals)
        if squares == size * size or depth >= max_depth:
            continue

        best, column, n_left, left_squares, right_squares = -np.inf, LEAF, 0, 0, 0
        unvisited, n_drawn, n_constant = n_columns, 0, n_known
        while unvisited > n_constant:
            place = _draw(state, n_drawn, unvisited - (n_constant - n_known))
            if place < n_known:
                columns[n_drawn], columns[place] = columns[place], columns[n_drawn]
                n_drawn += 1
                continue
            place += n_constant - n_known
            own = columns[place]
            # Pointers, because counting the references to a slice takes as long as a small node.
            rows = after(data(order), own * order.shape[1] + start)
            cells = after(data(values), own * values.shape[1])
            if cells[rows[0]] == cells[rows[size - 1]]:
                columns[place], columns[n_constant] = columns[n_constant], own
                n_constant += 1
                continue
            unvisited -= 1
            columns[place], columns[unvisited] = columns[unvisited], own
            found = _best_split(cells, rows, size, data(labels), totals, left, squares, best)
            if found[0] > best:
                best, n_left, left_squares, right_squares = found
                column = own
        for place in range(n_known):
            columns[place] = constants[place]
        for place in range(n_known, n_constant):
            constants[place] = columns[place]
        if column == LEAF:
            continue

        rows, n_right = after(data(order), column * order.shape[1] + start), size - n_left
        low, high = values[column, rows[n_left - 1]], values[column, rows[n_left]]
        threshold = low / 2 + high / 2 + MIDPOINT_SLACK * (high - low)
        node[COLUMN], thresholds[n_nodes - 1] = column, threshold if threshold < high else low
        gains[column] += (
            _impurity(size, squares)
            - _impurity(n_left, left_squares)
            - _impurity(n_right, right_squares)
        )
        if depth + 1 < max_depth and left_squares + right_squares < n_left**2 + n_right**2:
            for place in range(size):
                goes_right[rows[place]] = place >= n_left
            for own in columns[n_constant:]:
                rows = after(data(order), own * order.shape[1] + start)
                _partition(rows, size, data(goes_right), data(spare))
        stack.append((start + n_left, stop, depth + 1, n_constant, n_nodes - 1))
        stack.append((start, start + n_left, depth + 1, n_constant, -1))
        lines.append(column)
        lines.append(column)
    return nodes[:n_nodes].copy(), thresholds[:n_nodes].copy(), gains


@kernel
def predict(nodes: Array, thresholds: Array, values: Array, rows: Array) -> Array:
    labels = np.empty(len(rows), np.int64)
    for place, row in enumerate(rows):
        node = 0
        while nodes[node, COLUMN] != LEAF:
            goes_left = values[nodes[node, COLUMN], row] <= thresholds[node]
            node = node + 1 if goes_left else nodes[node, RIGHT]
        labels[place] = nodes[node, MAJORITY]
    return labels


@inlined
def _marked(ascending: Array, marks: Array, n_marked: int) -> Array:
    order = np.empty((len(ascending), n_marked + 1), np.uint32)
    for column in range(len(ascending)):
        size = np.uint64(0)
        for place in range(ascending.shape[1]):
            order[column, size] = row = ascending[column, place]
            size += np.uint64(marks[row])
    return order


@inlined
def _count(rows: Array, labels: Array, totals: Array) -> int:
    """Fills in the classes' sizes, and gives the sum of their squares."""
    for label in range(len(totals)):
        totals[label] = 0
    squares = 0
    for row in rows:
        squares += 2 * totals[labels[row]] + 1
        totals[labels[row]] += 1
    return squares


@inlined
def _draw(state: Array, low: int, high: int) -> int:
    """Marsaglia's xorshift."""
    state[0] ^= state[0] << 13
    state[0] ^= state[0] >> 17
    state[0] ^= state[0] << 5
    return int(low + (np.int64(state[0]) & 0x7FFFFFFF) % (high - low))


@inlined
def _impurity(size: int, squares: int) -> float:
    return size * (1 - squares / (size * size))


@inlined
def _best_split(
    values: Any,
    rows: Any,
    size: int,
    labels: Any,
    totals: Array,
    left: Array,
    squares: int,
    best: float,
) -> tuple[float, int, int, int]:
    """If one is above ``best``: minus its impurity, its left rows, and each side's squares."""
    for label in range(len(left)):
        left[label] = 0
    counts, whole = data(left), data(totals)
    n_left, left_squares, shared, found = 0, 0, 0, (best, 0, 0, 0)
    bar = (best + size) * (1 - 1e-12)
    while n_left < size - 1:
        label = labels[rows[n_left]]
        left_squares += 2 * counts[label] + 1
        counts[label] += 1
        shared += whole[label]
        n_left += 1
        n_right, right_squares = size - n_left, squares - 2 * shared + left_squares
        # Nearly every candidate fails this test, which needs no division.
        if float(left_squares) * n_right + float(right_squares) * n_left < bar * (n_left * n_right):
            continue
        if values[rows[n_left - 1]] < values[rows[n_left]]:
            score = -_impurity(n_right, right_squares) - _impurity(n_left, left_squares)
            if score > found[0]:
                found = score, n_left, left_squares, right_squares
                bar = (score + size) * (1 - 1e-12)
    return found


@inlined
def _partition(rows: Any, size: int, goes_right: Any, spare: Any) -> None:
    n_right = 0
    for place in range(size):
        rows[place - n_right] = spare[n_right] = row = rows[place]
        n_right += goes_right[row]
    for place in range(n_right):
        rows[size - n_right + place] = spare[place]
