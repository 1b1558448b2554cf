"""Neighbours for ReliefF on the GPU. See ``protocol/relief.py``."""

from fastmeta.backends.cuda.launch import WARP, Module, blocks_for, threads_for
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.relief import TIE

_module = Module("relief")

_STRIP = 128  # As in relief.cu.
_COLUMNS_PER_WARP = 512


def contrast_neighbours(
    points: Array, starts: Array, queries: Array, distances: Array, n_neighbors: int
) -> Array:
    n_threads, n_columns = len(queries) * WARP, points.shape[1]
    least = xp.empty((len(queries), -(-len(points) // _STRIP)))
    lanes = least.shape[1] * WARP
    grid = blocks_for(lanes), blocks_for(len(queries), 1)
    _module.launch("find_least", grid, threads_for(lanes), distances, *distances.shape, least)
    contrasts = xp.zeros((len(queries), n_columns))
    _module.launch(
        "contrast_neighbours",
        (blocks_for(n_threads), blocks_for(n_columns, _COLUMNS_PER_WARP)),
        threads_for(n_threads),
        *(points, *points.shape, starts, len(starts) - 1, queries, len(queries)),
        *(distances, least, n_neighbors, TIE, contrasts),
    )
    return contrasts
