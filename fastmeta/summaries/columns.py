"""Statistics of each quantitative attribute that its moments do not give."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from fastmeta.backends import Array, Backend, host
from fastmeta.engine.block import Block, Tile, spans
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import allowance, check_memory
from fastmeta.engine.scheduler import Plan, Summaries, need, summary, tally_of
from fastmeta.options import check_count, check_number
from fastmeta.summaries.moments import Floats, moments
from fastmeta.summaries.rows.excerpt import excerpt, labelled_rows

Term = Callable[[Any, Array, Array, Array], Array]
"""Of the namespace, a float64 tile, and its columns' least and greatest values."""


class _SumTally(Tally):
    def __init__(self, backend: Backend, term: Term, extremes: Array) -> None:
        super().__init__(backend)
        self.term, self.extremes = term, extremes
        self.sums = backend.xp.zeros(extremes.shape[1])

    def add_tile(self, tile: Tile) -> None:
        xp, values = self.backend.xp, tile.values.astype(np.float64, copy=False)
        with np.errstate(all="ignore"):
            terms = self.term(xp, values, *self.extremes[:, tile.columns, None])
            self.sums[tile.columns] += xp.where(xp.isfinite(values), terms, 0.0).sum(axis=1)

    def merge(self, later: Self) -> None:
        self.sums += later.sums


@summary
def column_sums(data: Summaries, term: Term) -> Plan[Floats]:
    """The sum of a term over each attribute's values."""
    if not data.schema.n_quantitative:
        return np.empty(0)
    stats = yield from need(moments)
    extremes = data.backend.xp.asarray(np.stack([stats.minimum, stats.maximum]))
    return data.backend.to_host((yield from tally_of(_SumTally, term, extremes)).sums)


class _BandTally(Tally):
    def __init__(self, backend: Backend, band: slice, width: int) -> None:
        super().__init__(backend)
        self.band, self.width = band, width
        self.pieces: list[list[Any]] = []

    def end_block(self, block: Block) -> None:
        strips = spans(self.band.stop, self.width, self.band.start)
        self.pieces.append([self.backend.to_host(block.load(own)).copy() for own in strips])

    def merge(self, later: Self) -> None:
        self.pieces += later.pieces


class OrderStatistics(NamedTuple):
    """NaN for an attribute without values."""

    n_distinct: Floats
    median_deviation: Floats
    trimmed_mean: Floats


@summary
def order_statistics(data: Summaries, pcut: float = 0.2) -> Plan[OrderStatistics]:
    """Sorts the columns on the host, as many in each pass as the memory budget allows."""
    check_number("pcut", pcut, least=0, most=0.49)
    n_rows, n_columns = data.schema.n_rows, data.schema.n_quantitative
    if not n_columns:
        return OrderStatistics(*np.empty((3, 0)))
    check_memory(host, f"Sorting a column of {n_rows:,} values", 48 * n_rows, "Raise the budget.")
    scale, line = (yield from need(moments)).scale, 8 * n_rows
    per_pass = max(allowance(host, line * n_columns, 1 / 4) // line, 1)
    per_task = max(allowance(host, 2**21, 1 / 64) // line, 1)
    results: list[Floats] = []
    for band in spans(n_columns, per_pass):
        pieces = (yield from tally_of(_BandTally, band, per_task)).pieces
        strips = zip(spans(band.stop, per_task, band.start), zip(*pieces, strict=True), strict=True)
        results += data.backend.map(
            lambda strip: _read_sorted(np.hstack(strip[1]), scale[strip[0]], pcut),
            strips,
            5 * line * per_task,
        )
        del pieces, strips
    return OrderStatistics(*np.hstack(results))


def _read_sorted(values: Floats, scale: Floats, pcut: float) -> Floats:
    values = values * scale[:, None]
    values[np.isinf(values)] = np.nan
    values.sort(axis=1)
    counts = np.count_nonzero(values == values, axis=1)
    middle = np.arange(len(values))[:, None], np.stack([(counts - 1) // 2, counts // 2], axis=1)
    offsets = values - values[middle].mean(axis=1, keepdims=True)
    deviation = np.sort(abs(offsets), axis=1)[middle].mean(axis=1)
    cut, ranks = (pcut * counts).astype(np.intp)[:, None], np.arange(values.shape[1])
    inner = (ranks >= cut) & (ranks < counts[:, None] - cut)
    trimmed = values.sum(axis=1, where=inner) / np.maximum(counts - 2 * cut[:, 0], 1)
    n_distinct = 1 + np.count_nonzero(values[:, 1:] > values[:, :-1], axis=1)
    return np.where(counts > 0, [n_distinct, deviation / scale, trimmed / scale], np.nan)


@summary
def first_rows(data: Summaries, max_samples: int = 5000) -> Plan[Floats]:
    """(quantitative attributes, rows) on the host."""
    check_count("max_samples", max_samples)
    rows = np.arange(min(max_samples, data.schema.n_rows))
    if data.schema.target.n_unlabelled:
        rows = (yield from labelled_rows(data))[0][rows]
    found = yield from excerpt(data, rows, "Raise the budget.")
    return found.values.T[~data.schema.roles.is_qualitative]
