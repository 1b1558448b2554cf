"""Neighbours for ReliefF. See ``protocol/relief.py``."""

import numpy as np

from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.relief import TIE


def contrast_neighbours(
    points: Array, starts: Array, queries: Array, distances: Array, n_neighbors: int
) -> Array:
    contrasts = np.zeros((len(queries), points.shape[1]))
    scratch = np.empty(n_neighbors), np.empty(len(points), np.int64), np.empty((2, points.shape[1]))
    _contrast_neighbours(points, starts, queries, distances, contrasts, *scratch)
    return contrasts


@inlined
def _find_nearest(distances: Array, query: int, nearest: Array, found: Array) -> int:
    """Fills ``nearest`` in order, and lists in ``found`` the rows that came close to a place."""
    for slot in range(nearest.size):
        nearest[slot] = np.inf
    size, bar = 0, np.inf
    for row in range(distances.size):
        distance = distances[row]
        if distance <= bar and row != query:
            found[size] = row
            size += 1
            slot = nearest.size - 1
            if distance < nearest[slot]:
                while slot and distance < nearest[slot - 1]:
                    nearest[slot] = nearest[slot - 1]
                    slot -= 1
                nearest[slot] = distance
                bar = nearest[nearest.size - 1] * (1 + TIE)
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
    starts: Array,
    queries: Array,
    distances: Array,
    contrasts: Array,
    nearest: Array,
    found: Array,
    sums: Array,
) -> None:
    for place in range(queries.size):
        query, own_class = queries[place], 0
        while starts[own_class + 1] <= query:
            own_class += 1
        n_others = len(points) - (starts[own_class + 1] - starts[own_class])
        for label in range(starts.size - 1):
            first, stop = starts[label], starts[label + 1]
            wanted = min(nearest.size, stop - first - (label == own_class))
            if wanted == 0:
                continue
            line = distances[place, first:stop]
            size = _find_nearest(line, query - first, nearest[:wanted], found)
            low, high = nearest[wanted - 1] * (1 - TIE), nearest[wanted - 1] * (1 + TIE)
            n_nearer = n_tied = 0
            for row in found[:size]:
                n_nearer += line[row] < low
                n_tied += low <= line[row] <= high
            for column in range(points.shape[1]):
                sums[0, column] = sums[1, column] = 0
            for row in found[:size]:
                if line[row] <= high:
                    weight = 1.0 if line[row] < low else (wanted - n_nearer) / n_tied
                    _add_differences(points[query], points[first + row], weight, sums)
            share = -1.0 if label == own_class else (stop - first) / n_others
            for column in range(points.shape[1]):
                mean = sums[0, column] / sums[1, column]
                contrasts[place, column] += share * mean if sums[1, column] else 0.0
