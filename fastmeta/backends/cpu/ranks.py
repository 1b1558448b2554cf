"""Ranks, and the rank correlation of columns with gaps. See ``protocol/ranks.py``.

NumPy sorts integers several times faster than it finds an order. So each value's row goes into the
low bits of a key that sorts as the value does, and the rare near-ties are put right afterwards.
"""

import numpy as np

from fastmeta.backends.cpu.intrinsics import LARGEST, add_product, bits_of
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.scratch import empty
from fastmeta.backends.protocol import Array

LAST_KEY = 2**63 - 1
STRETCH = 512


def rank(lines: Array, ranks: Array) -> None:
    keys, row_bits = empty(lines.shape).view(np.int64), lines.shape[1].bit_length()
    _pack(lines, row_bits, keys)
    keys.sort(axis=1)
    _unpack(lines, row_bits, keys, ranks)


@inlined
def _sort_key(value: float) -> int:
    bits = bits_of(value + 0.0)  # Adding zero turns -0 into 0.
    return bits ^ (bits >> 63 & LAST_KEY) if abs(value) <= LARGEST else LAST_KEY


@kernel
def _pack(lines: Array, row_bits: int, keys: Array) -> None:
    for column in range(len(lines)):
        for row in range(lines.shape[1]):
            keys[column, row] = _sort_key(lines[column, row]) >> row_bits << row_bits | row


@inlined
def _run_end(keys: Array, first: int, row_bits: int) -> int:
    stop = first + 1
    while stop < keys.size and keys[stop] >> row_bits == keys[first] >> row_bits:
        stop += 1
    return stop


@kernel
def _rank_run(line: Array, row_bits: int, run: Array, n_below: int, ranks: Array) -> None:
    """These keys agree in their high bits, so the bits that made room for the row decide."""
    mask = (1 << row_bits) - 1
    is_sorted = True
    for place in range(run.size):
        row = run[place] & mask
        run[place] = (_sort_key(line[row]) & mask) << row_bits | row
        is_sorted &= place == 0 or run[place - 1] < run[place]
    if not is_sorted:
        run.sort()
    first = 0
    while first < run.size:
        stop = _run_end(run, first, row_bits)
        for place in range(first, stop):
            ranks[run[place] & mask] = 2 * n_below + first + stop + 1
        first = stop


@kernel
def _unpack(lines: Array, row_bits: int, keys: Array, ranks: Array) -> None:
    mask = (1 << row_bits) - 1
    for column in range(len(lines)):
        own, out, first = keys[column], ranks[column], 0
        while first < own.size:
            stop = _run_end(own, first, row_bits)
            if own[first] | mask == LAST_KEY:
                for place in range(first, stop):
                    out[own[place] & mask] = 0
            elif stop == first + 1:
                out[np.uint64(own[first] & mask)] = 2 * stop
            else:
                _rank_run(lines[column], row_bits, own[first:stop], first, out)
            first = stop


def correlate_shared(line: Array, ranks: Array) -> Array:
    r, drops = np.empty(len(ranks)), np.empty((2, len(line) + 1), np.int32)
    gaps = np.empty((2, len(line) + 1), np.uint32)
    _correlate_shared(line, ranks, gaps, drops, np.empty((2, STRETCH), np.int32), r)
    return r


@inlined
def _list_gaps(line: Array, rows: Array) -> Array:
    size = 0
    for row in range(line.size):
        rows[np.uint64(size)] = row
        size += line[row] == 0
    return rows[:size]


@inlined
def _find_drops(line: Array, lost: Array, drops: Array) -> int:
    """``drops[rank // 2]``: how far a rank falls without those rows. Gives how many had a value."""
    drops[:] = 0
    for row in lost:
        drops[np.uint32(line[row] >> 1)] += 1
    below = np.int32(0)
    for place in range(1, drops.size):
        tied = drops[place]
        drops[place] = 2 * below + tied
        below += tied
    return int(below)


@kernel
def _correlate_shared(
    line: Array, ranks: Array, gaps: Array, drops: Array, fallen: Array, r: Array
) -> None:
    own_gaps, of_x, of_y = _list_gaps(line, gaps[0]), drops[0], drops[1]
    for column in range(len(ranks)):
        other = ranks[column]
        n_lost = _find_drops(line, _list_gaps(other, gaps[1]), of_x)
        _find_drops(other, own_gaps, of_y)
        centre = np.float64(line.size - own_gaps.size - n_lost + 1)
        xx = yy = xy = 0.0
        for first in range(0, line.size, STRETCH):
            a, b = line[first : first + STRETCH], other[first : first + STRETCH]
            # The look-ups go first, so that the arithmetic can be vectorised.
            for row in range(a.size):
                fallen[0, row] = of_x[np.uint32(a[row] >> 1)]
                fallen[1, row] = of_y[np.uint32(b[row] >> 1)]
            for row in range(a.size):
                is_shared = (a[row] > 0) & (b[row] > 0)
                x = (np.float64(np.int32(a[row] - fallen[0, row])) - centre) * is_shared
                y = (np.float64(np.int32(b[row] - fallen[1, row])) - centre) * is_shared
                xx, yy, xy = add_product(xx, x, x), add_product(yy, y, y), add_product(xy, x, y)
        r[column] = xy / np.sqrt(xx * yy)
