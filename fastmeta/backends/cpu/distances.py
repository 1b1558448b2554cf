"""The distances between rows. See ``protocol/distances.py``."""

from typing import Any

import numpy as np

from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.lanes import (
    WIDTH,
    count_bits,
    load,
    lowest_bit,
    magnitude,
    pointer_to,
    spread,
    store,
    to_bits,
    where,
)
from fastmeta.backends.cpu.scratch import empty
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.distances import Terms

BAND = 128  # This many columns of a panel stay in the first-level cache for all queries.
GAPS, CAPPED_GAPS, MINIMA, SQUARES, CAPPED_SQUARES = range(5)
# Distances that tie in single precision differ by less than this share, or this amount.
SINGLE, TINY = 2.0**-22, 1e-37
N_SETS, SAMPLED_ROWS = 64, 4096


def sum_differences(panels: Array, n_rows: int, queries: Array, terms: Terms) -> Array:
    if terms.squared:
        form = SQUARES if terms.plain else CAPPED_SQUARES
    else:
        form = (MINIMA if terms.exact else GAPS) if terms.plain else CAPPED_GAPS
    line = max(n_rows, WIDTH)
    space = empty((1, len(queries) * line + WIDTH))[0]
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
    """Four queries at a time, because one sum would wait for its own last addition.

    Times a 1 that LLVM cannot see, the additions go to the multipliers, which would stand idle.
    """
    a = b = c = d = spread(0.0)
    one = 1.0 if form >= SQUARES else zero + 1  # A square is fused already.
    for column in range(width):
        values = load(lanes, band + column * WIDTH)
        a = a + _term(form, values, own[at[0] + column], zero) * one
        b = b + _term(form, values, own[at[1] + column], zero) * one
        c = c + _term(form, values, own[at[2] + column], zero) * one
        d = d + _term(form, values, own[at[3] + column], zero) * one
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


def in_whole_lanes(distances: Array, groups: Array) -> tuple[Array, Array]:
    """A tile with at least WIDTH rows, and a copy of the groups that lanes can hold."""
    if not (lacking := max(WIDTH - distances.shape[1], 0)):
        return distances, groups.astype(np.float64)
    padded = np.pad(distances, [(0, 0), (0, lacking)], constant_values=np.inf)
    return padded, np.append(groups, np.full(lacking, np.nan))


def nearest_outside(distances: Array, queries: Array, groups: Array, k: int) -> tuple[Array, Array]:
    rows, nearest = np.full((len(queries), k), -1, np.int32), np.full((len(queries), k), np.inf)
    own = groups[queries].astype(np.float64)
    _nearest_outside(*in_whole_lanes(distances, groups), own, np.empty(N_SETS), rows, nearest)
    return rows, nearest


@inlined
def _first_bar(
    tile: Any, line: int, n_rows: int, groups: Any, own: float, k: int, least: Any
) -> Any:
    """The k-th of the minima of some disjoint sets of rows, which k rows are sure to be under.

    A list that starts from it changes a fifth as often.
    """
    for first in range(0, N_SETS, WIDTH):
        minima = spread(np.inf)
        for top in range(first, min(n_rows, SAMPLED_ROWS) - WIDTH + 1, N_SETS):
            d, is_outside = load(tile, line + top), magnitude(load(groups, top) - own) > 0.0
            minima = where(is_outside, where(minima > d, d, minima), minima)
        store(least, first, minima)
    bar = np.inf
    for slot in range(N_SETS):
        rank = 0
        for first in range(0, N_SETS, WIDTH):
            rank += count_bits(to_bits(load(least, first) <= least[slot]))
        bar = min(bar, least[slot] if rank >= k else np.inf)
    return bar * (1 + SINGLE) + TINY


@kernel
def _nearest_outside(
    distances: Array, groups: Array, own_groups: Array, least: Array, rows: Array, nearest: Array
) -> None:
    n_rows, last = distances.shape[1], rows.shape[1] - 1
    tile, lanes = pointer_to(distances), pointer_to(groups)
    for place in range(own_groups.size):
        own, line = own_groups[place], place * n_rows
        bar = _first_bar(tile, line, n_rows, lanes, own, last + 1, pointer_to(least))
        for start in range(0, n_rows, WIDTH):
            top = min(start, n_rows - WIDTH)  # The last lanes step back to be whole.
            close = to_bits(spread(bar) > load(tile, line + top))
            if not close:
                continue
            outside = to_bits(magnitude(load(lanes, top) - own) > 0.0)
            close = (close & outside) >> (start - top)
            while close:
                row = start + lowest_bit(close)
                close &= close - 1
                distance = tile[line + row]
                if np.float32(distance) >= np.float32(nearest[place, last]):
                    continue
                slot = last
                while slot and np.float32(distance) < np.float32(nearest[place, slot - 1]):
                    nearest[place, slot] = nearest[place, slot - 1]
                    rows[place, slot] = rows[place, slot - 1]
                    slot -= 1
                nearest[place, slot], rows[place, slot] = distance, row
                bar = min(bar, np.float64(np.float32(nearest[place, last])))
