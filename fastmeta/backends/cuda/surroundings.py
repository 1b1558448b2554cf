"""What lies around each query, on the GPU. See ``protocol/surroundings.py``."""

from fastmeta.backends.cuda.launch import BLOCK, WARP, Module, blocks_for
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.surroundings import ROUNDING

_module = Module("surroundings")


def local_sets(distances: Array, queries: Array, labels: Array) -> Array:
    found = xp.empty((len(queries), 5))
    arguments = distances, *distances.shape, queries, labels, found
    _module.launch("local_sets", blocks_for(len(queries), 1), BLOCK, *arguments)
    return found


def reduce_runs(distances: Array, starts: Array) -> Array:
    n_runs = len(starts) - 1
    found = xp.empty((4, len(distances), n_runs))
    arguments = distances, *distances.shape, starts, n_runs, found
    _module.map("reduce_runs", len(distances) * n_runs * WARP, *arguments)
    return found


def weigh(
    distances: Array,
    queries: Array,
    labels: Array,
    diameter: float,
    alpha: float,
    ring_alpha: float,
) -> Array:
    found = xp.empty((len(queries), 5))
    arguments = distances, *distances.shape, queries, labels, diameter, alpha, ring_alpha
    _module.launch("weigh", blocks_for(len(queries), 1), BLOCK, *arguments, ROUNDING, found)
    return found
