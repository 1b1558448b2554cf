"""Box counting with a column left out, on the GPU. See ``protocol/projections.py``."""

import numpy as np

from fastmeta.backends.cuda.launch import Module, blocks_for, threads_for
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array

_module = Module("projections")

_KEYS_PER_SORT = 2**24
_KEYS_PER_THREAD = 8
_LONG_LINE = 2**19


def add_columns(positions: Array, shifts: Array, salts: Array, columns: Array, keys: Array) -> None:
    arguments = positions, len(keys), shifts, salts, columns, len(columns), keys
    _module.map("add_columns", len(keys), *arguments)


def squared_counts_without(
    positions: Array, shifts: Array, salts: Array, columns: Array, keys: Array
) -> Array:
    sums, step = xp.zeros(len(columns), np.int64), _KEYS_PER_SORT // len(keys) + 1
    n_threads = -(-len(keys) // _KEYS_PER_THREAD)
    for first in range(0, len(columns), step):
        own = columns[first : first + step]
        rest = xp.empty((len(own), len(keys)), np.uint64)
        shape = (blocks_for(n_threads), blocks_for(len(own), 1)), threads_for(n_threads)
        arguments = positions, len(keys), shifts, salts, own, len(own), keys, rest
        _module.launch("take_out", *shape, *arguments)
        # CuPy's sort is a radix sort in one dimension only.
        for lines in rest if len(keys) >= _LONG_LINE else [rest]:
            lines.sort()
        _module.launch("square_runs", *shape, rest, *rest.shape, sums[first : first + step])
    return sums
