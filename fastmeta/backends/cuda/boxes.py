"""Cell keys and their runs on the GPU. See ``protocol/boxes.py``."""

import numpy as np

from fastmeta.backends.cuda.launch import BLOCK, Module, blocks_for, rows_by_slices, threads_for
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array

_LEVELS = (2, 4, 8)
_KEYS_PER_THREAD = 16

_module = Module("boxes", LEVELS=_LEVELS)


def mark_gaps(tile: Array, weights: Array, marks: Array) -> None:
    _module.launch("mark_gaps", *rows_by_slices(tile), tile, *tile.shape, weights, marks)


def add_hashed_keys(tile: Array, frame: Array, salts: Array, levels: Array, keys: Array) -> None:
    for first in range(0, len(levels), _LEVELS[-1]):
        n_levels = min(len(levels) - first, _LEVELS[-1])
        rest = (levels[first:], n_levels, keys[first:]) if first else (levels, n_levels, keys)
        arguments = tile, *tile.shape, frame, salts, *rest
        enough = min(size for size in _LEVELS if size >= n_levels)
        _module.launch("hash_cells", *rows_by_slices(tile), *arguments, LEVELS=enough)


def add_interleaved_keys(
    tile: Array, frame: Array, axes: Array, n_axes: int, depth: int, keys: Array
) -> None:
    arguments = tile, *tile.shape, frame, axes, n_axes, depth, keys
    _module.launch("interleave_cells", *rows_by_slices(tile), *arguments)


def sort_keys(keys: Array) -> None:
    keys.sort()


def squared_runs(keys: Array, shifts: Array) -> Array:
    sums = xp.zeros(len(shifts), np.uint64)
    grid = len(shifts), blocks_for(len(keys), BLOCK * _KEYS_PER_THREAD)
    threads = threads_for(len(keys) // _KEYS_PER_THREAD)
    _module.launch("square_runs", grid, threads, keys, len(keys), shifts, sums)
    return sums
