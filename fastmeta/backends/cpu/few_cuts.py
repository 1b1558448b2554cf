"""The sieve for columns with few cuts: comparing with each vectorises, and a lookup does not."""

import numpy as np

from fastmeta.backends.cpu.intrinsics import LARGEST
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.lanes import lowest_bit
from fastmeta.backends.protocol import Array

MAX_CUTS = 6  # Finite ones: a range around each of three quantiles.


@inlined
def _count_cells(run: Array, cuts: Array, cells: Array, above: Array) -> None:
    """Each value's cell, and how many values are present and how many above each cut."""
    c0, c1, c2, c3, c4, c5 = cuts[0], cuts[1], cuts[2], cuts[3], cuts[4], cuts[5]
    n = n0 = n1 = n2 = n3 = n4 = n5 = np.int64(0)
    for row in range(run.size):
        present = abs(run[row]) <= LARGEST
        value = run[row] if present else -np.inf
        a0, a1, a2 = np.int64(value > c0), np.int64(value > c1), np.int64(value > c2)
        a3, a4, a5 = np.int64(value > c3), np.int64(value > c4), np.int64(value > c5)
        n, n0, n1, n2 = n + present, n0 + a0, n1 + a1, n2 + a2
        n3, n4, n5 = n3 + a3, n4 + a4, n5 + a5
        cells[row] = a0 + a1 + a2 + a3 + a4 + a5 if present else MAX_CUTS + 1
    for place, count in enumerate((n, n0, n1, n2, n3, n4, n5, 0)):
        above[place] = count


@inlined
def _marks(cells: Array, kept: int) -> int:
    """A bit for each of the first 64 values that is in a kept cell."""
    marks = 0
    for place in range(64):
        marks |= (kept >> cells[place] & 1) << place
    return marks


@kernel
def add_compared(
    tile: Array,
    starts: Array,
    cuts: Array,
    keep: Array,
    counts: Array,
    base: int,
    caught: Array,
    slots: Array,
    size: Array,
) -> None:
    n_columns, n_classes, n_slots = counts.shape
    n_cells, filled = min(n_slots - 1, MAX_CUTS + 1), size[0]
    cells = np.zeros(tile.shape[1] + 64, np.int64)
    own_cuts, above = np.full(MAX_CUTS + 1, np.inf), np.empty(MAX_CUTS + 2, np.int64)
    for column in range(n_columns):
        kept = 0  # A bit for each cell.
        for cell in range(n_cells):
            own_cuts[cell], kept = cuts[column, cell], kept | keep[column, cell] << cell
        for label in range(n_classes):
            run = tile[column, starts[label] : starts[label + 1]]
            _count_cells(run, own_cuts, cells, above)
            for cell in range(n_cells):
                counts[column, label, cell] += above[cell] - above[cell + 1]
            counts[column, label, n_slots - 1] += run.size - above[0]
            first_slot = base + (column * n_classes + label) * n_slots
            for first in range(0, run.size, 64):
                marks = _marks(cells[np.uint64(first) :], kept)
                marks &= ~(-1 << (run.size - first)) if run.size - first < 64 else -1
                while marks:
                    row = np.uint64(first + lowest_bit(marks))
                    if filled < caught.size:
                        caught[filled], slots[filled] = run[row], first_slot + cells[row]
                    filled, marks = filled + 1, marks & (marks - 1)
    size[0] = filled
