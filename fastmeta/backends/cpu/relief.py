"""Neighbours for ReliefF and RReliefF. See ``protocol/relief.py``."""

import numpy as np

from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.relief import TIE, WeightedRows


def contrast_neighbours(
    rows: WeightedRows, queries: Array, distances: Array, n_neighbors: int
) -> Array:
    n_columns = rows.points.shape[1]
    contrasts, sums = np.zeros((len(queries), n_columns)), np.empty((2, n_columns))
    _contrast_neighbours(*rows, queries, distances, contrasts, sums, *_scratch(rows, n_neighbors))
    return contrasts.sum(axis=0)


def weigh_by_response(
    rows: WeightedRows, responses: Array, queries: Array, distances: Array, n_neighbors: int
) -> Array:
    sums = np.zeros((4, rows.points.shape[1]))
    scratch = _scratch(rows, min(n_neighbors, rows.class_copies[0] - 1))
    _weigh_by_response(*rows[:3], responses, queries, distances, sums, *scratch)
    return sums


def _scratch(rows: WeightedRows, n_neighbors: int) -> tuple[Array, Array, Array]:
    return np.empty(n_neighbors), np.empty(len(rows.points), np.int64), np.empty(len(rows.points))


@inlined
def _find_nearest(distances: Array, copies: Array, query: int, nearest: Array, found: Array) -> int:
    """Fills ``nearest`` in order, and lists in ``found`` the rows that came close to a place."""
    for slot in range(nearest.size):
        nearest[slot] = np.inf
    size, bar, last = 0, np.inf, nearest.size - 1
    for row in range(distances.size):
        distance = distances[row]
        if distance <= bar and copies[row] > (row == query):
            found[size] = row
            size += 1
            left = copies[row] - (row == query)
            while left and distance < nearest[last]:
                slot, left = last, left - 1
                while slot and distance < nearest[slot - 1]:
                    nearest[slot] = nearest[slot - 1]
                    slot -= 1
                nearest[slot] = distance
                bar = nearest[last] * (1 + TIE)
    return size


@inlined
def _find_neighbours(
    distances: Array, copies: Array, query: int, nearest: Array, found: Array, places: Array
) -> int:
    """Lists the neighbours in ``found``, and the ``places`` that each fills. Gives how many."""
    n_close = _find_nearest(distances, copies, query, nearest, found)
    low, high = nearest[nearest.size - 1] * (1 - TIE), nearest[nearest.size - 1] * (1 + TIE)
    n_nearer = n_tied = size = 0
    for row in found[:n_close]:
        n_nearer += (distances[row] < low) * (copies[row] - (row == query))
        n_tied += (low <= distances[row] <= high) * (copies[row] - (row == query))
    for row in found[:n_close]:
        if distances[row] <= high:
            share = 1.0 if distances[row] < low else (nearest.size - n_nearer) / n_tied
            found[size], places[size] = row, share * (copies[row] - (row == query))
            size += 1
    return size


@inlined
def _add_differences(own: Array, other: Array, weight: float, sums: Array) -> None:
    for column in range(own.size):
        gap = abs(own[column] - other[column])
        present = weight if gap == gap else 0.0
        sums[0, column] += present * (gap if gap < 1 else 1.0)
        sums[1, column] += present


@kernel
def _contrast_neighbours(
    points: Array,
    copies: Array,
    weights: Array,
    starts: Array,
    class_copies: Array,
    class_weights: Array,
    queries: Array,
    distances: Array,
    contrasts: Array,
    sums: Array,
    nearest: Array,
    found: Array,
    places: Array,
) -> None:
    for place in range(queries.size):
        query, own_class, outside = queries[place], 0, 0.0
        for label in range(starts.size - 1):
            if starts[label] <= query < starts[label + 1]:
                own_class = label
            else:
                outside += class_weights[label]
        for label in range(starts.size - 1):
            first, stop = starts[label], starts[label + 1]
            wanted = min(nearest.size, class_copies[label] - (label == own_class))
            if wanted == 0:
                continue
            line, own = distances[place, first:stop], copies[first:stop]
            size = _find_neighbours(line, own, query - first, nearest[:wanted], found, places)
            for column in range(points.shape[1]):
                sums[0, column] = sums[1, column] = 0
            for k in range(size):
                row = first + found[k]
                _add_differences(points[query], points[row], places[k] * weights[row], sums)
            share = -1.0 if label == own_class else class_weights[label] / outside
            share *= copies[query] * weights[query]
            for column in range(points.shape[1]):
                mean = sums[0, column] / sums[1, column]
                contrasts[place, column] += share * mean if sums[1, column] else 0.0


@kernel
def _weigh_by_response(
    points: Array,
    copies: Array,
    weights: Array,
    responses: Array,
    queries: Array,
    distances: Array,
    sums: Array,
    nearest: Array,
    found: Array,
    places: Array,
) -> None:
    for place in range(queries.size):
        query, total = queries[place], 0.0
        size = _find_neighbours(distances[place], copies, query, nearest, found, places)
        for k in range(size):
            total += places[k] * weights[found[k]]
        for k in range(size):
            row = found[k]
            share = copies[query] * weights[query] * (places[k] * weights[row] / total)
            gap = abs(responses[query] - responses[row])
            _add_differences(points[query], points[row], share * gap, sums[:2])
            _add_differences(points[query], points[row], share, sums[2:])
