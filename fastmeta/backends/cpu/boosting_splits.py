"""The best split of each node of a level. See ``protocol/boosting.py``.

A level's histograms are built from all the tree's rows, four columns at a time, and scanned at
once. That costs more additions than taking a sibling's from its parent's, but levels can then try
different columns, no row is ever moved, and the histograms stay in the first-level cache.
"""

from typing import Any

import numpy as np

from fastmeta.backends.cpu.jit import inlined
from fastmeta.backends.cpu.vectors import (
    add_to,
    after,
    as_float,
    bits,
    data,
    greatest,
    load,
    load_fields,
    store,
    where,
)
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.boosting import MAX_BINS

AT_ONCE = 4
LANES = 8
CACHE_LINE = 16  # In int32.
NODE_CELLS = AT_ONCE * MAX_BINS + 24  # No power of two, or all nodes would share their cache sets.
COLUMN, MISSING_RIGHT, KEY = range(3)
"""A node's split. A key is the bits of the gain, with ``MAX_BINS - 1 - bin`` in the lowest."""
BIN_BITS = MAX_BINS - 1
REVERSED_BINS = np.arange(BIN_BITS, -1, -1, dtype=np.int32)

Cell = tuple[int, ...]
"""Only its length matters: the width of a cell, known when the kernel is compiled."""


@inlined
def _fill(histograms: Any, codes: Any, nodes: Any, cells: Any, runs: Array, cell: Cell) -> None:
    width = len(cell)
    for run in range(len(runs)):
        for row in range(runs[run, 0], runs[run, 1]):
            value, own = (
                load(cells, row * width, cell),
                after(histograms, nodes[row] * NODE_CELLS * width),
            )
            bins = codes[0][row], codes[1][row], codes[2][row], codes[3][row]
            add_to(own, bins[0] * width, value)
            add_to(own, (MAX_BINS + bins[1]) * width, value)
            add_to(own, (2 * MAX_BINS + bins[2]) * width, value)
            add_to(own, (3 * MAX_BINS + bins[3]) * width, value)


@inlined
def _clear(histogram: Any, n_bins: int, cell: Cell) -> None:
    zeros = load(histogram, 0, CACHE_LINE) * 0
    for first in range(0, n_bins * len(cell), CACHE_LINE):
        store(histogram, first, zeros)


@inlined
def _accumulate(histogram: Any, n_bins: int, cell: Cell) -> None:
    running = load(histogram, 0, cell) * 0
    for first in range(0, n_bins, LANES):
        for place in range(LANES):
            running = running + load(histogram, (first + place) * len(cell), cell)
            store(histogram, (first + place) * len(cell), running)


@inlined
def _best_key(cumulative: Any, n_bins: int, total: Any, rule: Any, cell: Cell) -> int:
    bins = data(REVERSED_BINS)
    best = load(bins, 0, LANES) * 0
    whole = np.float32(total[0]) + np.float32(2 * rule.l2)
    inverse = np.float32(1) / whole
    for first in range(0, n_bins, LANES):
        sums = load_fields(cumulative, first * len(cell), LANES, cell)
        left, right = sums[0], total[0] - sums[0]
        a, b = as_float(left) + rule.l2, as_float(right) + rule.l2
        squares = as_float(left * 0)
        for field in range(1, len(cell)):
            excess = as_float(sums[field]) - a * (np.float32(total[field]) * inverse)
            squares = squares + excess * excess
        keys = bits(squares / (a * b) * whole) & ~BIN_BITS | load(bins, first, LANES)
        allowed = (left >= rule.min_hessian) & (right >= rule.min_hessian)
        best = where(allowed & (keys > best), keys, best)
    return int(greatest(best))


@inlined
def _offer(split: Any, column: int, missing_right: int, key: int) -> None:
    if key > split[KEY] | BIN_BITS:
        split[COLUMN], split[MISSING_RIGHT], split[KEY] = column, missing_right, key


@inlined
def _scan(
    cumulative: Any, n_bins: int, column: int, total: Any, split: Any, rule: Any, cell: Cell
) -> None:
    for missing_right in range(2):
        _offer(split, column, missing_right, _best_key(cumulative, n_bins, total, rule, cell))
        if not cumulative[0]:
            break
        missing = load(cumulative, 0, cell)
        for place in range(n_bins):
            store(
                cumulative, place * len(cell), load(cumulative, place * len(cell), cell) - missing
            )


@inlined
def find_splits(
    training: Any, columns: Array, runs: Array, n_open: int, work: Any, rule: Any, cell: Cell
) -> None:
    """Fills ``work.splits`` for the first ``n_open`` nodes of ``work.open``."""
    table, n_rows, stride = data(training.codes), training.codes.shape[1], MAX_BINS
    histograms, opened, total = data(work.histograms), data(work.open), data(work.total)
    size, n_columns = NODE_CELLS * len(cell), len(columns)
    while columns[n_columns - 1] < 0:
        n_columns -= 1
    for first in range(0, n_columns, AT_ONCE):
        count = min(AT_ONCE, n_columns - first)
        codes = (
            after(table, columns[first] * n_rows),
            after(table, columns[first + min(1, count - 1)] * n_rows),
            after(table, columns[first + min(2, count - 1)] * n_rows),
            after(table, columns[first + count - 1] * n_rows),
        )
        # Rows in other nodes, and spare slots, add to histograms that nobody reads.
        for place in range(n_open):
            own = after(histograms, opened[place] * size)
            for slot in range(count):
                n_bins = training.n_bins[columns[first + slot]]
                _clear(after(own, slot * stride * len(cell)), n_bins, cell)
        _fill(histograms, codes, data(work.nodes), data(work.cells), runs, cell)
        n_kept = 0
        for place in range(n_open):
            node = opened[place]
            own, split = after(histograms, node * size), after(data(work.splits), 3 * node)
            for slot in range(count):
                n_bins = training.n_bins[columns[first + slot]]
                _accumulate(after(own, slot * stride * len(cell)), n_bins, cell)
            store(total, 0, load(own, (training.n_bins[columns[first]] - 1) * len(cell), cell))
            if total[0] < 2 * rule.min_hessian:
                continue
            opened[n_kept] = node
            n_kept += 1
            for slot in range(count):
                column, cumulative = columns[first + slot], after(own, slot * stride * len(cell))
                _scan(cumulative, training.n_bins[column], column, total, split, rule, cell)
        if not (n_open := n_kept):
            return
