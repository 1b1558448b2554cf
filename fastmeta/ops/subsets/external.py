"""Any scikit-learn estimator as the fitness: a fit for each subset and fold, through joblib."""

import threading
from collections import deque
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.cpu import CpuBackend
from fastmeta.data.column import is_from
from fastmeta.data.source import Schema
from fastmeta.engine.scheduler import Summaries
from fastmeta.ops.subsets.design import Design
from fastmeta.ops.subsets.evaluation import Results
from fastmeta.ops.subsets.fitness import Fitness
from fastmeta.ops.subsets.splits import RowIndices, Splits
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.attributes import collect


def is_passed_on(X: Any, schema: Schema, stands_for: str | None = None) -> bool:
    """Whether the estimator gets the caller's own table, with its names and types.

    One that ``stands_for`` a built-in takes only numbers, and must see what the built-in would.
    """
    if is_from("scipy.sparse", X, "sparray", "spmatrix"):
        return stands_for not in ("lda", "naive_bayes")
    is_frame = is_from("pandas", X, "DataFrame") or is_from("polars", X, "DataFrame")
    if not is_frame and type(X) is not np.ndarray:
        return False
    if stands_for is None:
        return True
    from sklearn.utils import _safe_indexing

    positions = schema.roles.attributes.tolist()
    first_row = _safe_indexing(X.head(1) if is_frame else X[:1], positions, axis=1)
    return not schema.n_qualitative and np.asarray(first_row).dtype.kind in "fiu"


def own_table(X: Any, schema: Schema, stands_for: str | None = None) -> Any:
    """X in a form whose rows can be taken, if it is passed on; or else None."""
    if not is_passed_on(X, schema, stands_for):
        return None
    return X.tocsr() if hasattr(X, "tocsr") else X


class Examples(NamedTuple):
    table: Any
    y: NDArray[Any]
    weights: Floats | None


@dataclass(frozen=True)
class External:
    fitness: Fitness
    splits: Splits
    table: Any
    y: NDArray[Any]
    owners: NDArray[np.intp]
    """For each of the table's columns that is used, its feature."""
    positions: NDArray[np.intp]
    """And its place in the table."""
    n_jobs: int | None
    weights: Floats | None

    @classmethod
    def of(
        cls, data: Summaries, given: Examples, fitness: Fitness, splits: Splits, n_jobs: int | None
    ) -> "External":
        """The table is None if the estimator is to get the columns of the built-in models."""
        (table, y, weights), positions = given, data.schema.roles.attributes
        owners = np.arange(len(positions))
        if table is None:
            way_out = 'Raise the budget, or use estimator="lda", which streams.'
            design, attributes = Design.of(data), data.run(collect(data, fitness.title, way_out))
            table = design.apply(CpuBackend(), data.backend.to_host(attributes)).T
            owners, positions = design.owners, np.arange(design.width)
        return cls(fitness, splits, table, y, owners, positions, n_jobs, weights)

    def evaluate(self, masks: NDArray[np.bool_]) -> Results:
        from sklearn.metrics import check_scoring
        from sklearn.utils.parallel import Parallel, delayed

        estimator, splits = self.fitness.estimator, self.splits
        scorer = check_scoring(estimator, self.fitness.scoring)
        folds = [(splits.train(fold), splits.tests[fold]) for fold in range(len(splits))]
        examples = Examples(self.table, self.y, self.weights)
        abandoned = threading.Event()
        tasks = (
            delayed(fit_and_score)(estimator, scorer, examples, columns, *fold)
            for columns in (self.positions[mask[self.owners]] for mask in masks)
            for fold in folds
            if not abandoned.is_set()
        )
        results = Parallel(self.n_jobs, return_as="generator")(tasks)
        try:
            for place in range(len(masks)):
                yield np.array([place]), np.array([list(islice(results, len(folds)))])
        finally:
            # Left unfinished, joblib would warn and kill its workers.
            abandoned.set()
            deque(results, maxlen=0)


def fit_and_score(
    estimator: Any,
    scorer: Any,
    examples: Examples,
    columns: Any,
    train: RowIndices,
    test: RowIndices,
) -> float:
    from sklearn.base import clone
    from sklearn.utils import _safe_indexing

    table, y, weights = examples
    chosen = _safe_indexing(table, columns.tolist(), axis=1)

    def weighed(rows: RowIndices) -> dict[str, Any]:
        return {} if weights is None else {"sample_weight": weights[rows]}

    model = clone(estimator).fit(_safe_indexing(chosen, train), y[train], **weighed(train))
    return float(scorer(model, _safe_indexing(chosen, test), y[test], **weighed(test)))
