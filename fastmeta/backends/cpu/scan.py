"""A strip is loaded a stretch at a time, and all kernels read each stretch while it is in cache.

Histograms and sieves have tables that would not stay there, so a stretch only leaves them its
buckets, which they count a column at a time afterwards. See ``protocol/scan.py``.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from fastmeta.backends.cpu import row_moments
from fastmeta.backends.cpu.borrowing import borrowed
from fastmeta.backends.cpu.boxes import hash_stretch, interleave_stretch, mark_gaps, spread_bits
from fastmeta.backends.cpu.buckets import count_buckets, find_buckets
from fastmeta.backends.cpu.correlation import add_row_sums
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.moments import add_run_moments, merge_moments, run_deviation
from fastmeta.backends.cpu.scratch import empty
from fastmeta.backends.cpu.sieve import is_tied, sieve_buckets
from fastmeta.backends.cpu.tiles import (
    Places,
    contiguous_rows,
    fetch_rows,
    gather_column,
    places_of,
    transpose_rows,
)
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol import scan as kinds
from fastmeta.backends.protocol.tiles import Strip

# A stretch and the rows that are being fetched for the next fit any second-level cache of 512 KB.
# The size shapes sums, so it does not follow the processor.
STRETCH_VALUES = 20_000
MAX_STRETCH_COLUMNS = 64

_FLOATS, _MATRIX, _INTEGERS = np.empty(0), np.empty((0, 0)), np.empty(0, np.int64)
_WORDS, _NO_LOOKUP = np.empty(0, np.uint64), np.empty((0, 0), np.int32)
# Empty arguments switch a kernel off, so that one compiled loop serves any set of readers.
_IDLE: dict[type, tuple[Any, ...]] = {
    kinds.AddMoments: (_FLOATS, np.empty((0, 0, 0))),
    kinds.AddDeviations: (_FLOATS, _MATRIX, _FLOATS),
    kinds.AddRowSums: (_MATRIX, _FLOATS),
    kinds.MarkGaps: (np.empty(0, np.int32),) * 2,
    kinds.AddHashedKeys: (_MATRIX, _WORDS, _INTEGERS, np.empty((0, 0), np.uint64)),
    kinds.AddInterleavedKeys: (_MATRIX, _INTEGERS, 0, 0, _WORDS),
}
_NO_BUCKETS = _MATRIX, 0, np.empty((0, 0), np.uint16), _NO_LOOKUP, np.empty(0, np.bool_), _MATRIX


def scan(strip: Strip, order: Array, starts: Array, readers: Sequence[kinds.Reader]) -> None:
    if isinstance(strip, np.ndarray) and strip.strides[0] != strip.itemsize:
        strip = contiguous_rows(strip)
    waiting = []
    for reader in readers:
        if isinstance(reader, kinds.AddMoments) and row_moments.suits(strip, reader.scale, starts):
            merge_moments(reader.state, row_moments.summarise(strip, order, starts))
        else:
            waiting.append(reader)
    while waiting and len(order):
        waiting = _scan_once(places_of(strip), order.view(np.uint32), starts, waiting)


def _scan_once(
    places: Places, rows: Array, starts: Array, readers: Sequence[kinds.Reader]
) -> list[kinds.Reader]:
    """Serve one reader of each kind and one that counts, and return the others."""
    arguments, counter = _IDLE.copy(), None
    others: list[kinds.Reader] = []
    for reader in readers:
        if isinstance(reader, kinds.AddHistogram | kinds.AddSieved) and counter is None:
            counter = reader
        elif arguments.get(type(reader), ()) is _IDLE.get(type(reader)):
            arguments[type(reader)] = tuple(reader)  # Numba is slow to type a named tuple.
        else:
            others.append(reader)

    n_columns, n_rows = len(places[0]), len(rows)
    width, length = _stretch_shape(places, n_rows)
    n_bucket_words = -(-n_columns * n_rows // 4) if counter else 0
    n_copies = n_columns * n_rows if isinstance(counter, kinds.AddSieved) else 0
    space = empty((1, width * length + n_bucket_words + n_copies))[0]
    stretch, space = space[: width * length], space[width * length :]
    run: Any = partial(_scan, places, rows, starts, width, stretch, *arguments.values())
    if counter is None:
        run(_NO_BUCKETS)
        return others

    buckets = space[:n_bucket_words].view(np.uint16)[: n_columns * n_rows].reshape(n_columns, -1)
    if isinstance(counter, kinds.AddHistogram):
        bucketing = counter.grid, counter.counts.shape[1] - 1, buckets, *_NO_BUCKETS[3:]
        run(bucketing)
        count_buckets(buckets, counter.counts)
        return others
    (grid, lookup, cuts, keep), counts, base, catch = counter
    tied, lines = np.zeros(n_columns, np.bool_), space[n_bucket_words:].reshape(n_columns, -1)
    bucketing = grid, lookup.shape[1] - 1, buckets, lookup, tied, lines
    run(bucketing)
    values = places, rows, tied, lines
    sieve_buckets(buckets, starts, values, lookup, cuts, keep, counts, base, *catch)
    return others


def _stretch_shape(places: Places, n_rows: int) -> tuple[int, int]:
    """Its columns and rows: long in the direction in which the strip is contiguous."""
    addresses, _, _, _, by_rows = places
    n_columns = len(addresses)
    width = max(STRETCH_VALUES // n_rows, MAX_STRETCH_COLUMNS if by_rows else 1)
    width = -(-n_columns // -(-n_columns // width))
    # An odd number of cache lines, or all columns would share their cache sets.
    return width, min(n_rows, STRETCH_VALUES // width // 16 * 16 + 8)


@kernel
def _scan(
    places: Places,
    rows: Array,
    starts: Array,
    width: int,
    space: Array,
    moments: Any,
    deviations: Any,
    row_sums: Any,
    gaps: Any,
    hashed: Any,
    interleaved: Any,
    bucketing: Any,
) -> None:
    places, rows, starts, space = borrowed((places, rows, starts, space))
    moments, deviations, row_sums, gaps = borrowed((moments, deviations, row_sums, gaps))
    hashed, interleaved, bucketing = borrowed((hashed, interleaved, bucketing))
    addresses, sizes, _, n_source_rows, by_rows = places
    length, (affine, sums), (weights, marks) = space.size // width, row_sums, gaps
    spread = spread_bits(interleaved[2], interleaved[3])
    for left in range(0, addresses.size, width):
        right, label = min(left + width, addresses.size), 0
        for first in range(0, rows.size, length):
            some, coming = rows[first : first + length], rows[first + length : first + 2 * length]
            tile = space[: (right - left) * some.size].reshape(right - left, some.size)
            if by_rows:
                transpose_rows(places, left, some, tile)
            while starts[label + 1] <= first:
                label += 1
            share = -(-coming.size // len(tile)) if by_rows else 0
            for k in range(len(tile)):
                if by_rows:  # Memory delivers the next stretch while this one is worked on.
                    fetch_rows(places, left, right, coming[k * share : (k + 1) * share])
                else:
                    gather_column(addresses, sizes, n_source_rows, left + k, some, tile[k])
                _add_runs(tile[k], left + k, first, starts, label, moments, deviations)
                _keep_buckets(tile[k], left + k, first, bucketing)
            if sums.size:
                add_row_sums(tile, affine[left:right], sums[first : first + length])
            if marks.size:
                mark_gaps(tile, weights[left:right], marks[first : first + length])
            if hashed[3].size:
                hash_stretch(tile, left, first, *hashed)
            if interleaved[4].size:
                interleave_stretch(tile, left, first, spread, *interleaved)


@inlined
def _add_runs(
    line: Array, column: int, first: int, starts: Array, label: int, moments: Any, deviations: Any
) -> None:
    """``line`` starts at place ``first`` of the order, within class ``label``."""
    (moment_scale, state), (scale, means, totals) = moments, deviations
    while (state.size or totals.size) and starts[label] < min(first + line.size, starts[-1]):
        run = line[max(starts[label] - first, 0) : starts[label + 1] - first]
        if state.size:
            add_run_moments(run, moment_scale[column], state[column, label])
        if totals.size:
            totals[column] += run_deviation(run, scale[column], means[column, label])
        label += 1


@inlined
def _keep_buckets(line: Array, column: int, first: int, bucketing: Any) -> None:
    """A sieve has to look at most values of a column that is full of ties: those are kept too."""
    grid, n_buckets, buckets, lookup, tied, lines = bucketing
    if n_buckets:
        own = buckets[column, first : first + line.size]
        find_buckets(line, grid[column], n_buckets, own)
        if tied.size and first == 0:
            tied[column] = is_tied(own, lookup[column])
        if tied.size and tied[column]:
            copy = lines[column, first : first + line.size]
            for row in range(line.size):
                copy[row] = line[row]
