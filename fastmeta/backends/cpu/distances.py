"""The distances between rows. See ``protocol/distances.py``."""

from typing import Any

import numpy as np

from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.lanes import (
    WIDTH,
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
from fastmeta.backends.protocol.distances import Terms

BAND = 128  # This many columns of a panel stay in the first-level cache for all queries.
GAPS, CAPPED_GAPS, SQUARES, CAPPED_SQUARES, MINIMA = range(5)


def sum_differences(panels: Array, n_rows: int, queries: Array, terms: Terms) -> Array:
    if terms.squared:
        form = SQUARES if terms.plain else CAPPED_SQUARES
    else:
        form = (MINIMA if terms.exact else GAPS) if terms.plain else CAPPED_GAPS
    line = max(n_rows, WIDTH)
    space = np.empty(len(queries) * line + WIDTH)
    starts = queries.sum(axis=1) if form == MINIMA else np.zeros(len(queries))
    _sum_differences(panels, queries, form, 0.0, starts, line, space)
    return np.ascontiguousarray(space[:-WIDTH].reshape(-1, line)[:, :n_rows])


@inlined
def _term(form: int, values: Any, value: float, zero: float) -> Any:
    if form == MINIMA:
        return where(values > value, value, values)
    if form == SQUARES:
        return (values - value) * (values - value)
    gap = magnitude(values - value)
    if form == GAPS:
        return gap
    gap = where(gap > zero, gap, zero)  # Turns NaN into 0.
    gap = where(spread(1.0) > gap, gap, 1.0)
    return gap if form == CAPPED_GAPS else gap * gap


@inlined
def _four_sums(form: int, lanes: Any, band: int, width: int, own: Any, at: Any, zero: float) -> Any:
    """Four queries at a time, because one sum would wait for its own last addition."""
    a = b = c = d = spread(0.0)
    for column in range(width):
        values = load(lanes, band + column * WIDTH)
        a = a + _term(form, values, own[at[0] + column], zero)
        b = b + _term(form, values, own[at[1] + column], zero)
        c = c + _term(form, values, own[at[2] + column], zero)
        d = d + _term(form, values, own[at[3] + column], zero)
    return a, b, c, d


@kernel
def _sum_differences(
    panels: Array, queries: Array, form: int, zero: float, starts: Array, line: int, sums: Array
) -> None:
    """``zero`` is an argument because LLVM makes two instructions of a maximum with a literal 0.

    Where nothing rounds, |a - b| = a + b - 2 min(a, b) takes two operations a value and not three.
    """
    n_panels, n_columns, last = len(panels), queries.shape[1], len(queries) - 1
    lanes, own, out = pointer_to(panels), pointer_to(queries), pointer_to(sums)
    factor = -2.0 if form == MINIMA else 1.0
    for turn in range(n_panels):
        # The last panel goes first: it runs over into the next line, which the first then mends.
        panel = turn - 1 if turn else n_panels - 1
        row_sums = spread(0.0)
        for column in range(n_columns if form == MINIMA else 0):
            row_sums = row_sums + load(lanes, (panel * n_columns + column) * WIDTH)
        for left in range(0, n_columns, BAND):
            band, width = (panel * n_columns + left) * WIDTH, min(BAND, n_columns - left)
            for first in range(0, last + 1, 4):
                at = (
                    first * n_columns + left,
                    min(first + 1, last) * n_columns + left,
                    min(first + 2, last) * n_columns + left,
                    min(first + 3, last) * n_columns + left,
                )
                # Each call has a constant form, so that its loop has no branch.
                if form == MINIMA:
                    a, b, c, d = _four_sums(MINIMA, lanes, band, width, own, at, zero)
                elif form == GAPS:
                    a, b, c, d = _four_sums(GAPS, lanes, band, width, own, at, zero)
                elif form == SQUARES:
                    a, b, c, d = _four_sums(SQUARES, lanes, band, width, own, at, zero)
                elif form == CAPPED_GAPS:
                    a, b, c, d = _four_sums(CAPPED_GAPS, lanes, band, width, own, at, zero)
                else:
                    a, b, c, d = _four_sums(CAPPED_SQUARES, lanes, band, width, own, at, zero)
                for place in range(first, min(first + 4, last + 1)):
                    offset = place * line + panel * WIDTH
                    before = load(out, offset) if left else row_sums + starts[place]
                    store(out, offset, before + a * factor)
                    a, b, c = b, c, d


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
