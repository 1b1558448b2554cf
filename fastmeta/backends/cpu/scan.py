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
from fastmeta.backends.cpu.intrinsics import prefetch
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.moments import add_run_moments, merge_moments, run_deviation
from fastmeta.backends.cpu.scratch import empty
from fastmeta.backends.cpu.sieve import is_tied, sieve_buckets
from fastmeta.backends.cpu.stretches import Stretches
from fastmeta.backends.cpu.tiles import (
    Places,
    contiguous_rows,
    fetch_row,
    gather_stretch,
    places_of,
    transpose_rows,
)
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol import scan as kinds
from fastmeta.backends.protocol.tiles import Strip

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
_NO_BUCKETS = (
    _MATRIX,
    0,
    np.empty((0, 0), np.uint16),
    np.empty(0, np.int32),
    _NO_LOOKUP,
    np.empty(0, np.bool_),
    _MATRIX,
)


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
    width, length, band, stretches = Stretches.of(places, rows, starts)
    n_bucket_words = -(-n_columns * n_rows // 4) if counter else 0
    n_copies = n_columns * n_rows if isinstance(counter, kinds.AddSieved) else 0
    space = empty((1, width * length + n_bucket_words + n_copies))[0]
    stretch, space = space[: width * length], space[width * length :]
    layout = places, rows, starts, stretches, band, width, stretch
    run: Any = partial(_scan, *layout, *arguments.values())
    if counter is None:
        run(_NO_BUCKETS)
        return others

    buckets = space[:n_bucket_words].view(np.uint16)[: n_columns * n_rows].reshape(n_columns, -1)
    words = np.empty(length, np.int32)
    if isinstance(counter, kinds.AddHistogram):
        bucketing = counter.grid, counter.counts.shape[1] - 1, buckets, words, *_NO_BUCKETS[4:]
        run(bucketing)
        count_buckets(buckets, counter.counts)
        return others
    (grid, lookup, cuts, keep), counts, base, catch = counter
    tied, lines = np.zeros(n_columns, np.bool_), space[n_bucket_words:].reshape(n_columns, -1)
    bucketing = grid, lookup.shape[1] - 1, buckets, words, lookup, tied, lines
    run(bucketing)
    values = places, rows, tied, lines
    sieve_buckets(buckets, starts, values, lookup, cuts, keep, counts, base, *catch)
    return others


@kernel
def _scan(
    places: Places,
    rows: Array,
    starts: Array,
    stretches: Array,
    band: int,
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
    (affine, sums), (weights, marks), n_columns = row_sums, gaps, places[0].size
    spread, by_rows, done = spread_bits(interleaved[2], interleaved[3]), places[4], 0
    while done < len(stretches):
        end = done + 1
        while end < len(stretches) and stretches[end, 2] == stretches[done, 2]:
            end += 1
        for left in range(0, n_columns, width):
            right, due = min(left + width, n_columns), stretches[done, 2] * band
            for number in range(done, end):
                first, stop = stretches[number, 0], stretches[number, 1]
                some = rows[first:stop]
                tile = space[: (right - left) * some.size].reshape(right - left, some.size)
                if by_rows:
                    transpose_rows(places, left, some, tile, band == 0)
                label, share = _class_at(starts, first), -(-some.size // len(tile))
                for k in range(len(tile)):
                    if not by_rows:
                        gather_stretch(places, left + k, some, due, tile[k])
                    elif band:  # Memory delivers the next band while this one is worked on.
                        ahead = due + band + k * share
                        for row in range(ahead, min(ahead + share, due + band + some.size)):
                            fetch_row(places, left, right, row)
                    _add_runs(tile[k], left + k, first, starts, label, moments, deviations)
                    _keep_buckets(tile[k], left + k, first, number == 0, bucketing)
                due += some.size
                if sums.size:
                    add_row_sums(tile, affine[left:right], sums[first:stop])
                if marks.size:
                    mark_gaps(tile, weights[left:right], marks[first:stop])
                if hashed[3].size:
                    hash_stretch(tile, left, first, *hashed)
                if interleaved[4].size:
                    interleave_stretch(tile, left, first, spread, *interleaved)
        done = end


@inlined
def _class_at(starts: Array, place: int) -> int:
    low, high = 0, starts.size - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if starts[middle] <= place else (low, middle)
    return low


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
def _keep_buckets(line: Array, column: int, first: int, is_first: bool, bucketing: Any) -> None:
    """A sieve has to look at most values of a column that is full of ties: those are kept too."""
    grid, n_buckets, buckets, words, lookup, tied, lines = bucketing
    if n_buckets:
        own = buckets[column, first : first + line.size]
        find_buckets(line, grid[column], n_buckets, own, words)
        for offset in range(own.nbytes, 2 * min(own.nbytes, 1024), 64):
            prefetch(np.int64(own.ctypes.data) + offset)  # Where the next stretch will write.
        if tied.size and is_first:
            tied[column] = is_tied(own, lookup[column])
        if tied.size and tied[column]:
            copy = lines[column, first : first + line.size]
            for row in range(line.size):
                copy[row] = line[row]
