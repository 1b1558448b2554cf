"""Box counting with a column left out. See ``protocol/projections.py``."""

import numpy as np

from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.pool import run_all
from fastmeta.backends.protocol import Array

TASK_KEYS = 50_000


@inlined
def _term(position: Array, shift: Array, salt: Array) -> Array:
    cell = position >> shift
    return (cell ^ (cell >> np.uint64(29))) * salt


@kernel
def add_columns(positions: Array, shifts: Array, salts: Array, columns: Array, keys: Array) -> None:
    for column in columns:
        line, shift, salt = positions[column], shifts[column], salts[column]
        for row in range(keys.size):
            keys[row] += _term(line[row], shift, salt)


def squared_counts_without(
    positions: Array, shifts: Array, salts: Array, columns: Array, keys: Array
) -> Array:
    sums, step = np.empty(len(columns), np.int64), TASK_KEYS // len(keys) + 1

    def task(first: int) -> None:
        own = columns[first : first + step]
        rest = np.empty((len(own), len(keys)), np.uint64)
        _take_out(positions, shifts, salts, own, keys, rest)
        rest.sort()
        _square_runs(rest, sums[first : first + step])

    run_all(task, range(0, len(columns), step))
    return sums


@kernel
def _take_out(
    positions: Array, shifts: Array, salts: Array, columns: Array, keys: Array, rest: Array
) -> None:
    for place, column in enumerate(columns):
        line, shift, salt = positions[column], shifts[column], salts[column]
        for row in range(keys.size):
            rest[place, row] = keys[row] - _term(line[row], shift, salt)


@kernel
def _square_runs(ascending: Array, sums: Array) -> None:
    # A run of n has n (n - 1) / 2 pairs: each key adds the number of keys before it in its run.
    for place in range(len(ascending)):
        pairs = before = 0
        for row in range(ascending.shape[1] - 1):
            before = (before + 1) * (ascending[place, row] == ascending[place, row + 1])
            pairs += before
        sums[place] = ascending.shape[1] + 2 * pairs
