"""The distances between rows on the GPU. See ``protocol/distances.py``."""

import numpy as np

from fastmeta.backends.cuda.launch import BLOCK, Module, blocks_for
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.distances import Terms

_module = Module("distances")

_SQUARE = 64  # As in distances.cu.


def sum_differences(panels: Array, n_rows: int, queries: Array, terms: Terms) -> Array:
    sums = xp.empty((len(queries), n_rows))
    grid = blocks_for(n_rows, _SQUARE), blocks_for(len(queries), _SQUARE)
    arguments = panels, n_rows, queries, *queries.shape, sums
    _module.launch(
        "sum_differences", grid, BLOCK, *arguments, PLAIN=terms.plain, SQUARED=terms.squared
    )
    return sums


def nearest_outside(distances: Array, queries: Array, groups: Array, k: int) -> tuple[Array, Array]:
    rows, nearest = xp.empty((len(queries), k), np.int32), xp.empty((len(queries), k))
    arguments = distances, *distances.shape, queries, groups, k, rows, nearest
    _module.launch("nearest_outside", blocks_for(len(queries), 1), BLOCK, *arguments)
    return rows, nearest
