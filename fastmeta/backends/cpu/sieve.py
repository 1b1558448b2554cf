"""The sieve: a lookup settles most values, and a search the rest."""

from typing import Any

import numpy as np

from fastmeta.backends.cpu.borrowing import borrowed
from fastmeta.backends.cpu.buckets import fetch_table
from fastmeta.backends.cpu.intrinsics import bits_of, prefetch
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.tiles import column_place, value_at
from fastmeta.backends.protocol import Array

PROBE = 128  # Rows that show whether a column is full of ties.
# A guess holds for a value whose bits, under its mask, are those of its tie.
TIE, MASK, CELL = range(3)


@inlined
def _count_settled(
    buckets: Array, lookup: Array, counts: Array, doubtful: Array, place: Any, rows: Array
) -> int:
    """Count the rows whose bucket settles their cell. List the others, and fetch their values."""
    n_doubtful = 0
    for row in range(buckets.size):
        entry = lookup[buckets[row]]
        if entry >= 0:
            counts[np.uint32(entry)] += 1
        else:
            prefetch(place[0] + place[1] * np.int64(rows[row]))
            doubtful[np.uint64(n_doubtful)] = row
            n_doubtful += 1
    return n_doubtful


@inlined
def is_tied(buckets: Array, lookup: Array) -> bool:
    n_doubtful = 0
    for bucket in buckets[:PROBE]:
        n_doubtful += lookup[bucket] < 0
    return 8 * n_doubtful > min(PROBE, buckets.size)


@inlined
def _make_guesses(cuts: Array, keep: Array, guesses: Array) -> None:
    """For each entry of a lookup, plus ``len(cuts)``: the next cell that holds a single value."""
    single, tie = 0, bits_of(-0.0)  # No value has these bits once 0 is added to it.
    for cell in range(cuts.size - 1, -1, -1):
        if cell and not keep[cell] and np.nextafter(cuts[cell - 1], np.inf) == cuts[cell]:
            single, tie = cell, bits_of(cuts[cell] + 0.0)
        guess = guesses[cuts.size + ~cell]
        guess[TIE], guess[MASK], guess[CELL] = tie, -1, single
    for cell in range(cuts.size + 1):
        guesses[cuts.size + cell, MASK], guesses[cuts.size + cell, CELL] = 0, cell


@inlined
def _count_guessed(
    run: Array, buckets: Array, lookup: Array, guesses: Array, counts: Array, doubtful: Array
) -> int:
    """Like ``_count_settled``, where many rows hold a value that has a cell to itself."""
    n_doubtful, n_cells = 0, counts.size - 1
    for row in range(run.size):
        guess = np.uint32(n_cells + lookup[buckets[row]])
        if (bits_of(run[row] + 0.0) ^ guesses[guess, TIE]) & guesses[guess, MASK]:
            doubtful[np.uint64(n_doubtful)] = row
            n_doubtful += 1
        else:
            counts[np.uint64(guesses[guess, CELL])] += 1
    return n_doubtful


@inlined
def _find_cell(value: float, bucket: int, lookup: Array, cuts: Array) -> int:
    cell: int = ~lookup[np.uint64(bucket)]
    beyond = lookup[np.uint64(bucket + 1)]
    width = (beyond ^ (beyond >> 31)) - cell
    while width > 4:
        half = width // 2
        cell += half * (cuts[np.uint64(cell + half - 1)] < value)
        width -= half
    while cuts[np.uint64(cell)] < value:
        cell += 1
    return cell


@kernel
def sieve_buckets(
    buckets: Array,
    starts: Array,
    values: Any,
    lookup: Array,
    cuts: Array,
    keep: Array,
    counts: Array,
    base: int,
    caught: Array,
    slots: Array,
    size: Array,
) -> None:
    """``lines`` holds the ``tied`` columns. Of the others, the doubtful values are read again."""
    places, rows, tied, lines = borrowed(values)
    buckets, lookup, cuts, keep, counts = borrowed((buckets, lookup, cuts, keep, counts))
    n_columns, n_classes, n_slots = counts.shape
    doubtful, looked_at, filled = np.empty(rows.size, np.uint32), np.empty(rows.size), size[0]
    guesses = np.zeros((2 * n_slots * tied.any(), 3), np.int64)
    for column in range(n_columns):
        own_lookup, own_cuts, own_keep = lookup[column], cuts[column], keep[column]
        fetch_table(own_lookup, rows.size), fetch_table(counts[column], rows.size)
        fetch_table(own_cuts, rows.size)
        place, is_copied = column_place(places, column), tied[column]
        guessing = tied[column] and rows.size > 4 * n_slots
        if guessing:
            _make_guesses(own_cuts, own_keep, guesses)
        for label in range(n_classes):
            first, stop = starts[label], starts[label + 1]
            run, own, by_cell = (
                lines[column, first:stop],
                buckets[column, first:stop],
                counts[column, label],
            )
            own_rows = rows[first:stop]
            if guessing:
                n_doubtful = _count_guessed(run, own, own_lookup, guesses, by_cell, doubtful)
            else:
                n_doubtful = _count_settled(own, own_lookup, by_cell, doubtful, place, own_rows)
            for k in range(n_doubtful):
                row = doubtful[k]
                looked_at[k] = run[row] if is_copied else value_at(place, own_rows[row])
            first_slot = base + (column * n_classes + label) * n_slots
            for k in range(n_doubtful):
                value = looked_at[k]
                cell = _find_cell(value, own[doubtful[k]], own_lookup, own_cuts)
                by_cell[np.uint64(cell)] += 1
                if filled < caught.size:
                    caught[np.uint64(filled)], slots[np.uint64(filled)] = value, first_slot + cell
                filled += own_keep[np.uint64(cell)]
    size[0] = filled
