"""How much of a continuous target single columns explain, by Spearman's correlation."""

import math

import numpy as np

from fastmeta.data.source import Schema
from fastmeta.data.values import Indices
from fastmeta.engine.scheduler import Plan, Summaries, need, need_all, summary
from fastmeta.summaries.geometry.linear import centred, linear_table, linear_width
from fastmeta.summaries.geometry.responses import responses
from fastmeta.summaries.moments import Floats

HIGH_CORRELATION = 0.9
SMALL_RESIDUAL = 0.1
DIGITS = 10  # Residuals and correlations are compared to these, so that rounding parts no ties.


def ranking_seconds(schema: Schema, n_times: int) -> float:
    return n_times * linear_width(schema) * (schema.n_rows * 1e-7 + 1e-4)


@summary
def _places(data: Summaries) -> Plan[tuple[list[Indices], Indices]]:
    """Of each value among the distinct ones, for each column and for the target."""
    table, y = yield from need_all(linear_table, responses)
    found = data.backend.map(lambda x: np.unique(x, return_inverse=True)[1], [*table.values.T, y])
    *columns, target = found
    return columns, target


def _ranks(places: Indices) -> Floats:
    """Less their mean. Any of the rows can be ranked so, with no further sort."""
    counts = np.bincount(places)
    return np.asarray((counts.cumsum() - (counts + len(places)) / 2)[places])


def _correlation(a: Floats, b: Floats) -> float:
    """Without its sign; 0 if a side is constant."""
    return round(float(abs(a @ b) / (math.sqrt((a @ a) * (b @ b)) or 1)), DIGITS)


def _correlations(columns: list[Indices], target: Indices, rows: Indices | slice) -> Floats:
    ranks = _ranks(target[rows])
    return np.array([_correlation(_ranks(column[rows]), ranks) for column in columns])


def _misses(x: Floats, y: Floats) -> Floats:
    """How far each row is from the least squares line."""
    x, y = centred(x)[0], y - y.mean()
    return np.asarray(abs(y - x * (x @ y) / (x @ x or 1)).round(DIGITS))


@summary
def rank_correlations(data: Summaries) -> Plan[Floats]:
    return _correlations(*(yield from need(_places)), slice(None))


def _fewest_removals(x: Indices, y: Indices, most: int) -> int:
    """The first rows that must go for a high correlation, or ``most`` if fewer will not do.

    The correlation is the cosine between the ranks. Removing m rows moves no rank by more than
    m / 2, which bounds how far each side can turn: most counts need not be tried.
    """
    n_removed = 0
    while n_removed < most:
        a, b = _ranks(x[n_removed:]), _ranks(y[n_removed:])
        if not (a.any() and b.any()):
            break
        if _correlation(a, b) > HIGH_CORRELATION:
            return n_removed
        aa, bb, ab = (np.cumsum(terms[::-1])[-2::-1] for terms in (a * a, b * b, a * b))
        m = np.arange(1, len(a))
        shift, sides = m / 2 * np.sqrt(len(a) - m), np.sqrt([aa, bb]).clip(1e-9)
        angle = np.arccos((abs(ab) / sides.prod(axis=0)).clip(max=1))
        least = angle - np.arcsin((shift / sides).clip(max=1)).sum(axis=0)
        n_removed += 1 + int(np.argmax(least <= math.acos(HIGH_CORRELATION)))
    return most


@summary
def individual_removals(data: Summaries) -> Plan[int]:
    """The rows, farthest from its line first, that the best column must lose."""
    table, y, (columns, target), strengths = yield from need_all(
        linear_table, responses, _places, rank_correlations
    )
    fewest, advance = len(y), data.begin_work(ranking_seconds(data.schema, 10))
    for done, column in enumerate(np.argsort(-strengths), 1):
        order = np.argsort(-_misses(table.values[:, column], y), kind="stable")
        fewest = _fewest_removals(columns[column][order], target[order], fewest)
        advance(done / len(columns))
        if not fewest:
            break
    return fewest


@summary
def unexplained_rows(data: Summaries) -> Plan[int]:
    """The rows left when each column, the best first, has removed those near its line."""
    table, y, places, strengths = yield from need_all(
        linear_table, responses, _places, rank_correlations
    )
    rows, unused = np.arange(len(y)), np.ones(len(strengths), bool)
    advance = data.begin_work(ranking_seconds(data.schema, 2))
    while unused.any():
        best = np.where(unused, strengths, -1).argmax()
        far, unused[best] = _misses(table.values[rows, best], y[rows]) > SMALL_RESIDUAL, False
        if not far.any():
            return 0
        if not far.all():
            rows = rows[far]
            strengths = _correlations(places[0], places[1], rows)
        advance(1 - unused.mean())
    return len(rows)
