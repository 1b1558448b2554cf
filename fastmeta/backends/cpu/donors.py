"""The nearest donors of gaps. See ``protocol/donors.py``.

All queries pass one panel of rows before the next is read. Its distances never leave the registers,
unless one of them is under the bar of one of the query's gaps.
"""

from typing import Any

import numpy as np

from fastmeta.backends.cpu.jit import inlined, kernel, read_only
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
from fastmeta.backends.cpu.scratch import aligned_zeros
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.donors import DROPPED_BITS

PANEL = 2 * WIDTH  # Rows. One sum of lanes alone would wait for its own last addition.
LINE = 2 * PANEL  # A column of a panel: its values, 0 for a gap, and then their presence as 1 or 0.
BAND = 48  # This many columns of a panel stay in the first-level cache for all queries.
HALF_STEP = 1 << (DROPPED_BITS - 1)
SLACK, TINY = 2.0 ** (DROPPED_BITS - 50), 1e-300  # More than rounding takes off a distance.
STRIDE = 31  # A prime stride avoids aliasing with periodic data.


def nearest_donors(
    table: Array, scales: Array, n_numeric: int, queries: Array, gaps: Array, k: int
) -> tuple[Array, Array]:
    is_gap, n_columns = np.isnan(queries), len(table)
    n_gaps = is_gap.sum(axis=1)
    # Queries with as many gaps follow each other, so that the lengths of loops are predicted.
    turn = np.argsort(n_gaps, kind="stable")
    # A query lists the columns that it has, and then its gaps. ``bounds`` cuts the former into
    # bands of numbers, and the levels.
    columns = np.argsort(is_gap[turn], axis=1, kind="stable")
    before = np.zeros((len(queries), n_columns + 1), np.int64)
    np.cumsum(~is_gap[turn], axis=1, out=before[:, 1:])
    bounds = before.take([*range(0, max(n_numeric, 1), BAND), n_numeric, n_columns], axis=1)
    with np.errstate(over="ignore"):
        values = np.take_along_axis(queries[turn] * scales, columns, axis=1)
    asking = values, (columns * LINE).astype(np.uint32), bounds, (n_gaps.cumsum() - n_gaps)[turn]
    space = aligned_zeros(n_columns + 2, LINE), aligned_zeros(len(queries), PANEL)
    rows = np.full((len(gaps), k), -1, np.int32)
    distances = np.full(rows.shape, np.inf)

    def search(candidates: Array, bars: Array) -> None:
        highest_bars = np.full(len(queries), np.inf)
        lists = bars, highest_bars, rows, distances
        _nearest_donors(read_only(candidates), scales, *asking, *space, *lists)

    # In a sorted table every row would be the nearest so far. A shuffled sample sets bars first.
    sample = np.random.default_rng(0).permutation(table.shape[1] // STRIDE) * STRIDE
    search(table.take(sample, axis=1), np.full(len(rows), np.inf))
    bars = distances[:, -1] * (1 + SLACK) + TINY
    rows[:], distances[:] = -1, np.inf
    search(table, bars)
    return rows, distances


@inlined
def _pack(table: Array, scales: Array, top: int, panel: Array) -> None:
    """The line after the columns counts each row's values."""
    n_columns, size = len(table), min(PANEL, table.shape[1] - top)
    source, lanes = pointer_to(table), pointer_to(panel)
    for first in range(0, PANEL, WIDTH):
        counts = spread(0.0)
        for column in range(n_columns):
            start, place = column * table.shape[1] + top + first, column * LINE + first
            if size == PANEL:
                values = load(source, start)
            else:
                for lane in range(WIDTH):
                    lanes[place + lane] = source[start + lane] if first + lane < size else np.nan
                values = load(lanes, place)
            is_present = values <= np.inf
            store(lanes, place, where(is_present, values * scales[column], 0.0))
            store(lanes, place + PANEL, where(is_present, 1.0, 0.0))
            counts = counts + load(lanes, place + PANEL)
        store(lanes, n_columns * LINE + first, counts)


@inlined
def _difference(lanes: Any, place: int, value: float) -> Any:
    return load(lanes, place) - load(lanes, place + PANEL) * value


@inlined
def _add_squares(
    lanes: Any, places: Any, values: Any, start: int, stop: int, low: Any, high: Any
) -> Any:
    for at in range(start, stop):
        a = _difference(lanes, places[at], values[at])
        b = _difference(lanes, places[at] + WIDTH, values[at])
        low, high = low + a * a, high + b * b
    return low, high


@inlined
def _under(lanes: Any, place: int, bar: float) -> Any:
    """A bit for each row of the panel."""
    low, high = load(lanes, place), load(lanes, place + WIDTH)
    return to_bits(spread(bar) > low) | to_bits(spread(bar) > high) << WIDTH


@inlined
def _admit(rows: Any, distances: Any, first: int, last: int, row: int, distance: float) -> Any:
    """Gives the list's new bar: anything from there up would round to its last distance or more."""
    bits = (np.float64(distance).view(np.int64) + HALF_STEP) >> DROPPED_BITS << DROPPED_BITS
    distance = np.int64(bits).view(np.float64)
    if distance < distances[last]:
        slot = last
        while slot > first and distance < distances[slot - 1]:
            distances[slot], rows[slot] = distances[slot - 1], rows[slot - 1]
            slot -= 1
        distances[slot], rows[slot] = distance, row
    bits = np.float64(distances[last]).view(np.int64)
    return np.int64(bits - HALF_STEP).view(np.float64) if bits else 0.0


@kernel
def _nearest_donors(
    table: Array,
    scales: Array,
    query_values: Array,
    query_places: Array,
    bounds: Array,
    first_gaps: Array,
    panel: Array,
    partial_sums: Array,
    bars: Array,
    highest_bars: Array,
    rows: Array,
    distances: Array,
) -> None:
    n_columns, last_band, k = len(table), bounds.shape[1] - 3, rows.shape[1]
    lanes, sums = pointer_to(panel), pointer_to(partial_sums)
    values, places = pointer_to(query_values), pointer_to(query_places)
    best_rows, best_distances = pointer_to(rows), pointer_to(distances)
    counts, means = n_columns * LINE, (n_columns + 1) * LINE
    for top in range(0, table.shape[1], PANEL):
        _pack(table, scales, top, panel)
        for band in range(last_band + 1):
            for query in range(len(bounds)):
                start = query * n_columns
                low = high = spread(0.0)
                if band:
                    low, high = load(sums, query * PANEL), load(sums, query * PANEL + WIDTH)
                left, right = start + bounds[query, band], start + bounds[query, band + 1]
                low, high = _add_squares(lanes, places, values, left, right, low, high)
                if band < last_band:
                    store(sums, query * PANEL, low)
                    store(sums, query * PANEL + WIDTH, high)
                    continue

                gaps, stop = start + bounds[query, band + 2], start + n_columns
                for at in range(right, gaps):
                    a = _difference(lanes, places[at], values[at])
                    b = _difference(lanes, places[at] + WIDTH, values[at])
                    square = scales[places[at] // LINE] ** 2
                    low = low + where(magnitude(a) > 0.0, square, 0.0)
                    high = high + where(magnitude(b) > 0.0, square, 0.0)
                n_low, n_high = load(lanes, counts), load(lanes, counts + WIDTH)
                for at in range(gaps, stop):
                    n_low = n_low - load(lanes, places[at] + PANEL)
                    n_high = n_high - load(lanes, places[at] + PANEL + WIDTH)
                bar = highest_bars[query]
                if not to_bits(n_low * bar > low) | to_bits(n_high * bar > high):
                    continue

                store(lanes, means, low / n_low)  # NaN, which is under no bar, if none is shared.
                store(lanes, means + WIDTH, high / n_high)
                highest = 0.0
                for at in range(gaps, stop):
                    gap = first_gaps[query] + at - gaps
                    bar, first, last = bars[gap], gap * k, gap * k + k - 1
                    close = _under(lanes, means, bar) & ~_under(lanes, places[at] + PANEL, 1.0)
                    while close:
                        lane = lowest_bit(close)
                        row, distance = top + lane, lanes[means + lane]
                        own = _admit(best_rows, best_distances, first, last, row, distance)
                        bar = min(bar, own)
                        close &= (close - 1) & _under(lanes, means, bar)
                    bars[gap], highest = bar, max(highest, bar)
                highest_bars[query] = highest
