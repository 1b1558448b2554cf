"""How a continuous target follows the attributes. It is scaled from its range to [0, 1]."""

import numpy as np
from numpy.typing import NDArray

from fastmeta.engine.scheduler import Plan, Summaries, need, need_all, summary
from fastmeta.summaries.distances import euclidean_points
from fastmeta.summaries.geometry.interpolation import Between, nearest_rows
from fastmeta.summaries.geometry.linear import centred, linear_table
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.attributes import targets


@summary
def responses(data: Summaries) -> Plan[Floats]:
    """Of the labelled rows, on the host; all 0 if they are equal."""
    labels, values = yield from need(targets)
    assert values is not None
    halves: Floats = values[labels >= 0] / 2  # A whole range may overflow.
    return (halves - float(halves.min())) / float(np.ptp(halves) or 1)


@summary
def linear_residuals(data: Summaries) -> Plan[Floats]:
    """Of the least squares fit on all columns."""
    table, y = yield from need_all(linear_table, responses)
    deviations, y = centred(table.values)[0], y - y.mean()
    return np.asarray(y - deviations @ np.linalg.lstsq(deviations, y)[0])


@summary
def steps_along_target(data: Summaries) -> Plan[Floats]:
    """The Euclidean distance from each row to the next, in the order of the target."""
    rows, y = yield from need_all(euclidean_points, responses)
    xp = data.backend.xp
    values = rows.values[xp.asarray(np.argsort(y, kind="stable"))]
    squares = xp.minimum(abs(values[1:] - values[:-1]), 1) ** 2
    n_shared = (~xp.isnan(squares)).sum(axis=1)
    means = xp.where(n_shared > 0, xp.nansum(squares, axis=1) / xp.maximum(n_shared, 1), 1.0)
    return data.backend.to_host(xp.sqrt(means * values.shape[1]))


@summary
def along_target(data: Summaries, random_state: int) -> Plan[Between]:
    """A point on the line from each row to the next, in the order of the target."""
    order = np.argsort((yield from need(responses)), kind="stable")
    shares = np.random.default_rng(random_state).random((len(order) - 1, 1))
    return Between(order[:-1], order[1:], shares)


@summary
def nearest_along_target(data: Summaries, random_state: int) -> Plan[NDArray[np.int32]]:
    between = yield from need(along_target.given(random_state=random_state))
    return (yield from nearest_rows(euclidean_points, between))
