"""Each row's nearest rows, and its local set: the rows nearer than any of another class."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array
from fastmeta.backends.protocol.distances import DistanceKernels
from fastmeta.backends.protocol.surroundings import SurroundingKernels
from fastmeta.engine.scheduler import Plan, Summaries, Summary, need, summary
from fastmeta.summaries.distances import Points, Sweep, points
from fastmeta.summaries.moments import Floats

N_NEIGHBOURS = 16


class Neighbours(NamedTuple):
    """Host arrays (queries, k), nearest first. A short list ends in -1 and infinity."""

    rows: NDArray[np.int32]
    distances: Floats


def nearest_outside(sweep: Sweep, groups: NDArray[np.int32], k: int) -> Plan[Neighbours]:
    """Each query's nearest rows among those that are not in its group."""
    backend = sweep.points.backend
    pieces = yield from sweep.map(backend.kernels(DistanceKernels).nearest_outside, groups, k)
    columns = zip(*pieces, strict=True)
    return Neighbours(*(backend.to_host(backend.xp.concatenate(own)) for own in columns))


def nearest_others(rows: Points, k: int) -> Plan[Neighbours]:
    return nearest_outside(rows.all_pairs, np.arange(len(rows.labels), dtype=np.int32), k)


def nearest_to(new: Points, rows: Points) -> Plan[NDArray[np.int32]]:
    """The nearest of the rows to each new point."""
    kernels, xp, n_rows = rows.backend.kernels(DistanceKernels), rows.backend.xp, len(rows.labels)

    def read(distances: Array, queries: Array, groups: Array) -> Array:
        # Every query stands in a last place, which is a group of its own.
        return kernels.nearest_outside(distances, xp.full_like(queries, n_rows), groups, 1)[0][:, 0]

    sweep = Sweep(rows, np.arange(len(new.labels), dtype=np.int64), new)
    return (yield from sweep.collect(read, np.r_[np.zeros(n_rows), 1].astype(np.int32)))


@summary
def _neighbours(data: Summaries, space: Summary[Points]) -> Plan[Neighbours]:
    return (yield from nearest_others((yield from need(space)), N_NEIGHBOURS))


def neighbours_in(space: Summary[Points]) -> Summary[Neighbours]:
    """Distances are in units of ``Points.unit``."""
    return _neighbours.given(space=space)


neighbours = neighbours_in(points)


class LocalSets(NamedTuple):
    """On the host, for each row. Distances are in units of ``Points.unit``."""

    to_friend: Floats
    """To the nearest other row of its class; infinity if there is none."""
    to_farthest_friend: Floats
    to_enemy: Floats
    """To the nearest row of another class."""
    enemy: NDArray[np.intp]
    size: Floats
    """The rows that are nearer than that enemy, itself included."""

    @property
    def intra_extra(self) -> Floats:
        """r / (1 + r), where r is the distance to the friend over that to the enemy."""
        both = self.to_friend + self.to_enemy
        share: Floats = np.divide(self.to_enemy, both, out=np.full(len(both), 0.5), where=both > 0)
        return 1 - share


@summary
def local_sets(data: Summaries) -> Plan[LocalSets]:
    """For two classes or more."""
    rows, kernel = (yield from need(points)), data.backend.kernels(SurroundingKernels).local_sets
    lines = yield from rows.all_pairs.collect(kernel, rows.labels)
    friend, farthest, to_enemy, enemy, size = lines.T
    return LocalSets(friend, farthest, to_enemy, enemy.astype(np.intp), size)
