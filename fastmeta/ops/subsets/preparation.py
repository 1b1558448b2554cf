"""Everything that is computed once for a table and its folds, on one back end."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.subsets import SubsetKernels
from fastmeta.data.lazy import is_partitioned
from fastmeta.engine.block import Block, spans
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import allowance, check_memory, fits
from fastmeta.engine.scheduler import Summaries, tally_of
from fastmeta.ops.subsets import models
from fastmeta.ops.subsets.design import Design, Piece
from fastmeta.ops.subsets.fitness import Fitness
from fastmeta.ops.subsets.metrics import METRICS, Truth
from fastmeta.ops.subsets.predictors import HeldOut
from fastmeta.ops.subsets.splits import RowIndices, Splits, ascending
from fastmeta.ops.subsets.systems import Residuals, Scatter
from fastmeta.ops.subsets.training import (
    Request,
    RowSets,
    Statistics,
    has_few_parts,
    training_statistics,
)
from fastmeta.summaries.moments import Moments, moments
from fastmeta.summaries.rows.attributes import collect

_FEWER = "Raise the budget, or keep fewer features first with RankSelector."


@dataclass(frozen=True)
class Prepared:
    fitness: Fitness
    design: Design
    models: list[models.Model]
    truths: list[Truth]
    tests: RowSets
    pieces: list[list[HeldOut]] | None
    """Each fold's test rows; None if they are read again for every population."""
    most_rows: int
    """Of a training set, if the models work on the rows themselves. Otherwise 0."""
    piece_rows: int
    batch_values: int
    """Both follow from the memory budget, which is too slow to ask for at every population."""


def prepare(data: Summaries, fitness: Fitness, splits: Splits) -> Prepared:
    backend, name = data.backend, fitness.estimator
    tests = RowSets([*map(ascending, splits.tests)])
    truths = [_truth(data, fitness, splits, rows) for rows in tests.sets]
    design = Design.of(data)
    if name != "knn":  # Centring would round away the exact ties of its distances.
        design = design.centred(data[moments], rescale=name == "lda")
    sizes = [splits.train_size(fold) for fold in range(len(splits))]
    request = Request(design, data.schema.n_groups, name in ("lda", "ridge"))
    wide = request.with_scatter and (
        design.width > min(sizes) or not fits(backend, 4 * len(splits) * request.n_bytes())
    )
    test_bytes = 8 * design.width * sum(map(len, tests.sets))
    table = pieces = None
    if wide or name == "knn":
        request = Request(design, request.n_classes, with_scatter=False)
        more = test_bytes + (0 if name == "knn" else _training_bytes(request, splits))
        table = _whole_table(data, fitness, design, len(splits.targets.labels), more)
        pieces = [_cut(backend, fitness, design, table, splits, rows) for rows in tests.sets]
    elif not is_partitioned(data.source) and fits(
        backend, 2 * test_bytes + _training_bytes(request, splits)
    ):
        pieces = data.run(tally_of(_PieceTally, design, tests, has_few_parts(data))).pieces
    trained = _train(data, fitness, request, splits, table)
    most_rows = 0 if table is None else max(sizes)
    room = design.rows_per_step(backend), allowance(backend, 8 * backend.tile_values, 1 / 16) // 8
    return Prepared(fitness, design, trained, truths, tests, pieces, most_rows, *room)


def _training_bytes(request: Request, splits: Splits) -> int:
    return 3 * len(splits) * request.n_bytes()


def _truth(data: Summaries, fitness: Fitness, splits: Splits, rows: RowIndices) -> Truth:
    labels, spread = splits.targets.labels[rows], 0.0
    if (responses := splits.targets.responses) is not None and np.ptp(own := responses[rows]):
        spread = float(np.square(own - own.mean()).sum())
    counts = np.bincount(labels, minlength=data.schema.n_groups)
    return Truth(counts, spread, labels if METRICS[fitness.scoring].ranks else None)


def _whole_table(data: Summaries, fitness: Fitness, design: Design, n_rows: int, more: int) -> Any:
    way_out = _FEWER
    if fitness.estimator == "knn":
        way_out = 'Raise the budget, or use "lda", which streams.'
    size = (8 * design.width * n_rows + more) * 5 // 4  # A quarter is for tiles.
    what = f"Holding {n_rows:,} x {design.width:,} values and the folds for {fitness.title}"
    check_memory(data.backend, what, size, way_out)
    return design.apply(data.backend, data.run(collect(data, fitness.title, way_out)))


def _cut(
    backend: Backend,
    fitness: Fitness,
    design: Design,
    table: Array,
    splits: Splits,
    rows: RowIndices,
) -> list[HeldOut]:
    xp, (labels, responses), pieces = backend.xp, splits.targets, []
    for run in spans(len(rows), design.rows_per_step(backend)):
        tile = xp.ascontiguousarray(xp.take(table, xp.asarray(rows[run]), axis=1))
        packed = tile if fitness.estimator == "knn" else backend.kernels(SubsetKernels).pack(tile)
        truth = (labels if responses is None else responses)[rows[run]]
        pieces.append(HeldOut(packed, xp.asarray(truth)))
    return pieces


class _PieceTally(Tally):
    def __init__(self, backend: Backend, design: Design, tests: RowSets, in_turn: bool) -> None:
        super().__init__(backend)
        self.design, self.tests, self.heavy = design, tests, in_turn
        self.pieces: list[list[HeldOut]] = [[] for _ in tests.sets]

    def end_block(self, block: Block) -> None:
        pack = self.backend.kernels(SubsetKernels).pack

        def hold_out(item: tuple[int, Piece]) -> tuple[int, HeldOut]:
            fold, (order, truth) = item
            return fold, HeldOut(pack(self.design.load(block, order)), truth)

        for fold, piece in self.backend.map(hold_out, self.tests.pieces(block, self.design)):
            self.pieces[fold].append(piece)

    def merge(self, later: Self) -> None:
        for ours, theirs in zip(self.pieces, later.pieces, strict=True):
            ours += theirs


def _train(
    data: Summaries, fitness: Fitness, request: Request, splits: Splits, table: Array | None
) -> list[models.Model]:
    backend, upload, labels = data.backend, data.backend.xp.asarray, splits.targets.labels
    if fitness.estimator == "knn":
        settings = request.n_classes, fitness.n_neighbors
        return [
            models.Neighbours(table, upload(rows.astype(np.int64)), upload(labels[rows]), *settings)
            for rows in map(splits.train, range(len(splits)))
        ]
    size = _training_bytes(request, splits)
    what = f"Training on {request.design.width:,} columns in {len(splits):,} folds"
    check_memory(backend, what, size, _FEWER)
    trained = data.run(training_statistics(data, request, splits))
    return [_model(backend, fitness, own, table, splits, fold) for fold, own in enumerate(trained)]


def _model(
    backend: Backend, fitness: Fitness, own: Statistics, table: Any, splits: Splits, fold: int
) -> models.Model:
    moments, upload = (
        Moments(backend.to_host(own.state), np.ones(len(own.state))),
        backend.xp.asarray,
    )
    if fitness.estimator == "naive_bayes":
        return models.NaiveBayes(backend, moments)
    varies, (labels, responses) = upload(models.varies_within(moments)), splits.targets
    system: Scatter | Residuals
    if own.scatter is not None:
        own.scatter *= varies[:, None] & varies
        system, products = Scatter(own.scatter), own.scatter[-1, :-1]
    else:
        rows, centred, products = splits.train(fold), None, None
        if responses is not None:
            centred = upload(responses[rows] - moments.mean[-1])
            products = (table[:, upload(rows)] - upload(moments.mean[:-1, None])) @ centred
        means = upload(np.ascontiguousarray(moments.class_mean))
        system = Residuals(table, upload(rows), upload(labels[rows]), means, varies, centred)
    if fitness.estimator == "lda":
        return models.Discriminant(backend, moments, system)
    return models.Ridge(backend, moments, system, products, fitness.alpha)
