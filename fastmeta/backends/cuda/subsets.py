"""Models for many subsets of the columns on the GPU. See ``protocol/subsets.py``."""

from typing import Any

import numpy as np

from fastmeta.backends.cuda.launch import (
    BLOCK,
    WIDEST_BLOCK,
    Module,
    blocks_for,
    shared_limit,
    threads_for,
)
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.cuda.tally import WORD, room_for
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.subsets import Subsets, Terms

_module = Module("subsets")

_WORK_VALUES = 2**27  # Bounds the factors in progress at 1 GiB, unless one alone is larger.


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


def scores(packed: Array, n_rows: int, terms: Terms) -> Array:
    found = xp.empty((*terms.bias.shape, n_rows))
    _launch_on_rows("score_rows", packed, terms, found)
    return found


def count_hits(packed: Array, labels: Array, terms: Terms) -> Array:
    hits = xp.zeros(terms.bias.shape, np.int64)
    room = room_for(min(hits.shape[1], BLOCK))
    _launch_on_rows("count_hits", packed, terms, labels, room, hits, shared=room * WORD)
    return hits


def _launch_on_rows(kernel: str, tile: Array, terms: Terms, *more: Any, shared: int = 0) -> None:
    columns, sizes, weights, shifts, bias = terms
    n_rows, (n_subsets, width, n_weighted) = tile.shape[1], weights.shape
    _module.launch(
        kernel,
        *rows_by_subsets(n_rows, n_subsets),
        *(tile, n_rows, columns, sizes, n_subsets, width),
        *(weights, weights if shifts is None else shifts, n_weighted, bias, bias.shape[1]),
        *more,
        shared=shared,
        GAUSSIAN=shifts is not None,
    )
