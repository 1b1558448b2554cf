"""Scoring a population: batches of subsets, against test rows in memory or read again."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, product
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.subsets import HeldOut, SubsetKernels, Subsets
from fastmeta.engine.block import Block
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Summaries, tally_of
from fastmeta.ops.subsets.batching import Places, batches_of
from fastmeta.ops.subsets.design import Design
from fastmeta.ops.subsets.metrics import METRICS
from fastmeta.ops.subsets.predictors import Predictor, held_out
from fastmeta.ops.subsets.preparation import Prepared
from fastmeta.ops.subsets.systems import subsets_of
from fastmeta.ops.subsets.training import RowSets
from fastmeta.summaries.moments import Floats

Results: TypeAlias = Iterator[tuple[Places, Floats]]
"""Places among the masks, and their scores in each fold."""


def evaluate(data: Summaries, prepared: Prepared, masks: NDArray[np.bool_]) -> Results:
    """No mask may be empty."""
    if prepared.design.width > masks.shape[1]:
        masks = masks[:, prepared.design.owners]
    batches = list(batches_of(data.backend, prepared, np.count_nonzero(masks, axis=1)))
    if prepared.pieces is not None:
        return _in_memory(data.backend, prepared, prepared.pieces, masks, batches)
    return _streamed(data, prepared, masks, batches)


def _in_memory(
    backend: Backend,
    prepared: Prepared,
    pieces: list[list[HeldOut]],
    masks: NDArray[np.bool_],
    batches: list[Places],
) -> Results:
    metric, groups = METRICS[prepared.fitness.scoring], range(len(pieces))
    abandoned = threading.Event()

    def score(task: tuple[Subsets, int]) -> Callable[[], Floats]:
        subsets, group = task
        predictor, truths = prepared.models[group].fit(backend, subsets), prepared.truths[group]
        parts: list[Array] = []
        for piece in pieces[group]:
            if abandoned.is_set():
                raise InterruptedError  # Unheard: it frees the thread after Ctrl-C.
            parts = metric.gather(
                parts, [metric.measure(backend, predictor, piece, truths[0].positive)]
            )
        finish = partial(metric.values, backend, parts, truths)
        if not metric.ranks:
            return finish  # Reading sums waits for a GPU, so it is left until all folds are queued.
        ranked = finish()  # Here, as it is work for a thread, and frees the scores.
        return lambda: ranked

    tasks = (
        task for places in batches for task in product([subsets_of(backend, masks[places])], groups)
    )
    results = backend.map(score, tasks)
    try:
        for places in batches:
            values = list(islice(results, len(groups)))
            yield places, np.hstack([value() for value in values])
    finally:
        abandoned.set()
        getattr(results, "close", lambda: None)()  # Or BLAS would stay held to one thread.


@dataclass(frozen=True)
class _FoldPredictors:
    scoring: str
    positive: int
    design: Design
    tests: RowSets
    predictors: list[list[Predictor]]
    """For each fold, one for each batch."""


class _ScoreTally(Tally):
    def __init__(self, backend: Backend, given: _FoldPredictors) -> None:
        super().__init__(backend)
        self.given, self.scoring = given, given.scoring
        self.parts: list[list[list[Array]]] = [[[] for _ in own] for own in given.predictors]

    def __getstate__(self) -> dict[str, Any]:
        return {"scoring": self.scoring, "parts": self.parts}  # A worker returns nothing else.

    def end_block(self, block: Block) -> None:
        given, pack = self.given, self.backend.kernels(SubsetKernels).pack
        metric = METRICS[self.scoring]
        for fold, (order, truth, weights) in given.tests.pieces(block, given.design):
            piece = held_out(self.backend, pack(given.design.load(block, order)), truth, weights)
            self.parts[fold] = [
                metric.gather(
                    parts, [metric.measure(self.backend, predictor, piece, given.positive)]
                )
                for parts, predictor in zip(self.parts[fold], given.predictors[fold], strict=True)
            ]

    def merge(self, later: Self) -> None:
        gather = METRICS[self.scoring].gather
        self.parts = [[*map(gather, *pair)] for pair in zip(self.parts, later.parts, strict=True)]


def _streamed(
    data: Summaries, prepared: Prepared, masks: NDArray[np.bool_], batches: list[Places]
) -> Results:
    backend, metric = data.backend, METRICS[prepared.fitness.scoring]
    for group in _passes(backend, prepared, batches):
        subsets = [subsets_of(backend, masks[places]) for places in group]
        predictors = [[model.fit(backend, own) for own in subsets] for model in prepared.models]
        positive = prepared.truths[0][0].positive
        given = _FoldPredictors(
            prepared.fitness.scoring, positive, prepared.design, prepared.tests, predictors
        )
        parts = data.run(tally_of(_ScoreTally, given)).parts
        for index, places in enumerate(group):
            folds = zip(parts, prepared.truths, strict=True)
            scores = [metric.values(backend, own[index], truths) for own, truths in folds]
            yield places, np.hstack(scores)


def _passes(backend: Backend, prepared: Prepared, batches: list[Places]) -> list[list[Places]]:
    """One, unless the weights, or the test scores that a ranking keeps, outgrow the budget."""
    n_outputs, kept = prepared.n_outputs, 2 * len(prepared.models) * prepared.design.width
    if METRICS[prepared.fitness.scoring].ranks:
        kept += sum(map(len, prepared.tests.sets))
    n_bytes, budget = 16 * n_outputs * kept * max(map(len, batches)), backend.memory_budget()
    way_out = 'Raise the budget, or use scoring="accuracy" or "neg_log_loss".'
    check_memory(backend, f"Scoring by {prepared.fitness.scoring}", n_bytes, way_out)
    step = max(budget // n_bytes, 1)
    return [batches[first : first + step] for first in range(0, len(batches), step)]
