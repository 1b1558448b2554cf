"""The Euclidean distances within and between classes, in the attributes' own proportions."""

from typing import NamedTuple

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.surroundings import SurroundingKernels
from fastmeta.engine.scheduler import Plan, Summaries, need, summary
from fastmeta.summaries.distances import Points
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


def _by_class(
    distances: Array, queries: Array, backend: Backend, labels: Array, starts: Array
) -> Array:
    xp, reduce_runs = backend.xp, backend.kernels(SurroundingKernels).reduce_runs
    sums, squares, least, greatest = reduce_runs(distances, starts)
    places, own = xp.arange(len(queries)), labels[queries]
    counts = (starts[1:] - starts[:-1]).astype(np.float64)
    to_itself = distances[places, queries]  # Not 0 for a row that is all gaps.
    is_own = own[:, None] == xp.arange(len(counts))
    others = xp.where(is_own, 0.0, sums)
    columns = (
        counts[own],
        sums[places, own] - to_itself,
        greatest[places, own],
        others.sum(axis=1),
        squares.sum(axis=1) - to_itself**2,
        xp.where(is_own, np.inf, sums / counts).min(axis=1),
        (others / counts).sum(axis=1),
        xp.where(is_own, np.inf, least / counts).min(axis=1),
    )
    return xp.stack(columns, axis=1)


@summary
def class_distances(data: Summaries) -> Plan[ClassDistances]:
    table, xp = (yield from need(varying_table)), data.backend.xp
    order = np.argsort(table.labels, kind="stable")
    values = table.values[xp.asarray(order)] * xp.asarray(table.proportions)
    rows = Points.of(data.backend, values, table.labels[order], euclidean=True)
    starts = np.cumsum([0, *np.bincount(rows.labels)], dtype=np.int64)
    lines = yield from rows.all_pairs.collect(_by_class, data.backend, rows.labels, starts)
    return ClassDistances(*lines.T)
