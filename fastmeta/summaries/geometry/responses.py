"""How a continuous target follows the attributes. It is scaled from its range to [0, 1]."""

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

from fastmeta.data.source import Schema
from fastmeta.engine.scheduler import Plan, Summaries, need, need_all, summary
from fastmeta.summaries.distances import euclidean_points
from fastmeta.summaries.geometry.design import centred, design, design_width
from fastmeta.summaries.geometry.interpolation import Between, nearest_rows
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.attributes import targets

HIGH_CORRELATION = 0.9
SMALL_RESIDUAL = 0.1
DIGITS = 10  # Residuals and correlations are compared to these, so that rounding parts no ties.


def ranking_seconds(schema: Schema, n_times: int) -> float:
    return n_times * design_width(schema) * (schema.n_rows * 1.5e-7 + 1e-4)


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
    table, y = yield from need_all(design, responses)
    deviations, y = centred(table.values)[0], y - y.mean()
    return np.asarray(y - deviations @ np.linalg.lstsq(deviations, y)[0])


def _rank_correlations(columns: Floats, y: Floats) -> Floats:
    """Spearman's, without its sign; NaN where a side is constant."""
    from scipy.stats import rankdata

    ranks, y_ranks = rankdata(columns.T, axis=1) - (len(y) + 1) / 2, rankdata(y) - (len(y) + 1) / 2
    lengths = np.linalg.norm(ranks, axis=1) * np.linalg.norm(y_ranks)
    return np.asarray(abs(ranks @ y_ranks) / np.where(lengths > 0, lengths, np.nan))


def _misses(x: Floats, y: Floats) -> Floats:
    """How far each row is from the least squares line."""
    x, y = centred(x)[0], y - y.mean()
    return np.asarray(abs(y - x * (x @ y) / (x @ x or 1)).round(DIGITS))


@summary
def rank_correlations(data: Summaries) -> Plan[Floats]:
    table, y = yield from need_all(design, responses)
    return _rank_correlations(table.values, y)


def _fewest_removals(x: Floats, y: Floats, most: int) -> int:
    """By bisection, if at most ``most`` will do."""
    order = np.argsort(-_misses(x, y), kind="stable")

    def is_enough(n_removed: int) -> bool:
        rest = order[n_removed:]
        return not _rank_correlations(x[rest, None], y[rest])[0].round(DIGITS) <= HIGH_CORRELATION

    if not most or not is_enough(most - 1):
        return most
    return bisect_left(range(most - 1), True, key=is_enough)


@summary
def individual_removals(data: Summaries) -> Plan[int]:
    """The rows, farthest from its line first, that the best column must lose."""
    table, y, correlations = yield from need_all(design, responses, rank_correlations)
    fewest, advance = len(y) - 1, data.begin_work(ranking_seconds(data.schema, 2))
    if correlations.max().round(DIGITS) > HIGH_CORRELATION:
        return 0
    for done, column in enumerate(np.argsort(-correlations.round(DIGITS), kind="stable"), 1):
        fewest = _fewest_removals(table.values[:, column], y, fewest)
        advance(done / len(correlations))
    return fewest


@summary
def unexplained_rows(data: Summaries) -> Plan[int]:
    """The rows left when each column, the best first, has removed those near its line."""
    table, y, correlations = yield from need_all(design, responses, rank_correlations)
    values, unused = table.values, np.ones(len(correlations), bool)
    advance = data.begin_work(ranking_seconds(data.schema, 4))
    while unused.any():
        best = np.where(unused, np.nan_to_num(correlations).round(DIGITS), -1).argmax()
        far, unused[best] = _misses(values[:, best], y) > SMALL_RESIDUAL, False
        if not far.any():
            return 0
        if not far.all():
            values, y = values[far], y[far]
            correlations = _rank_correlations(values, y)
        advance(1 - unused.mean())
    return len(y)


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
