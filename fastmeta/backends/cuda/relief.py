"""Neighbours for ReliefF and RReliefF on the GPU. See ``protocol/relief.py``."""

from fastmeta.backends.cuda.launch import WARP, Module, blocks_for, threads_for
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.relief import TIE, WeightedRows

_module = Module("relief")

_STRIP = 128  # As in relief.cu.
_COLUMNS_PER_WARP = 512


def contrast_neighbours(
    rows: WeightedRows, queries: Array, distances: Array, n_neighbors: int
) -> Array:
    classes = rows.starts, len(rows.class_copies), rows.class_copies, rows.class_weights
    return _launch("contrast_neighbours", 1, rows, queries, distances, n_neighbors, *classes)[0]


def weigh_by_response(
    rows: WeightedRows, responses: Array, queries: Array, distances: Array, n_neighbors: int
) -> Array:
    more = rows.class_copies, responses
    return _launch("weigh_by_response", 4, rows, queries, distances, n_neighbors, *more)


def _launch(
    kernel: str,
    n_sums: int,
    rows: WeightedRows,
    queries: Array,
    distances: Array,
    n_neighbors: int,
    *more: Array,
) -> Array:
    n_threads, (n_rows, n_columns) = len(queries) * WARP, rows.points.shape
    least = xp.empty((len(queries), -(-n_rows // _STRIP)))
    lanes = least.shape[1] * WARP
    grid = blocks_for(lanes), blocks_for(len(queries), 1)
    _module.launch("find_least", grid, threads_for(lanes), distances, *distances.shape, least)
    # The queries come last: CuPy's sums are quick only along the contiguous axis.
    terms = xp.zeros((n_sums, n_columns, len(queries)))
    _module.launch(
        kernel,
        (blocks_for(n_threads), blocks_for(n_columns, _COLUMNS_PER_WARP)),
        threads_for(n_threads),
        *(rows.points, n_rows, n_columns, rows.copies, rows.weights, *more),
        *(queries, len(queries), distances, least, n_neighbors, TIE, terms),
    )
    return terms.sum(axis=2)
