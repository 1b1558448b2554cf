"""Spheres around the rows, each grown until it touches that of its nearest enemy."""

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array
from fastmeta.engine.scheduler import Plan, Summaries, need_all, summary
from fastmeta.summaries.distances import Sweep, points
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.neighbours import LocalSets, local_sets, neighbours

BATCH = 64  # Spheres swept at once. Some will have been absorbed before their turn.


def _within(distances: Array, queries: Array, bars: Array) -> Array:
    return distances < bars[queries][:, None]


def _count_within(distances: Array, queries: Array, bars: Array) -> Array:
    return _within(distances, queries, bars).sum(axis=1, dtype=np.int32)


def bar_above(radii: Floats) -> Floats:
    """The distances under it are at most the radius, when compared in single precision."""
    singles = radii.astype(np.float32)
    return (singles.astype(np.float64) + np.nextafter(singles, np.float32(np.inf))) / 2


def bar_below(radii: Floats) -> Floats:
    """The distances under it are less than the radius, when compared in single precision."""
    singles = radii.astype(np.float32)
    return (singles.astype(np.float64) + np.nextafter(singles, np.float32(0))) / 2


def _radii(sets: LocalSets) -> Floats:
    """Mutual enemies meet half way, and any other sphere takes what its enemy's leaves."""
    every, enemy = np.arange(len(sets.enemy)), sets.enemy
    # In the order of the edges to the enemies, an enemy's own edge never comes later.
    keys = np.maximum(every, enemy), np.minimum(every, enemy), sets.to_enemy.astype(np.float32)
    order = np.lexsort(keys)
    order = order[enemy[enemy[order]] != order]
    radii = (sets.to_enemy / 2).tolist()
    for row, other in zip(order.tolist(), enemy[order].tolist(), strict=True):
        radii[row] = abs(2 * radii[row] - radii[other])
    return np.array(radii)


@summary
def covering_spheres(data: Summaries, as_pymfe: bool = False) -> Plan[NDArray[np.bool_]]:
    """The rows whose spheres remain when each absorbs the centres within it, the fullest first.

    Of equally full spheres the earlier row goes first. pymfe leaves that to NumPy's quickest sort.
    """
    rows, sets, nearest = yield from need_all(points, local_sets, neighbours)
    bars = bar_above(_radii(sets))
    listed = nearest.distances < bars[:, None]
    mass, overflows = 1 + listed.sum(axis=1), listed[:, -1]
    if overflows.any():
        sweep = Sweep(rows, np.flatnonzero(overflows))
        mass[overflows] = yield from sweep.collect(_count_within, bars)

    remains = np.ones(len(bars), bool)
    waiting = np.argsort(-mass, stable=not as_pymfe)[: np.count_nonzero(mass > 1)]
    while len(waiting):
        batch, members = waiting[:BATCH], {}
        if len(large := batch[overflows[batch]]):
            lines = yield from Sweep(rows, large).collect(_within, bars)
            members = dict(zip(large, lines, strict=True))
        for row in batch:
            if remains[row]:
                remains[members[row] if overflows[row] else nearest.rows[row, listed[row]]] = False
                remains[row] = True
        waiting = waiting[BATCH:][remains[waiting[BATCH:]]]
    return remains
