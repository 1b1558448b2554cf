"""The rows that a trial works on, and their folds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.data.source import Schema
from fastmeta.engine.dataset import Dataset, as_dataset, compute
from fastmeta.engine.scheduler import Summaries
from fastmeta.ops.boosting.binning import BinnedTable
from fastmeta.ops.boosting.booster import Indices
from fastmeta.ops.boosting.target import Outcome
from fastmeta.ops.subsets.splits import fold_pairs
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.attributes import rows_at, targets

CLASS_ROWS = 30  # A sample takes so many of a rare class, if it has them.
FULL_CLASS = 10  # In the balanced accuracy, a smaller class counts in proportion to its rows.


@dataclass(frozen=True)
class Rows:
    """The labelled rows of a short table, or a sample of a long one."""

    schema: Schema
    places: Indices
    """In the table, ascending."""
    values: Floats
    """(rows, attributes). A level is its code, or NaN if missing."""
    outcome: Outcome
    y: NDArray[Any]
    """The target as the caller gave it."""

    @classmethod
    def draw(cls, dataset: Dataset, size: int, seed: int, backend: str | None) -> "Rows":
        def job(data: Summaries) -> Rows:
            schema, target = data.schema, data[targets]
            places = _stratified(target.labels, size, np.random.default_rng(seed))
            table = data.run(rows_at(data, places, "a sample of the rows"))
            nominal = np.flatnonzero(schema.roles.is_qualitative)
            for line, levels in zip(nominal, schema.levels, strict=True):
                table[line, table[line] == len(levels)] = np.nan
            classes = schema.target.classes
            outcome = Outcome.of(target, len(classes), None).take(places)
            return cls(schema, places, table.T, outcome, target.as_given(classes)[places])

        return compute(dataset, job, name="Sampling the rows", backend=backend, seconds_per_value=0)

    @property
    def is_qualitative(self) -> NDArray[np.bool_]:
        return self.schema.roles.is_qualitative

    @cached_property
    def binned(self) -> BinnedTable:
        lines = self.values.T.copy()
        lines[self.is_qualitative] = np.nan_to_num(lines[self.is_qualitative] + 1)
        return BinnedTable.of(lines, self.is_qualitative)

    @cached_property
    def class_weights(self) -> Floats:
        """Of one row of each class, in the balanced accuracy."""
        counts = np.bincount(self.outcome.values, minlength=self.outcome.n_classes)
        return np.asarray(1 / np.maximum(counts, FULL_CLASS))

    def dataset(self, rows: Any = slice(None), columns: Any = slice(None)) -> Dataset:
        return as_dataset(
            self.values[rows][:, columns],
            self.outcome.values[rows],
            task=str(self.schema.target.task),
            categorical=self.is_qualitative[columns],
        )

    def folds(self, n_folds: int, random: np.random.Generator) -> list[tuple[Indices, Indices]]:
        """Stratified, however small a class is: the rows of each are dealt out like cards."""
        outcome = self.outcome
        strata = outcome.values if outcome.n_classes else np.zeros(len(self.y), np.int32)
        return fold_pairs(np.argsort(_shuffled_by_class(strata, random)) % n_folds, n_folds)


def _shuffled_by_class(labels: NDArray[np.int32], random: np.random.Generator) -> NDArray[np.intp]:
    order = random.permutation(np.flatnonzero(labels >= 0))
    return np.take(order, np.argsort(labels[order], kind="stable"))


def _stratified(labels: NDArray[np.int32], size: int, random: np.random.Generator) -> Indices:
    """``size`` rows, and up to a quarter more so that rare classes can be learnt and tested."""
    order = _shuffled_by_class(labels, random)
    counts = np.bincount(labels[order])
    ends = np.cumsum(counts)
    due = np.diff(np.rint(ends * min(size / len(order), 1)), prepend=0)
    quotas = np.maximum(due, min(CLASS_ROWS, size // (4 * len(counts))))
    within = np.arange(len(order)) - np.repeat(ends - counts, counts)
    return np.sort(order[within < np.repeat(quotas, counts)])
