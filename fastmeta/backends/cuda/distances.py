"""The distances between rows on the GPU. See ``protocol/distances.py``."""

import numpy as np

from fastmeta.backends.cuda.launch import BLOCK, WARP, Module, blocks_for
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array

_module = Module("distances")

_SQUARE = 64  # As in distances.cu.


def sum_differences(points: Array, queries: Array, plain: bool) -> Array:
    sums = xp.empty((len(queries), len(points)))
    grid = blocks_for(len(points), _SQUARE), blocks_for(len(queries), _SQUARE)
    arguments = points, *points.shape, queries, len(queries), sums
    _module.launch("sum_differences", grid, BLOCK, *arguments, PLAIN=plain)
    return sums


def nearest_outside(distances: Array, queries: Array, groups: Array, k: int) -> tuple[Array, Array]:
    rows, nearest = xp.empty((len(queries), k), np.int32), xp.empty((len(queries), k))
    arguments = distances, *distances.shape, queries, groups, k, rows, nearest
    _module.map("nearest_outside", len(queries) * WARP, *arguments)
    return rows, nearest
