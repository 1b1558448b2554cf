"""Graphs of near rows on the GPU. See ``protocol/graphs.py``."""

import numpy as np

from fastmeta.backends.cuda.launch import BLOCK, WARP, Module, blocks_for
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array

_module = Module("graphs")


def kth_key(distances: Array, queries: Array, k: int) -> Array:
    keys = xp.empty(len(queries), np.int64)
    arguments = distances, *distances.shape, queries, k, keys
    _module.launch("kth_key", blocks_for(len(queries), 1), BLOCK, *arguments)
    return keys


def mark_edges(distances: Array, queries: Array, limits: Array) -> Array:
    edges = xp.empty((len(queries), -(-len(limits) // 64)), np.uint64)
    arguments = distances, *distances.shape, queries, limits, edges
    _module.map("mark_edges", edges.size * WARP, *arguments)
    return edges


def count_triangles(edges: Array, start: int, stop: int) -> Array:
    counts = xp.empty(stop - start, np.int64)
    _module.map("count_triangles", len(counts) * WARP, edges, edges.shape[1], start, stop, counts)
    return counts


def sum_neighbours(edges: Array, values: Array) -> Array:
    sums = xp.empty(len(edges))
    _module.map("sum_neighbours", len(edges) * WARP, edges, *edges.shape, values, sums)
    return sums
