"""Sums over contingency tables on the GPU. See ``protocol/contingency.py``."""

import numpy as np

from fastmeta.backends.cuda.launch import (
    WIDEST_BLOCK,
    Module,
    blocks_for,
    shared_limit,
    threads_for,
)
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array

_module = Module("contingency", Code=("u8", "i32"), Count=("u32", "u64"))

_MAX_BLOCKS = 2**15
_ROWS_PER_THREAD = 4
_ROWS_PER_BLOCK = 256
_MAX_SCRATCH_BYTES = 2**28


def _launch(
    kernel: str,
    codes: Array,
    n_codes: int,
    rows: Array,
    starts: Array,
    n_tasks: int,
    *more: Array,
    counter: type = np.uint32,
) -> Array:
    """A block takes some of the tasks (x) of a column (y), and has two counters a code."""
    sums, size = xp.zeros(len(codes), np.int64), 2 * np.dtype(counter).itemsize * n_codes
    if not len(rows):
        return sums
    in_shared = size <= shared_limit()
    most = _MAX_BLOCKS if in_shared else max(_MAX_SCRATCH_BYTES // size, 1)
    down = blocks_for(min(len(codes), most), 1)
    across = min(n_tasks, blocks_for(len(rows), _ROWS_PER_BLOCK), most // down)
    scratch = xp.empty(0 if in_shared else across * down * 2 * n_codes, counter)
    _module.launch(
        kernel,
        (across, down),
        threads_for(len(rows) // (len(starts) - 1) // _ROWS_PER_THREAD, WIDEST_BLOCK),
        *(codes, *codes.shape, n_codes, rows, starts, *more, n_tasks, in_shared, scratch, sums),
        shared=size * in_shared,
    )
    return sums


def sum_terms(codes: Array, n_codes: int, rows: Array, starts: Array, terms: Array) -> Array:
    return _launch("sum_terms", codes, n_codes, rows, starts, len(starts) - 1, terms)


def sum_majorities(codes: Array, n_codes: int, rows: Array, starts: Array, groups: Array) -> Array:
    unread = groups  # Counters of 32 bits take no weights.
    return _launch("sum_majorities", codes, n_codes, rows, starts, len(groups) - 1, groups, unread)


def sum_weighted_terms(
    codes: Array, n_codes: int, rows: Array, starts: Array, weights: Array, scale: float
) -> Array:
    arguments = codes, n_codes, rows, starts, len(starts) - 1, weights, scale
    return _launch("sum_weighted_terms", *arguments, counter=np.uint64)


def sum_weighted_majorities(
    codes: Array, n_codes: int, rows: Array, starts: Array, groups: Array, weights: Array
) -> Array:
    arguments = codes, n_codes, rows, starts, len(groups) - 1, groups, weights
    return _launch("sum_majorities", *arguments, counter=np.uint64)
