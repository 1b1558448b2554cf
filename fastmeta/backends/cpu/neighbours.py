"""Nearest neighbours. See ``protocol/neighbours.py``.

A float32 matrix product rules out nearly all candidates, with a margin that covers its rounding; in
few dimensions, a k-d tree does. The few that remain are measured exactly.
"""

import numpy as np

from fastmeta.backends.cpu.intrinsics import add_in_any_order, greater
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.pool import serial_blas
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.subsets import Subsets

QUERY_TILE, CANDIDATE_TILE = 256, 1024
RUN = 64  # Candidates that are ruled out by one vector test.
UNDERFLOW = 1e-30
TOO_MANY = 1 / 16  # With this share left in, float32 is too coarse for the data.
TIE = 1e-12
# A tree is the faster from TREE_ROWS * TREE_GROWTH ** dimensions candidates on.
TREE_ROWS, TREE_GROWTH = 100, 2.1
SPARE_NEIGHBOURS = 1, 16


def nearest(table: Array, rows: Array, queries: Array, subsets: Subsets, n_neighbors: int) -> Array:
    every = np.arange(queries.shape[1])
    found = np.empty((len(subsets.sizes), n_neighbors, len(every)), np.int32)
    with serial_blas():
        for subset, (columns, size) in enumerate(zip(*subsets, strict=True)):
            candidates = _gather(table, columns[:size], rows)
            repays_tree = size < 20 and len(rows) > TREE_ROWS * TREE_GROWTH**size + n_neighbors
            search = _by_tree if repays_tree else _by_products
            found[subset] = search(
                candidates, _gather(queries, columns[:size], every), n_neighbors
            ).T
    return found


def _by_tree(candidates: Array, queries: Array, n_neighbors: int) -> Array:
    from scipy.spatial import KDTree

    tree = KDTree(candidates, 32, compact_nodes=False, balanced_tree=False)
    places, unsure = np.empty((len(queries), n_neighbors), np.int32), np.arange(len(queries))
    # The tree breaks ties in its own way, so its list must reach past those for the last place.
    for spare in SPARE_NEIGHBOURS:
        reach, shortlist = tree.query(queries[unsure], n_neighbors + spare)
        places[unsure] = _in_order(queries[unsure], candidates, np.sort(shortlist), n_neighbors)
        unsure = unsure[reach[:, -1] <= reach[:, n_neighbors - 1] * (1 + TIE)]
        if not len(unsure):
            return places
    distinct, copies = np.unique(queries[unsure], axis=0, return_inverse=True)
    places[unsure] = _by_products(candidates, distinct, n_neighbors)[copies.ravel()]
    return places


def _by_products(candidates: Array, queries: Array, n_neighbors: int) -> Array:
    distances = np.full((len(queries), n_neighbors), np.inf)
    places = np.tile(np.arange(n_neighbors, dtype=np.int32), (len(queries), 1))
    centre = np.median(candidates[:: len(candidates) // 15 + 1], axis=0)
    scale = 1 / (max(_reach(candidates, centre), _reach(queries, centre)) or 1.0)
    done = 0
    for dtype in np.float32, np.float64:
        width = queries.shape[1] + 1
        left, right = (np.empty((len(side), width), dtype) for side in (queries, candidates))
        shrink = 1 - (width + 4) * float(np.finfo(dtype).eps)
        norms = _round(queries, centre, scale, shrink, left)
        # With this last column, a product is (|query|^2 - distance^2) / 2, or a little more.
        left[:, -1], right[:, -1] = 1, -_round(candidates, centre, scale, shrink, right)
        for start in range(done, len(candidates), CANDIDATE_TILE):
            measured, done = 0, start + CANDIDATE_TILE
            for top in range(0, len(queries), QUERY_TILE):
                own = slice(top, top + QUERY_TILE)
                products = np.matmul(left[own], right[start:done].T)
                measured += _admit(
                    products,
                    norms[own],
                    scale,
                    queries[own],
                    candidates,
                    start,
                    distances[own],
                    places[own],
                )
            needless = measured / len(queries) - 8 * n_neighbors
            if dtype is np.float32 and needless > TOO_MANY * CANDIDATE_TILE:
                break
        if done >= len(candidates):
            break
    return places


@kernel
def _gather(table: Array, columns: Array, rows: Array) -> Array:
    points = np.empty((rows.size, columns.size))
    for first in range(0, rows.size, RUN):
        for place in range(columns.size):
            line = np.uint32(columns[place])
            for row in range(first, min(first + RUN, rows.size)):
                points[np.uint64(row), place] = table[line, np.uint64(rows[np.uint64(row)])]
    return points


@kernel
def _reach(points: Array, centre: Array) -> float:
    reach = 0.0
    for row in range(len(points)):
        for column in range(centre.size):
            reach = greater(reach, abs(points[row, column] - centre[column]))
    return reach


@kernel
def _round(points: Array, centre: Array, scale: float, shrink: float, rough: Array) -> Array:
    """Centre and scale the points into ``rough``. Gives their half squared norms, shrunk."""
    norms = np.empty(len(points))
    for row in range(len(points)):
        total = 0.0
        for column in range(centre.size):
            value = (points[row, column] - centre[column]) * scale
            rough[row, column] = value
            total = add_in_any_order(total, value * value)
        norms[row] = total * shrink / 2
    return norms


@inlined
def _insert(distances: Array, places: Array, query: int, distance: float, place: int) -> None:
    slot = distances.shape[1] - 1
    while slot and distance < distances[query, slot - 1]:
        distances[query, slot] = distances[query, slot - 1]
        places[query, slot] = places[query, slot - 1]
        slot -= 1
    distances[query, slot], places[query, slot] = distance, place


@inlined
def _distance(queries: Array, query: int, candidates: Array, place: int) -> float:
    total = 0.0
    for column in range(queries.shape[1]):
        gap = queries[query, column] - candidates[np.uint64(place), column]
        total += gap * gap
    return total


@kernel
def _in_order(queries: Array, candidates: Array, shortlist: Array, n_neighbors: int) -> Array:
    distances = np.full((len(queries), n_neighbors), np.inf)
    places = np.zeros(distances.shape, np.int32)
    for query in range(len(queries)):
        for place in shortlist[query]:
            distance = _distance(queries, query, candidates, place)
            if distance < distances[query, n_neighbors - 1]:
                _insert(distances, places, query, distance, place)
    return places


@kernel
def _admit(
    products: Array,
    norms: Array,
    scale: float,
    queries: Array,
    candidates: Array,
    start: int,
    distances: Array,
    places: Array,
) -> int:
    """Update each query's neighbours from a tile. Gives the number of distances measured."""
    measured, n_candidates, last = 0, products.shape[1], distances.shape[1] - 1
    limit = np.empty(1, products.dtype)  # In the products' type, so that the test is too.
    for query in range(len(queries)):
        for first in range(0, n_candidates, RUN):
            worst = distances[query, last]
            if worst == 0:
                break
            limit[0] = norms[query] - worst * scale * scale / 2 - UNDERFLOW
            stop, bar, hopeful = min(first + RUN, n_candidates), limit[0], False
            for place in range(first, stop):
                hopeful |= products[query, np.uint64(place)] >= bar
            for place in range(first, stop if hopeful else first):
                if products[query, np.uint64(place)] < bar:
                    continue
                distance = _distance(queries, query, candidates, start + place)
                measured += 1
                if distance < distances[query, last]:
                    _insert(distances, places, query, distance, start + place)
                    limit[0] = norms[query] - distances[query, last] * scale * scale / 2 - UNDERFLOW
                    bar = limit[0]
    return measured
