"""Everything that is computed once for a table and its folds, on one back end."""

import sys
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.subsets import HeldOut, SubsetKernels
from fastmeta.data.lazy import is_partitioned
from fastmeta.engine.block import Block, spans
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import allowance, check_memory, fits
from fastmeta.engine.scheduler import Summaries, tally_of
from fastmeta.ops.class_scores import positive_class
from fastmeta.ops.subsets import models
from fastmeta.ops.subsets.design import Design, Piece
from fastmeta.ops.subsets.fitness import Fitness
from fastmeta.ops.subsets.metrics import METRICS, Truth
from fastmeta.ops.subsets.predictors import Voters, held_out
from fastmeta.ops.subsets.splits import RowIndices, Splits, ascending
from fastmeta.ops.subsets.systems import Residuals
from fastmeta.ops.subsets.training import (
    Request,
    RowSets,
    Statistics,
    has_few_parts,
    training_statistics,
)
from fastmeta.ops.weights import ScaledWeights
from fastmeta.summaries.moments import Floats, Moments, moments
from fastmeta.summaries.rows.attributes import collect

_FEWER = "Raise the budget, or keep fewer features first with RankSelector."


@dataclass(frozen=True)
class Prepared:
    fitness: Fitness
    design: Design
    models: list[models.Model]
    """One for each group of the folds that are scored together."""
    truths: list[list[Truth]]
    """For each group, one for each of its folds."""
    tests: RowSets
    pieces: list[list[HeldOut]] | None
    """Each group's test rows; None if they are read again for every population."""
    most_rows: int
    """Of a training set, if the models work on the rows themselves. Otherwise 0."""
    piece_rows: int
    batch_values: int
    """Both follow from the memory budget, which is too slow to ask for at every population."""

    @property
    def n_outputs(self) -> int:
        return len(self.truths[0][0].counts)


def prepare(data: Summaries, fitness: Fitness, splits: Splits, given: Floats | None) -> Prepared:
    """``given`` are the caller's weights, of which those in the splits are above 0."""
    backend, name = data.backend, fitness.estimator
    weights = None if given is None else ScaledWeights.of(given)
    tests = RowSets([*map(ascending, splits.tests)], weights.values if weights else None)
    truths = [_truth(data, fitness, splits, rows, tests.weights) for rows in tests.sets]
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
        pieces = [
            _cut(backend, fitness, design, table, splits, rows, tests.weights)
            for rows in tests.sets
        ]
    elif not is_partitioned(data.source) and fits(
        backend, 2 * test_bytes + _training_bytes(request, splits)
    ):
        pieces = data.run(tally_of(_PieceTally, design, tests, has_few_parts(data))).pieces
    trained = _train(data, fitness, request, splits, table, weights)
    groups = [[truth] for truth in truths]
    # Threads share out the folds. A GPU takes them all in one launch, where only sums come back.
    if pieces and table is None and not (backend.threaded or METRICS[fitness.scoring].ranks):
        trained = [type(trained[0]).of_folds(backend, trained)]
        groups, pieces = [truths], [[_side_by_side(backend, pieces)]]
    most_rows = 0 if table is None else max(sizes)
    room = design.rows_per_step(backend), allowance(backend, 8 * backend.tile_values, 1 / 16) // 8
    return Prepared(fitness, design, trained, groups, tests, pieces, most_rows, *room)


def _side_by_side(backend: Backend, by_fold: list[list[HeldOut]]) -> HeldOut:
    """On a GPU, where packed rows are a plain tile."""
    xp, sizes = backend.xp, [sum(len(piece.truth) for piece in own) for own in by_fold]
    tiles, truths, weights, _ = zip(*chain(*by_fold), strict=True)
    return HeldOut(
        xp.concatenate(tiles, axis=1),
        xp.concatenate(truths),
        None if weights[0] is None else xp.concatenate(weights),
        xp.asarray(np.cumsum([0, *sizes], dtype=np.int64)),
    )


def _training_bytes(request: Request, splits: Splits) -> int:
    return 3 * len(splits) * request.n_bytes()


def _truth(
    data: Summaries, fitness: Fitness, splits: Splits, rows: RowIndices, weights: Floats | None
) -> Truth:
    labels, spread = splits.targets.labels[rows], 0.0
    weights = None if weights is None else weights[rows]
    counts = np.bincount(labels, weights, data.schema.n_groups).astype(np.float64)
    if (responses := splits.targets.responses) is not None and np.ptp(own := responses[rows]):
        squares = np.square(own - np.average(own, weights=weights))
        spread = float((squares if weights is None else squares * weights).sum())
    by_row = (labels, weights) if METRICS[fitness.scoring].ranks else (None, None)
    return Truth(len(rows), counts, positive_class(data.schema.target.classes), spread, *by_row)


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
    weights: Floats | None,
) -> list[HeldOut]:
    xp, (labels, responses), pieces = backend.xp, splits.targets, []
    for run in spans(len(rows), design.rows_per_step(backend)):
        tile = xp.ascontiguousarray(xp.take(table, xp.asarray(rows[run]), axis=1))
        packed = tile if fitness.estimator == "knn" else backend.kernels(SubsetKernels).pack(tile)
        truth = (labels if responses is None else responses)[rows[run]]
        own = None if weights is None else xp.asarray(weights[rows[run]])
        pieces.append(held_out(backend, packed, xp.asarray(truth), own))
    return pieces


class _PieceTally(Tally):
    def __init__(self, backend: Backend, design: Design, tests: RowSets, in_turn: bool) -> None:
        super().__init__(backend)
        self.design, self.tests, self.heavy = design, tests, in_turn
        self.pieces: list[list[HeldOut]] = [[] for _ in tests.sets]

    def end_block(self, block: Block) -> None:
        pack = self.backend.kernels(SubsetKernels).pack

        def hold_out(item: tuple[int, Piece]) -> tuple[int, HeldOut]:
            fold, (order, truth, weights) = item
            packed = pack(self.design.load(block, order))
            return fold, held_out(self.backend, packed, truth, weights)

        for fold, piece in self.backend.map(hold_out, self.tests.pieces(block, self.design)):
            self.pieces[fold].append(piece)

    def merge(self, later: Self) -> None:
        for ours, theirs in zip(self.pieces, later.pieces, strict=True):
            ours += theirs


def _train(
    data: Summaries,
    fitness: Fitness,
    request: Request,
    splits: Splits,
    table: Array | None,
    weights: ScaledWeights | None,
) -> list[Any]:
    backend, upload, labels = data.backend, data.backend.xp.asarray, splits.targets.labels
    if fitness.estimator == "knn":

        def neighbours(rows: RowIndices) -> models.Neighbours:
            copies = upload(weights.copies(rows)) if weights else None
            voters = Voters(upload(labels[rows]), copies, request.n_classes, fitness.n_neighbors)
            return models.Neighbours(table, upload(rows.astype(np.int64)), voters)

        return [neighbours(splits.train(fold)) for fold in range(len(splits))]
    size = _training_bytes(request, splits)
    what = f"Training on {request.design.width:,} columns in {len(splits):,} folds"
    check_memory(backend, what, size, _FEWER)
    trained = data.run(
        training_statistics(data, request, splits, weights.values if weights else None)
    )
    return [
        _model(backend, fitness, own, table, splits, fold, weights)
        for fold, own in enumerate(trained)
    ]


def _model(
    backend: Backend,
    fitness: Fitness,
    own: Statistics,
    table: Any,
    splits: Splits,
    fold: int,
    weights: ScaledWeights | None,
) -> models.Model:
    moments = Moments(backend.to_host(own.state), np.ones(len(own.state)))
    if fitness.estimator == "naive_bayes":
        return models.NaiveBayes.of(backend, moments)
    varies = backend.xp.asarray(models.varies_within(moments))
    if own.scatter is not None:
        own.scatter *= varies[:, None] & varies
        system = own.scatter[None]
    else:
        system = _residuals(backend, moments, varies, table, splits, fold, weights)
    if fitness.estimator == "lda":
        n_rows = weights.copies(splits.train(fold)).sum() if weights else moments.count[0]
        return models.Linear.discriminant(backend, moments, system, n_rows)
    if own.scatter is not None:
        products = backend.to_host(own.scatter[-1])
    else:
        products = np.append(backend.to_host(system.products()), 0)
    alpha = min(fitness.alpha / weights.unit, sys.float_info.max) if weights else fitness.alpha
    return models.Linear.ridge(backend, moments, system, products, alpha)


def _residuals(
    backend: Backend,
    moments: Moments,
    varies: Array,
    table: Array,
    splits: Splits,
    fold: int,
    weights: ScaledWeights | None,
) -> Residuals:
    upload, rows, (labels, responses) = backend.xp.asarray, splits.train(fold), splits.targets
    roots = np.sqrt(weights.values[rows]) if weights else np.ones(len(rows))
    centred = None if responses is None else upload((responses[rows] - moments.mean[-1]) * roots)
    means = upload(np.ascontiguousarray(moments.class_mean))
    return Residuals(
        table, upload(rows), upload(labels[rows]), means, varies, upload(roots), centred
    )
