"""The Euclidean distances to the nearest rows, from which the intrinsic dimension is estimated."""

from typing import NamedTuple

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.engine.scheduler import Plan, Summaries, need, summary
from fastmeta.summaries.distances import Points, Sweep
from fastmeta.summaries.geometry.spheres import bar_below
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.neighbours import nearest_others
from fastmeta.summaries.rows.points import varying_table

N_NEIGHBOURS = 20


class Cloud(NamedTuple):
    """The distinct, complete rows of the quantitative attributes, in their own proportions."""

    rows: Points | None
    """None if there are under three."""
    n_dropped: int
    """The attributes that were left out for their gaps."""


def _mostly_complete(backend: Backend, values: Array) -> Array:
    """The complete rows, without as many of the gappiest attributes as half of the rows need."""
    xp, gaps = backend.xp, backend.xp.isnan(values)
    if not gaps.any():
        return values
    order = np.argsort(-backend.to_host(gaps.sum(axis=0)), kind="stable")
    places = xp.asarray(np.argsort(order).astype(np.int32) + 1)
    last_gap = backend.to_host((gaps * places).max(axis=1))
    n_dropped = np.sort(last_gap)[(len(last_gap) - 1) // 2]
    complete = values[xp.asarray(np.flatnonzero(last_gap <= n_dropped))]
    return complete[:, xp.asarray(np.sort(order[n_dropped:]))]


@summary
def cloud(data: Summaries) -> Plan[Cloud]:
    table, xp = (yield from need(varying_table)), data.backend.xp
    numbers = xp.asarray(np.flatnonzero(~table.is_qualitative))
    values = _mostly_complete(
        data.backend, (table.values * xp.asarray(table.proportions))[:, numbers]
    )
    n_dropped = len(numbers) - values.shape[1]
    if not values.size:
        return Cloud(None, n_dropped)
    order = xp.lexsort(values.T)
    repeats = (values[order[1:]] == values[order[:-1]]).all(axis=1)
    # Back in the table's order: sorted rows would come ever nearer, and keep changing the lists.
    distinct = xp.sort(xp.concatenate([order[:1], order[1:][~repeats]]))
    if len(distinct) < 3:
        return Cloud(None, n_dropped)
    values, labels = xp.ascontiguousarray(values[distinct]), np.zeros(len(distinct), np.int32)
    return Cloud(Points.of(data.backend, values, labels, euclidean=True), n_dropped)


@summary
def radii(data: Summaries) -> Plan[Floats]:
    """(rows, neighbours), ascending. A distance that underflows is the least there is."""
    rows = (yield from need(cloud)).rows
    assert rows is not None
    nearest = yield from nearest_others(rows, min(N_NEIGHBOURS, len(rows.labels) - 1))
    return np.sort(nearest.distances).clip(np.finfo(float).tiny ** 0.5)


@summary
def correlation_sums(data: Summaries) -> Plan[tuple[Floats, Floats]]:
    """The median distances to the middle and the last neighbour, and the pairs nearer than each."""
    rows, nearest = (yield from need(cloud)).rows, (yield from need(radii))
    assert rows is not None
    scales = np.median(nearest[:, [nearest.shape[1] // 2 - 1, -1]], axis=0)
    bars = bar_below(scales)
    overflows = nearest[:, -1] < bars[1]
    counts = (nearest[~overflows, :, None] < bars).sum(axis=(0, 1))
    if overflows.any():
        sweep, stack = Sweep(rows, np.flatnonzero(overflows)), data.backend.xp.stack
        under = yield from sweep.collect(
            lambda distances, _: stack([(distances < bar).sum() for bar in bars.tolist()])[None]
        )
        counts += under.sum(axis=0) - overflows.sum() * (bars > 0)  # Less the queries.
    return scales, counts.astype(float)
