"""Boosted trees as the fitness of subsets."""

import threading
from collections.abc import Iterator
from itertools import islice, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Backend
from fastmeta.engine.block import spans
from fastmeta.engine.memory import allowance
from fastmeta.engine.scheduler import Summaries
from fastmeta.ops.boosting.binning import bin_source
from fastmeta.ops.boosting.booster import Booster, Settings
from fastmeta.ops.boosting.scoring import Scoring
from fastmeta.ops.boosting.target import Outcome
from fastmeta.ops.subsets.evaluation import Results
from fastmeta.ops.subsets.splits import Splits
from fastmeta.summaries.moments import Floats

TREES = Settings()
MAX_TASKS_ON_GPU = 256


class TreeFitness:
    def __init__(
        self, data: Summaries, scoring: Any, splits: Splits, weights: Floats | None, seed: int
    ) -> None:
        classes = data.schema.target.classes
        self.scoring, self.splits, self.seed = Scoring(scoring, classes), splits, seed
        weights = None if weights is None else weights / weights.max()
        self.outcome = Outcome.of(splits.targets, len(classes), weights)
        if not classes and not np.ptp(self.outcome.values[splits.targets.labels >= 0]):
            raise ValueError("'trees' has nothing to predict: y is constant.")
        self.table = bin_source(data, len(splits))
        self.boosters: dict[int | None, list[Booster]] = {}
        self._boosters_on(data.backend)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "boosters": {}}

    def _boosters_on(self, backend: Backend) -> list[Booster]:
        def prepare(fold: int) -> Booster:
            rows = self.splits.train(fold), self.splits.tests[fold]
            return Booster(backend, self.table, self.outcome, *rows, self.seed + fold)

        if (boosters := self.boosters.get(backend.device)) is None:
            boosters = list(backend.map(prepare, range(len(self.splits))))
            self.boosters = {backend.device: boosters}
        return boosters

    def evaluate(self, backend: Backend, masks: NDArray[np.bool_]) -> Results:
        boosters, abandoned = self._boosters_on(backend), threading.Event()
        truths = [self.outcome.take(rows) for rows in self.splits.tests]
        task_bytes = boosters[0].task_bytes()
        at_once = 1 if backend.threaded else MAX_TASKS_ON_GPU
        at_once = max(allowance(backend, at_once * task_bytes, 1 / 4) // task_bytes, 1)
        batches = list(spans(len(masks), at_once))

        def score(task: tuple[slice, int]) -> list[float]:
            subsets, fold = [*map(np.flatnonzero, masks[task[0]])], task[1]
            fitted = boosters[fold].fit(subsets, TREES, stop=abandoned)
            return [self.scoring(own[-1], truths[fold]) for own in fitted.predictions]

        tasks = product(batches, range(len(boosters)))
        results: Iterator[list[float]] = backend.map(score, tasks, task_bytes)
        try:
            for batch in batches:
                by_fold = np.array(list(islice(results, len(boosters)))).T
                yield np.arange(batch.start, batch.stop), by_fold
        finally:
            abandoned.set()
            getattr(results, "close", lambda: None)()  # Or BLAS would stay held to one thread.
