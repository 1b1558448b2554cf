"""Each row's nearest rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.distances import DistanceKernels
from fastmeta.engine.scheduler import Plan, Summaries, need, summary
from fastmeta.summaries.distances import Consumer, Sweep, points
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


def nearest_outside(sweep: Sweep, groups: NDArray[np.int32], k: int) -> Plan[Neighbours]:
    """Each query's nearest rows among those that are not in its group."""
    backend, pieces = sweep.points.backend, (yield from sweep.feed(_Nearest, groups, k)).pieces
    columns = zip(*pieces, strict=True)
    return Neighbours(*(backend.to_host(backend.xp.concatenate(own)) for own in columns))


@summary
def neighbours(data: Summaries) -> Plan[Neighbours]:
    """Distances are in units of ``Points.unit``."""
    sweep, each_alone = (yield from need(points)).all_pairs, np.arange(data.schema.n_rows)
    return (yield from nearest_outside(sweep, each_alone.astype(np.int32), N_NEIGHBOURS))
