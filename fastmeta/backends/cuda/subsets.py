"""Models for many subsets of the columns on the GPU. See ``protocol/subsets.py``."""

import numpy as np

from fastmeta.backends.cuda.launch import MAX_BLOCKS, Module, blocks_for, threads_for
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.subsets import Subsets

_module = Module("subsets")

_WORK_VALUES = 2**25  # Bounds the factors in progress at 256 MiB, unless one alone is larger.


def rows_by_subsets(n_rows: int, n_subsets: int) -> tuple[tuple[int, int], int]:
    """A grid and block with a thread for each row (x) of each subset (y)."""
    return (blocks_for(n_rows), min(n_subsets, MAX_BLOCKS)), threads_for(n_rows)


def solve(matrices: Array, subsets: Subsets, ridge: Array, floors: Array, right: Array) -> Array:
    n_subsets, width, n_outputs = right.shape
    step = width + n_outputs
    blocks = min(n_subsets, MAX_BLOCKS, max(_WORK_VALUES // (width * step), 1))
    work, solutions = xp.empty((blocks, width, step)), xp.zeros(right.shape)
    system = (matrices, *matrices.shape[:2], *subsets, n_subsets, width, ridge, floors)
    _module.launch("solve", blocks, threads_for(step), *system, right, n_outputs, work, solutions)
    return solutions


def pack(tile: Array) -> Array:
    return tile


def linear_scores(
    packed: Array, n_rows: int, subsets: Subsets, weights: Array, bias: Array
) -> Array:
    return _score(packed, subsets, weights, None, bias)


def gaussian_scores(
    packed: Array, n_rows: int, subsets: Subsets, slopes: Array, shifts: Array, bias: Array
) -> Array:
    return _score(packed, subsets, slopes, shifts, bias)


def _score(
    tile: Array, subsets: Subsets, weights: Array, shifts: Array | None, bias: Array
) -> Array:
    n_rows, (n_subsets, width, n_weighted) = tile.shape[1], weights.shape
    scores = xp.empty((*bias.shape, n_rows))
    model = (weights, weights if shifts is None else shifts, n_weighted, bias, bias.shape[1])
    _module.launch(
        "score_rows",
        *rows_by_subsets(n_rows, n_subsets),
        *(tile, n_rows, *subsets, n_subsets, width, *model, scores),
        GAUSSIAN=shifts is not None,
    )
    return scores


def count_hits(scores: Array, labels: Array) -> Array:
    hits = xp.zeros(scores.shape[:2], np.int64)
    shape = rows_by_subsets(len(labels), len(scores))
    _module.launch("count_hits", *shape, scores, *scores.shape, labels, hits)
    return hits
