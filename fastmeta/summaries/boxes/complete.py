"""The attributes and complete rows that box counting uses, and the box that holds them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.scan import MarkGaps, Reader, ScanKernels
from fastmeta.engine.block import Block, lines
from fastmeta.engine.fold import Tally
from fastmeta.engine.scheduler import Plan, Summaries, need, summary, tally_of
from fastmeta.summaries.entries.table import Entries, entries, is_sparse
from fastmeta.summaries.moments import Floats, Moments, MomentTally, moments


class GapTally(Tally):
    """Marks each row of a block with the greatest weight among its missing values."""

    long_blocks = True

    def __init__(self, backend: Backend, weights: Array | None) -> None:
        super().__init__(backend)
        self.weights = weights
        self.marks: Array = None

    def start_block(self, block: Block) -> None:
        if self.weights is not None:
            self.marks = self.backend.xp.zeros(block.n_rows, np.int32)

    def readers(self, columns: slice) -> list[Reader]:
        return [] if self.weights is None else [MarkGaps(lines(self.weights, columns), self.marks)]


class _MarkCounts(GapTally):
    def __init__(self, backend: Backend, weights: Array, heaviest: int) -> None:
        super().__init__(backend, weights)
        self.counts = backend.xp.zeros(heaviest + 1, np.int64)

    def end_block(self, block: Block) -> None:
        self.counts += self.backend.xp.bincount(self.marks, minlength=len(self.counts))

    def merge(self, later: Self) -> None:
        self.counts += later.counts


class _CompleteExtremes(GapTally):
    def __init__(self, backend: Backend, weights: Array, scale: Array) -> None:
        super().__init__(backend, weights)
        self.moments = MomentTally(backend, 1, scale)

    def end_block(self, block: Block) -> None:
        xp, kernels = self.backend.xp, self.backend.kernels(ScanKernels)
        order = xp.sort(block.order[self.marks == 0])  # As one class, whose rows must ascend.
        starts = xp.asarray(np.array([0, len(order)], np.int64))
        for columns in block.strips() if len(order) else ():
            kernels.scan(block.strip(columns), order, starts, self.moments.readers(columns))

    def merge(self, later: Self) -> None:
        self.moments.merge(later.moments)


def gap_marks(table: Entries, weights: NDArray[Any]) -> NDArray[np.int32]:
    """``GapTally``'s marks for a sparse table."""
    marks, gaps = np.zeros(table.n_rows, np.int32), ~table.present
    np.maximum.at(marks, table.rows[gaps], weights[table.columns[gaps]])
    return marks


def _mark_counts(data: Summaries, weights: NDArray[np.int32], heaviest: int) -> Plan[NDArray[Any]]:
    if is_sparse(data):
        return np.bincount(gap_marks((yield from need(entries)), weights), minlength=heaviest + 1)
    tally = yield from tally_of(_MarkCounts, data.backend.xp.asarray(weights), heaviest)
    return data.backend.to_host(tally.counts)


def _complete_extremes(data: Summaries, weights: NDArray[np.int32], scale: Floats) -> Plan[Moments]:
    if is_sparse(data):
        table = yield from need(entries)
        return Moments(table.of_rows(gap_marks(table, weights) == 0).extremes(), scale)
    upload = data.backend.xp.asarray
    tally = yield from tally_of(_CompleteExtremes, upload(weights), upload(scale))
    return Moments(data.backend.to_host(tally.moments.state), scale)


@dataclass(frozen=True)
class CompleteRows:
    n_rows: int
    frame: Floats
    """As ``protocol/boxes.py`` defines it; the span is 0 for an attribute that is left out."""
    required: NDArray[np.bool_]
    """Marks the attributes whose gaps rule a row out."""
    dropped: NDArray[np.intp]
    """The attributes that were left out for their gaps."""

    @cached_property
    def n_axes(self) -> int:
        return int(np.count_nonzero(self.frame[:, 2]))


@summary
def complete_rows(data: Summaries) -> Plan[CompleteRows]:
    """While under half the rows are complete, the attribute with most gaps is dropped."""
    stats = extremes = yield from need(moments)
    n_rows = data.schema.n_rows
    used = stats.varies.copy()
    required = used & (stats.count < n_rows)
    dropped = gappy = np.flatnonzero(required)
    if len(gappy):
        gappy = gappy[np.argsort(stats.count[gappy], kind="stable")]
        # A row's mark is then the number of drops after which it is complete.
        weights = np.zeros(len(used), np.int32)
        weights[gappy] = np.arange(1, len(gappy) + 1)
        complete = np.cumsum((yield from _mark_counts(data, weights, len(gappy))))
        dropped = gappy[: np.argmax(2 * complete >= n_rows)]
        used[dropped] = required[dropped] = False
        n_rows = int(complete[len(dropped)])
    if required.any():
        extremes = yield from _complete_extremes(data, required.astype(np.int32), stats.scale)
    used &= extremes.varies
    low, high = (np.where(used, e, 0.0) * stats.scale for e in (extremes.minimum, extremes.maximum))
    return CompleteRows(
        n_rows, np.array([stats.scale, low, high - low]).T.copy(), required, dropped
    )
