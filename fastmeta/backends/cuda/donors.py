"""The nearest donors of gaps on the GPU. See ``protocol/donors.py``."""

import numpy as np

from fastmeta.backends.cuda.launch import WARP, Module, blocks_for, threads_for
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array

_module = Module("donors")

_QUERIES = 8  # As in donors.cu.


def nearest_donors(
    table: Array, scales: Array, n_numeric: int, queries: Array, gaps: Array, k: int
) -> tuple[Array, Array]:
    n_rows = table.shape[1]
    tile = xp.empty((len(queries), n_rows))
    grid = blocks_for(n_rows), blocks_for(len(queries), _QUERIES)
    arguments = table, *table.shape, scales, n_numeric, queries * scales, len(queries), tile
    _module.launch("mean_squares", grid, threads_for(n_rows), *arguments)
    rows, distances = xp.empty((len(gaps), k), np.int32), xp.empty((len(gaps), k))
    arguments = table, *table.shape, tile, gaps, len(gaps), k, rows, distances
    _module.map("nearest_donors", len(gaps) * WARP, *arguments)
    return rows, distances
