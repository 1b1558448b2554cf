"""The attributes and complete rows that box counting uses, and the box that holds them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.boxes import BoxKernels
from fastmeta.engine.block import Block, Tile
from fastmeta.engine.fold import Tally
from fastmeta.engine.scheduler import Plan, Summaries, need, summary, tally_of
from fastmeta.summaries.moments import Floats, Moments, MomentTally, moments


class GapTally(Tally):
    """Marks each row of a block with the greatest weight among its missing values."""

    def __init__(self, backend: Backend, weights: Array | None) -> None:
        super().__init__(backend)
        self.weights = weights
        self.marks: Array = None

    def start_block(self, block: Block) -> None:
        if self.weights is not None:
            self.marks = self.backend.xp.zeros(block.n_rows, np.int32)

    def add_tile(self, tile: Tile) -> None:
        if self.weights is not None:
            kernels = self.backend.kernels(BoxKernels)
            kernels.mark_gaps(tile.values, self.weights[tile.columns], self.marks)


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
        order = block.order[self.marks == 0]
        starts = self.backend.xp.asarray(np.array([0, len(order)], np.int64))
        for columns in block.strips() if len(order) else ():
            self.moments.add_tile(Tile(block.load(columns, order), starts, columns))

    def merge(self, later: Self) -> None:
        self.moments.merge(later.moments)


@dataclass(frozen=True)
class CompleteRows:
    n_rows: int
    frame: Floats
    """As ``protocol/boxes.py`` defines it; the span is 0 for an attribute that is left out."""
    required: NDArray[np.bool_]
    """Marks the attributes whose gaps rule a row out."""
    dropped: NDArray[np.intp]
    """The attributes that were left out for their gaps."""

    @property
    def n_axes(self) -> int:
        return int(np.count_nonzero(self.frame[:, 2]))


@summary
def complete_rows(data: Summaries) -> Plan[CompleteRows]:
    """While under half the rows are complete, the attribute with most gaps is dropped."""
    stats = extremes = yield from need(moments)
    backend, n_rows = data.backend, data.schema.n_rows
    used = stats.varies.copy()
    required = used & (stats.count < n_rows)
    dropped = gappy = np.flatnonzero(required)
    if len(gappy):
        gappy = gappy[np.argsort(stats.count[gappy], kind="stable")]
        # A row's mark is then the number of drops after which it is complete.
        weights = np.zeros(len(used), np.int32)
        weights[gappy] = np.arange(1, len(gappy) + 1)
        marks = yield from tally_of(_MarkCounts, backend.xp.asarray(weights), len(gappy))
        complete = np.cumsum(backend.to_host(marks.counts))
        dropped = gappy[: np.argmax(2 * complete >= n_rows)]
        used[dropped] = required[dropped] = False
        n_rows = int(complete[len(dropped)])
    if required.any():
        weights, scale = (backend.xp.asarray(a) for a in (required.astype(np.int32), stats.scale))
        tally = yield from tally_of(_CompleteExtremes, weights, scale)
        extremes = Moments(backend.to_host(tally.moments.state), stats.scale)
    used &= extremes.varies
    low, high = (np.where(used, e, 0.0) * stats.scale for e in (extremes.minimum, extremes.maximum))
    return CompleteRows(
        n_rows, np.array([stats.scale, low, high - low]).T.copy(), required, dropped
    )
