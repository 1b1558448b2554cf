"""Models for many subsets of the columns on the GPU. See ``protocol/subsets.py``."""

import numpy as np

from fastmeta.backends.cuda.launch import (
    WIDEST_BLOCK,
    Module,
    blocks_for,
    shared_limit,
    threads_for,
)
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.cuda.tally import WORD, room_for
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.subsets import Subsets

_module = Module("subsets")

_WORK_VALUES = 2**27  # Bounds the factors in progress at 1 GiB, unless one alone is larger.
_ROWS_A_BLOCK = 1024


def rows_by_subsets(n_rows: int, n_subsets: int) -> tuple[tuple[int, int], int]:
    """A grid and block with a thread for each row (x) of each subset (y)."""
    return (blocks_for(n_rows), blocks_for(n_subsets, 1)), threads_for(n_rows)


def solve(matrices: Array, subsets: Subsets, ridge: Array, floors: Array, right: Array) -> Array:
    n_subsets, width, n_outputs = right.shape
    size = width * (width + n_outputs)
    in_shared = 8 * size <= shared_limit()
    blocks = blocks_for(n_subsets if in_shared else min(n_subsets, _WORK_VALUES // size or 1), 1)
    work, solutions = xp.empty(0 if in_shared else blocks * size), xp.zeros(right.shape)
    _module.launch(
        "solve",
        blocks,
        threads_for(width + n_outputs, WIDEST_BLOCK),
        *(matrices, *matrices.shape[:2], *subsets, n_subsets, width, ridge, floors),
        *(right, n_outputs, in_shared, work, solutions),
        shared=8 * size * in_shared,
    )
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
    room = room_for(min(scores.shape[1], _ROWS_A_BLOCK))
    grid = -(-len(labels) // _ROWS_A_BLOCK), blocks_for(len(scores), 1)
    arguments = scores, *scores.shape, labels, _ROWS_A_BLOCK, room, hits
    _module.launch("count_hits", grid, threads_for(len(labels)), *arguments, shared=room * WORD)
    return hits
