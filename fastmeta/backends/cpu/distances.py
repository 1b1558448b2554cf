"""The distances between rows. See ``protocol/distances.py``."""

import numpy as np

from fastmeta.backends.cpu.jit import kernel
from fastmeta.backends.cpu.lanes import (
    WIDTH,
    from_bits,
    load,
    lowest_bit,
    magnitude,
    pointer_to,
    spread,
    store,
    to_bits,
    where,
)
from fastmeta.backends.protocol import Array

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


def nearest_outside(distances: Array, queries: Array, groups: Array, k: int) -> tuple[Array, Array]:
    rows, nearest = np.full((len(queries), k), -1, np.int32), np.full((len(queries), k), np.inf)
    _nearest_outside(distances, queries, groups, rows, nearest)
    return rows, nearest


@kernel
def _nearest_outside(
    distances: Array, queries: Array, groups: Array, rows: Array, nearest: Array
) -> None:
    n_rows, last = distances.shape[1], rows.shape[1] - 1
    tile = pointer_to(distances)
    for place in range(queries.size):
        own, bar = groups[queries[place]], np.inf
        for start in range(0, n_rows, WIDTH):
            if start + WIDTH <= n_rows:
                close = to_bits(spread(bar) > load(tile, place * n_rows + start))
            else:
                close = (1 << (n_rows - start)) - 1
            while close:
                row = start + lowest_bit(close)
                close &= close - 1
                distance = distances[place, row]
                if groups[row] == own or np.float32(distance) >= bar:
                    continue
                slot = last
                while slot and np.float32(distance) < np.float32(nearest[place, slot - 1]):
                    nearest[place, slot] = nearest[place, slot - 1]
                    rows[place, slot] = rows[place, slot - 1]
                    slot -= 1
                nearest[place, slot], rows[place, slot] = distance, row
                bar = np.float64(np.float32(nearest[place, last]))
