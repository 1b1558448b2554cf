"""Each row's nearest rows, and its local set: the rows nearer than any of another class."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.distances import DistanceKernels
from fastmeta.backends.protocol.surroundings import SurroundingKernels
from fastmeta.engine.scheduler import Plan, Summaries, Summary, need, summary
from fastmeta.summaries.distances import Consumer, Points, Sweep, points
from fastmeta.summaries.moments import Floats

N_NEIGHBOURS = 16


class Neighbours(NamedTuple):
    """Host arrays (queries, k), nearest first. A short list ends in -1 and infinity."""

    rows: NDArray[np.int32]
    distances: Floats


class _Nearest(Consumer):
    def __init__(self, backend: Backend, groups: NDArray[np.int32], k: int) -> None:
        super().__init__(backend)
        self.groups, self.k = backend.xp.asarray(groups), k

    def read(self, queries: Array, distances: Array) -> tuple[Array, Array]:
        kernels = self.backend.kernels(DistanceKernels)
        return kernels.nearest_outside(distances, queries, self.groups, self.k)


class _NearestOfAll(Consumer):
    def __init__(self, backend: Backend, n_rows: int) -> None:
        super().__init__(backend)
        # Every query stands in a last place, which is a group of its own.
        self.groups = backend.xp.asarray(np.r_[np.zeros(n_rows), 1].astype(np.int32))

    def read(self, queries: Array, distances: Array) -> Array:
        kernels = self.backend.kernels(DistanceKernels)
        last = self.backend.xp.full(len(queries), len(self.groups) - 1, np.int64)
        return kernels.nearest_outside(distances, last, self.groups, 1)[0][:, 0]


def nearest_outside(sweep: Sweep, groups: NDArray[np.int32], k: int) -> Plan[Neighbours]:
    """Each query's nearest rows among those that are not in its group."""
    backend, pieces = sweep.points.backend, (yield from sweep.feed(_Nearest, groups, k)).pieces
    columns = zip(*pieces, strict=True)
    return Neighbours(*(backend.to_host(backend.xp.concatenate(own)) for own in columns))


def nearest_others(rows: Points, k: int) -> Plan[Neighbours]:
    return nearest_outside(rows.all_pairs, np.arange(len(rows.labels), dtype=np.int32), k)


def nearest_to(new: Points, rows: Points) -> Plan[NDArray[np.int32]]:
    """The nearest of the rows to each new point."""
    sweep = Sweep(rows, np.arange(len(new.labels), dtype=np.int64), new)
    return (yield from sweep.feed(_NearestOfAll, len(rows.labels))).on_host()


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


class _LocalSets(Consumer):
    def __init__(self, backend: Backend, labels: NDArray[np.int32]) -> None:
        super().__init__(backend)
        self.labels = backend.xp.asarray(labels)

    def read(self, queries: Array, distances: Array) -> Array:
        return self.backend.kernels(SurroundingKernels).local_sets(distances, queries, self.labels)


@summary
def local_sets(data: Summaries) -> Plan[LocalSets]:
    """For two classes or more."""
    rows = yield from need(points)
    friend, farthest, to_enemy, enemy, size = (
        (yield from rows.all_pairs.feed(_LocalSets, rows.labels)).on_host().T
    )
    return LocalSets(friend, farthest, to_enemy, enemy.astype(np.intp), size)
