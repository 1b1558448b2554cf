"""New points between pairs of rows, on which the measures of non-linearity test a model."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.engine.scheduler import Plan, Summaries, Summary, need, need_all, summary
from fastmeta.summaries.distances import Points, points
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.neighbours import nearest_to
from fastmeta.summaries.rows.points import varying_table


class Between(NamedTuple):
    """Each point lies a share of the way from row a to row b."""

    a: NDArray[np.intp]
    b: NDArray[np.intp]
    shares: Floats
    """(points, columns), or (points, 1) for points on the straight line."""

    def of(self, values: Floats) -> Floats:
        """(points, columns), from the host's (rows, columns)."""
        return values[self.a] + self.shares * (values[self.b] - values[self.a])


def within_classes(labels: NDArray[np.int32], n_columns: int, seed: int) -> Between:
    """A point for each row, between two of its class. The coding of the labels changes no draw."""
    random, counts = np.random.default_rng(seed), np.bincount(labels)
    places = (counts.cumsum() - counts)[labels] + random.integers(
        counts[labels], size=(2, len(labels))
    )
    a, b = np.argsort(labels, kind="stable")[places]
    return Between(a, b, random.random((len(labels), n_columns)))


def nearest_rows(space: Summary[Points], between: Between) -> Plan[NDArray[np.int32]]:
    """The nearest row to each point. For a level or a gap, a point takes its nearer end."""
    table, rows = yield from need_all(varying_table, space)
    xp = rows.backend.xp
    a, b, shares = map(xp.asarray, between)
    a, b = rows.values[a], rows.values[b]
    values = a + shares * (b - a)
    is_choice = xp.isnan(values) | xp.asarray(table.is_qualitative)
    values = xp.where(is_choice, xp.where(shares < 0.5, a, b), values)
    return (yield from nearest_to(rows.like(values, rows.labels[between.a]), rows))


@summary
def nearest_to_interpolated(data: Summaries, random_state: int) -> Plan[NDArray[np.int32]]:
    """The nearest row to each point of ``within_classes``."""
    rows = yield from need(points)
    between = within_classes(rows.labels, rows.values.shape[1], random_state)
    return (yield from nearest_rows(points, between))
