"""Each fold's class moments and scatter, from one reading of the table."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.correlation import CorrelationKernels
from fastmeta.backends.protocol.moments import COUNT, M2, MEAN, N_FIELDS, MomentKernels
from fastmeta.backends.protocol.tiles import TileKernels
from fastmeta.engine.block import Block
from fastmeta.engine.fold import Geometry, Tally
from fastmeta.engine.scheduler import Plan, Summaries, tally_of
from fastmeta.ops.subsets.design import Design, Piece, pieces_of
from fastmeta.ops.subsets.splits import RowIndices, Splits, ascending
from fastmeta.summaries.moments import Floats, empty_state

HEAVY_BYTES = 2**25
FEW_PARTS = 8  # Of a pass. With fewer, some threads would have none, or one too many.
FEW_CLASSES = 32  # Up to here, a call for each class costs less than a second tile.


@dataclass
class Statistics:
    """Of some rows. A continuous target is one more column, in a single class."""

    state: Array
    """As in ``protocol/moments.py``."""
    scatter: Array | None
    """Sums of products of the distances to the class means."""

    def merge(self, backend: Backend, other: "Statistics") -> None:
        if self.scatter is not None:
            xp, ours, theirs = backend.xp, self.state[0, :, COUNT], other.state[0, :, COUNT]
            weights = xp.sqrt(ours * theirs / xp.maximum(ours + theirs, 1))
            gaps = xp.ascontiguousarray((other.state[..., MEAN] - self.state[..., MEAN]) * weights)
            self.scatter += other.scatter
            backend.kernels(CorrelationKernels).add_products(gaps, gaps, self.scatter)
        backend.kernels(MomentKernels).merge_moments(self.state, other.state)

    def copy(self) -> "Statistics":
        return Statistics(self.state.copy(), None if self.scatter is None else self.scatter.copy())


def _merged(backend: Backend, total: Statistics | None, more: Statistics | None) -> Any:
    if total is not None and more is not None:
        total.merge(backend, more)
    return total or more


@dataclass(frozen=True)
class Request:
    design: Design
    n_classes: int
    with_scatter: bool

    def n_bytes(self) -> int:
        """Of one set of statistics."""
        width = self.design.width + 1
        return 8 * width * (N_FIELDS * self.n_classes + width * self.with_scatter)

    def measure(self, block: Block, piece: Piece) -> Statistics:
        backend, xp = block.backend, block.backend.xp
        weights = piece.weights
        if piece.truth.dtype.kind == "f":
            tile = xp.concatenate([self.design.load(block, piece.order), piece.truth[None]])
            starts = xp.asarray(np.array([0, len(piece.order)], np.int64))
        else:
            order, starts = backend.kernels(TileKernels).group_by_class(piece.truth, self.n_classes)
            tile = self.design.load(block, piece.order[order])
            weights = None if weights is None else weights[order]
        state = xp.asarray(empty_state(len(tile), self.n_classes))
        backend.kernels(MomentKernels).add_moments(tile, starts, xp.ones(len(tile)), state)
        if weights is not None:
            for label, rows in _runs(backend, starts):
                _weigh(xp, tile[:, rows], weights[rows], state[:, label])
        if not self.with_scatter:
            return Statistics(state, None)
        if weights is None and self.n_classes > FEW_CLASSES:
            tile -= xp.take(state[..., MEAN], piece.truth[order], axis=1)
        elif weights is None:
            for label, rows in _runs(backend, starts):
                tile[:, rows] -= state[:, label, MEAN, None]
        scatter = xp.zeros((len(tile), len(tile)))
        backend.kernels(CorrelationKernels).add_products(tile, tile, scatter)
        return Statistics(state, scatter)


def _runs(backend: Backend, starts: Array) -> list[tuple[int, slice]]:
    """The classes that have rows, and those rows."""
    pairs = enumerate(pairwise(backend.to_host(starts).tolist()))
    return [(label, slice(first, end)) for label, (first, end) in pairs if first < end]


def _weigh(xp: Any, values: Array, weights: Array, state: Array) -> None:
    """Make one class's count, mean and M2 weighted, and its values their weighted residuals."""
    total = weights.sum()
    values -= state[:, MEAN, None]  # First by the plain mean, which leaves a constant at 0.
    shift = values @ weights / total
    values -= shift[:, None]
    values *= xp.sqrt(weights)
    state[:, COUNT] = total
    state[:, MEAN] += shift
    state[:, M2] = xp.einsum("ij,ij->i", values, values)


@dataclass(frozen=True)
class RowSets:
    """Ascending rows. A tally's other array arguments are uploaded; these stay on the host."""

    sets: list[RowIndices]
    weights: Floats | None
    """Of all the table's rows."""

    def pieces(self, block: Block, design: Design) -> Iterator[tuple[int, Piece]]:
        step = design.rows_per_step(block.backend)
        for index, rows in enumerate(self.sets):
            for piece in pieces_of(block, rows, step, self.weights):
                yield index, piece


def has_few_parts(data: Summaries) -> bool:
    """Then threads do better to share each block's pieces than to take a part each."""
    return data.schema.n_rows < FEW_PARTS * Geometry.of(data.schema, data.backend).part_rows


class _StatisticsTally(Tally):
    def __init__(self, backend: Backend, request: Request, rows: RowSets, in_turn: bool) -> None:
        super().__init__(backend)
        self.request, self.rows = request, rows
        self.found: list[Statistics | None] = [None] * len(rows.sets)
        self.heavy = in_turn or len(rows.sets) * request.n_bytes() > HEAVY_BYTES

    def __getstate__(self) -> dict[str, Any]:
        return {"backend": self.backend, "found": self.found}  # A worker returns no list of rows.

    def end_block(self, block: Block) -> None:
        def measure(item: tuple[int, Piece]) -> tuple[int, Statistics]:
            return item[0], self.request.measure(block, item[1])

        for index, more in self.backend.map(measure, self.rows.pieces(block, self.request.design)):
            self.found[index] = _merged(self.backend, self.found[index], more)

    def merge(self, later: Self) -> None:
        pairs = zip(self.found, later.found, strict=True)
        self.found = [_merged(self.backend, ours, theirs) for ours, theirs in pairs]


def training_statistics(
    data: Summaries, request: Request, splits: Splits, weights: Floats | None
) -> Plan[list[Any]]:
    """The ``Statistics`` of each fold's training rows."""
    backend, partition = data.backend, splits.is_partition()
    sets = splits.tests if partition else map(splits.train, range(len(splits)))
    rows = RowSets([*map(ascending, sets)], weights)
    tally = yield from tally_of(_StatisticsTally, request, rows, has_few_parts(data))
    if not partition:
        return tally.found
    # A fold trains on the parts before it and after it. Subtracting its own would lose digits.
    trained: list[Statistics | None] = [None] * len(splits)
    for folds in range(len(splits)), reversed(range(len(splits))):
        so_far = None
        for fold in folds:
            part = tally.found[fold]
            assert part is not None
            trained[fold] = _merged(
                backend, trained[fold], None if so_far is None else so_far.copy()
            )
            so_far = _merged(backend, so_far, part if so_far else part.copy())
    return trained
