"""Nearest neighbours on the GPU. See ``protocol/neighbours.py``."""

import numpy as np

from fastmeta.backends.cuda.launch import Module
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.cuda.subsets import rows_by_subsets
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.subsets import Subsets

_module = Module("neighbours")


def nearest(table: Array, rows: Array, queries: Array, subsets: Subsets, n_neighbors: int) -> Array:
    (n_subsets, width), n_queries = subsets.columns.shape, queries.shape[1]
    distances = xp.full((n_subsets, n_neighbors, n_queries), np.inf)
    places = xp.empty(distances.shape, np.int32)
    _module.launch(
        "nearest",
        *rows_by_subsets(n_queries, n_subsets),
        *(table, table.shape[1], rows, len(rows), queries, n_queries),
        *(*subsets, n_subsets, width, n_neighbors, distances, places),
    )
    return places
