"""Distances and neighbours for ReliefF. See ``protocol/relief.py``."""

import numpy as np

from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.lanes import (
    WIDTH,
    from_bits,
    load,
    magnitude,
    pointer_to,
    spread,
    store,
    where,
)
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.relief import TIE

PANEL_COLUMNS = 128  # A panel of WIDTH rows stays in the first-level cache for all queries.


def sum_differences(points: Array, queries: Array, plain: bool) -> Array:
    if len(points) < WIDTH:
        padded = np.pad(points, [(0, WIDTH - len(points)), (0, 0)])
        return sum_differences(padded, queries, plain)[:, : len(points)].copy()
    sums = np.zeros((len(queries), len(points)))
    _sum_differences(points, queries, plain, 0.0, sums, np.empty((PANEL_COLUMNS, WIDTH)))
    return sums


@kernel
def _sum_differences(
    points: Array, queries: Array, plain: bool, zero: float, sums: Array, panel: Array
) -> None:
    """``zero`` is an argument because LLVM makes two instructions of a maximum with a literal 0."""
    n_rows, n_columns = points.shape
    values, out, lanes = pointer_to(points), pointer_to(sums), pointer_to(panel)
    for left in range(0, n_columns, PANEL_COLUMNS):
        width = min(PANEL_COLUMNS, n_columns - left)
        for start in range(0, n_rows, WIDTH):
            top = min(start, n_rows - WIDTH)  # The last panel steps back to be whole.
            is_new = from_bits(-1 << (start - top))
            for lane in range(WIDTH):
                for column in range(width):
                    lanes[column * WIDTH + lane] = values[(top + lane) * n_columns + left + column]
            for place in range(queries.size):
                own, total = queries[place] * n_columns + left, spread(0.0)
                for column in range(width if plain else 0):
                    total = total + magnitude(load(lanes, column * WIDTH) - values[own + column])
                for column in range(0 if plain else width):
                    gap = magnitude(load(lanes, column * WIDTH) - values[own + column])
                    gap = where(gap > zero, gap, zero)  # Turns NaN into 0.
                    total = total + where(spread(1.0) > gap, gap, 1.0)
                offset = place * n_rows + top
                store(out, offset, load(out, offset) + where(is_new, total, 0.0))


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
