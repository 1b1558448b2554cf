"""The Euclidean distances within and between classes, in the attributes' own proportions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.surroundings import SurroundingKernels
from fastmeta.engine.scheduler import Plan, Summaries, need, summary
from fastmeta.summaries.distances import Consumer, Points
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.points import varying_table


class ClassDistances(NamedTuple):
    """On the host, for each row in the order of the classes. The widest range counts as 1."""

    class_size: Floats
    own_sum: Floats
    """Over the other rows of its class."""
    own_greatest: Floats
    others_sum: Floats
    """Over the rows of other classes."""
    squares: Floats
    """Summed over all other rows."""
    least_mean: Floats
    """Of its mean distances to the other classes."""
    sum_of_means: Floats
    least_per_row: Floats
    """The least, over the other classes, of the distance to the class over the rows in it."""


class _ClassDistances(Consumer):
    def __init__(self, backend: Backend, labels: NDArray[np.int32]) -> None:
        super().__init__(backend)
        upload, counts = backend.xp.asarray, np.bincount(labels)
        self.labels, self.counts = upload(labels), upload(counts.astype(np.float64))
        self.starts = upload(np.cumsum([0, *counts], dtype=np.int64))

    def read(self, queries: Array, distances: Array) -> Array:
        xp, reduce_runs = self.backend.xp, self.backend.kernels(SurroundingKernels).reduce_runs
        sums, squares, least, greatest = reduce_runs(distances, self.starts)
        places, labels = xp.arange(len(queries)), self.labels[queries]
        to_itself = distances[places, queries]  # Not 0 for a row that is all gaps.
        is_own = labels[:, None] == xp.arange(len(self.counts))
        others = xp.where(is_own, 0.0, sums)
        columns = (
            self.counts[labels],
            sums[places, labels] - to_itself,
            greatest[places, labels],
            others.sum(axis=1),
            squares.sum(axis=1) - to_itself**2,
            xp.where(is_own, np.inf, sums / self.counts).min(axis=1),
            (others / self.counts).sum(axis=1),
            xp.where(is_own, np.inf, least / self.counts).min(axis=1),
        )
        return xp.stack(columns, axis=1)


@summary
def class_distances(data: Summaries) -> Plan[ClassDistances]:
    table, xp = (yield from need(varying_table)), data.backend.xp
    order = np.argsort(table.labels, kind="stable")
    values = table.values[xp.asarray(order)] * xp.asarray(table.proportions)
    rows = Points.of(data.backend, values, table.labels[order], euclidean=True)
    return ClassDistances(
        *(yield from rows.all_pairs.feed(_ClassDistances, rows.labels)).on_host().T
    )
