"""The sum of all correlations, for which columns with the same rows need no matrix."""

import math
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.scan import AddRowSums, Reader
from fastmeta.engine.block import Block, lines, spans
from fastmeta.engine.scheduler import Plan, Summaries, need, need_all, summary, tally_of
from fastmeta.summaries.boxes.complete import GapTally
from fastmeta.summaries.correlation.pearson import (
    correlate,
    correlate_panels,
    has_gaps,
    panel_entries,
)
from fastmeta.summaries.correlation.products import Panel, centring
from fastmeta.summaries.correlation.sparse import SparseCorrelations
from fastmeta.summaries.entries.table import Entries, entries, is_sparse
from fastmeta.summaries.moments import Moments, moments

NARROW = 64  # So few columns with gaps among them are quickest as one matrix.


class CorrelationSum(NamedTuple):
    total: float
    n_pairs: int
    """The pairs whose correlation is defined."""

    @classmethod
    def of(cls, xp: Any, r: Array, wanted: Array) -> "CorrelationSum":
        defined = xp.isfinite(r) & wanted
        return cls(float(xp.where(defined, r, 0.0).sum()), int(xp.count_nonzero(defined)))

    @classmethod
    def of_row_sums(cls, squares: float, n_rows: int, n_columns: int) -> "CorrelationSum":
        """The variance of a sum of standardised columns is the sum of all their correlations."""
        return cls((squares / (n_rows - 1) - n_columns) / 2, math.comb(n_columns, 2))

    @classmethod
    def joined(cls, parts: list["CorrelationSum"]) -> "CorrelationSum":
        return cls(math.fsum(part.total for part in parts), sum(part.n_pairs for part in parts))


class RowSumTally(GapTally):
    """The sum of the squared row sums of the mapped table, and how many rows have a marked gap."""

    outputs = ("squares",)

    def __init__(self, backend: Backend, affine: Array, weights: Array | None) -> None:
        super().__init__(backend, weights)
        self.affine = affine
        self.squares, self.n_marked = backend.xp.zeros(1), 0
        self.sums: Array = None

    def start_block(self, block: Block) -> None:
        super().start_block(block)
        self.sums = self.backend.xp.zeros(block.n_rows)

    def readers(self, columns: slice) -> list[Reader]:
        return [*super().readers(columns), AddRowSums(lines(self.affine, columns), self.sums)]

    def end_block(self, block: Block) -> None:
        self.squares += (self.sums * self.sums).sum()
        if self.weights is not None:
            self.n_marked += self.marks.sum()
        self.sums = None

    def merge(self, later: Self) -> None:
        self.squares += later.squares
        self.n_marked += later.n_marked


@summary
def correlation_sum(data: Summaries) -> Plan[CorrelationSum]:
    stats = yield from need(moments)
    if (n_varying := int(stats.varies.sum())) < 2:
        return CorrelationSum(0.0, 0)
    if is_sparse(data):
        return _of_entries((yield from need(entries)), stats)
    if not has_gaps(data, stats).any():
        return cast(CorrelationSum, (yield from need(_among_fullest)))
    if n_varying > NARROW and 3 * _fullest(stats).sum() > 2 * n_varying:
        among, others = yield from need_all(_among_fullest, _with_the_others)
        if among is not None:
            return CorrelationSum.joined([among, others])
    xp, parts = data.backend.xp, []

    def add_up(rows: slice, columns: slice, r: Array) -> None:
        later = xp.arange(rows.start, rows.stop)[:, None] < xp.arange(columns.start, columns.stop)
        parts.append(CorrelationSum.of(xp, r, later))

    yield from correlate_panels(data, add_up)
    return CorrelationSum.joined(parts)


def _of_entries(table: Entries, moments: Moments) -> CorrelationSum:
    pairs, parts = SparseCorrelations(table, moments), []
    complete = moments.varies & (moments.count == table.n_rows)
    if (n_complete := int(complete.sum())) > 1:
        squares = pairs.squared_row_sums(complete)
        parts.append(CorrelationSum.of_row_sums(squares, table.n_rows, n_complete))
    if n_complete < moments.varies.sum():
        parts += map(CorrelationSum._make, pairs.with_gaps())
    return CorrelationSum.joined(parts)


def _fullest(moments: Moments) -> NDArray[np.bool_]:
    """Marks the columns that vary and have most values: as a rule, those without gaps."""
    return np.asarray(moments.varies & (moments.count == moments.count[moments.varies].max()))


@summary
def _among_fullest(data: Summaries) -> Plan[CorrelationSum | None]:
    """None if their gaps are in different rows."""
    stats, upload = data.known[moments], data.backend.xp.asarray
    fullest, affine = _fullest(stats), centring(stats, standardize=True)
    affine[:, 2] *= fullest
    n_present = int(stats.count[fullest.argmax()])
    n_gaps = data.schema.n_rows - n_present
    weights = upload(fullest.astype(np.int32)) if n_gaps else None
    tally = yield from tally_of(RowSumTally, upload(affine), weights)
    if int(tally.n_marked) > n_gaps:
        return None
    return CorrelationSum.of_row_sums(tally.squares.item(), n_present, int(fullest.sum()))


@summary
def _with_the_others(data: Summaries) -> Plan[CorrelationSum]:
    """Of the pairs that have a column which is not among the fullest."""
    stats, xp, n_columns = data.known[moments], data.backend.xp, data.schema.n_quantitative
    fullest, gappy = _fullest(stats), has_gaps(data, stats)
    others, room = np.flatnonzero(stats.varies & ~fullest), panel_entries(data, gaps=True)
    affine, parts = xp.asarray(centring(stats, standardize=True)), []
    for some in spans(len(others), math.isqrt(room)):
        picks = others[some]
        left = Panel(slice(0, n_columns), np.arange(len(picks)), picks)
        for columns in spans(n_columns, room // len(picks)):
            right = Panel(columns, np.flatnonzero(gappy[columns]))
            r = yield from correlate(data, stats, affine, left, right)
            once = fullest[columns] | (picks[:, None] < right.positions)
            parts.append(CorrelationSum.of(xp, r, xp.asarray(once)))
    return CorrelationSum.joined(parts)
