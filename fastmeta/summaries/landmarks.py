"""What simple learners predict for each row, in stratified cross-validation."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastmeta.data.values import Indices
from fastmeta.engine.scheduler import Plan, Summaries, need, summary
from fastmeta.options import check_count
from fastmeta.summaries import learners
from fastmeta.summaries.design import Design, by_first_row, design
from fastmeta.summaries.learners import Mask
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.trees import Grower, grower, tree_seconds

T = TypeVar("T")

MIN_PARALLEL_SECONDS = 3e-4  # For a fold. Less is mostly Python, which threads only slow down.
MAX_DIRECT_WORK = 10**7  # Up to this, all distances take less than starting ten searches.


class Folds(NamedTuple):
    table: Design
    folds: Indices
    """The one in which each row is tested."""
    n_folds: int
    """0 if there is nothing to learn: one class, or a class a row."""
    seed: int
    as_pymfe: bool

    def each(self, data: Summaries, job: Callable[[int, Mask], T], seconds: float) -> list[T]:
        """``job(fold, training rows)``, which takes about so long."""
        advance, results = data.begin_work(self.n_folds * seconds), []

        def run(fold: int) -> T:
            return job(fold, self.folds != fold)

        folds, n_bytes = range(self.n_folds), 2 * self.table.values.nbytes
        is_long = seconds > MIN_PARALLEL_SECONDS
        for result in data.backend.map(run, folds, n_bytes) if is_long else map(run, folds):
            results.append(result)
            advance(len(results) / self.n_folds)
        return results


@summary
def folds(
    data: Summaries, n_folds: int, shuffle: bool, random_state: int, as_pymfe: bool
) -> Plan[Folds]:
    """Those of scikit-learn's StratifiedKFold."""
    check_count("num_cv_folds", n_folds, least=2)
    table = yield from need(design.given(as_pymfe=as_pymfe))
    labels, counts = by_first_row(table.labels)
    n_folds = min(n_folds, len(labels))
    # The rows are dealt round in order of class; a class then fills its folds one after another.
    dealt = np.arange(len(labels)) % n_folds
    dealt = dealt[np.lexsort([dealt, np.sort(labels)])]
    if shuffle:
        generator = np.random.RandomState(random_state)
        for own in np.split(dealt, np.cumsum(counts)[:-1]):
            generator.shuffle(own)
    assigned = np.empty_like(dealt)
    assigned[np.argsort(labels, kind="stable")] = dealt
    return Folds(table, assigned, n_folds * (1 < len(counts) < len(labels)), random_state, as_pymfe)


class Predictions(NamedTuple):
    folds: Folds
    labels: list[Indices]
    """For each fold's rows."""


Learner = Callable[[Summaries, Folds, Any], Plan[list[Indices]]]


@summary
def predictions(
    data: Summaries,
    learner: Learner,
    random_state: int,
    as_pymfe: bool,
    num_cv_folds: int = 10,
    shuffle_cv_folds: bool = False,
) -> Plan[Predictions]:
    setting = folds.given(
        n_folds=num_cv_folds, shuffle=shuffle_cv_folds, random_state=random_state, as_pymfe=as_pymfe
    )
    split = yield from need(setting)
    return Predictions(split, (yield from learner(data, split, setting)))


@summary
def _column_ranks(data: Summaries, setting: Any) -> Plan[list[Indices]]:
    """For each fold, the columns from the least to the most important in its full tree."""
    split: Folds = yield from need(setting)
    trees = yield from need(grower.given(as_pymfe=split.as_pymfe))

    def rank(fold: int, trains: Mask) -> Indices:
        importance = trees.grow(trains, split.seed)[2]
        return np.argsort(importance, kind=None if split.as_pymfe else "stable")

    return split.each(data, rank, tree_seconds(*trees.values.T.shape))


def _stumps(data: Summaries, split: Folds, columns: list[int] | None) -> Plan[list[Indices]]:
    trees: Grower = yield from need(grower.given(as_pymfe=split.as_pymfe))

    def predict(fold: int, trains: Mask) -> Indices:
        return (trees if columns is None else trees.column(columns[fold])).stump(trains, split.seed)

    return split.each(data, predict, 4e-9 * (len(split.folds) if columns else trees.values.size))


def best_stump(data: Summaries, split: Folds, setting: Any) -> Plan[list[Indices]]:
    return (yield from _stumps(data, split, None))


def random_stump(data: Summaries, split: Folds, setting: Any) -> Plan[list[Indices]]:
    column = np.random.RandomState(split.seed).randint(len(split.table.values))
    return (yield from _stumps(data, split, [column] * split.n_folds))


def worst_stump(data: Summaries, split: Folds, setting: Any) -> Plan[list[Indices]]:
    ranks = yield from need(_column_ranks.given(setting=setting))
    return (yield from _stumps(data, split, [int(own[0]) for own in ranks]))


def _fitted(learn: Any, data: Summaries, split: Folds, setting: Any) -> Plan[list[Indices]]:
    yield ()
    fit = partial(learn, data.backend, split.table)
    return split.each(data, lambda _, trains: fit(trains), 1e-8 * split.table.values.size)


discriminant: Learner = partial(_fitted, learners.discriminant)
naive_bayes: Learner = partial(_fitted, learners.naive_bayes)


def nearest_neighbour(data: Summaries, split: Folds, setting: Any) -> Plan[list[Indices]]:
    yield ()
    values, n_rows = split.table.values, len(split.folds)
    if n_rows**2 * (len(values) + 16) <= MAX_DIRECT_WORK:
        found, tied = learners.nearest_in_other_folds(values, split.folds)
        return split.each(
            data, lambda _, trains: _vote(split, values, trains, found[~trains], tied[~trains]), 0
        )
    search = partial(learners.nearest_row, data.backend, data.backend.xp.asarray(values), values)
    return split.each(
        data,
        lambda _, trains: _vote(split, values, trains, *search(trains)),
        n_rows * (values.size * 3e-11 + n_rows * 3e-10) / max(split.n_folds, 1),
    )


def elite_neighbour(data: Summaries, split: Folds, setting: Any) -> Plan[list[Indices]]:
    ranks = yield from need(_column_ranks.given(setting=setting))

    def predict(fold: int, trains: Mask) -> Indices:
        column = split.table.values[ranks[fold][-1]]
        return _vote(split, column[None], trains, *learners.nearest_value(column, trains))

    return split.each(data, predict, 1e-7 * len(split.folds))


def _vote(split: Folds, values: Floats, trains: Mask, found: Indices, tied: Mask) -> Indices:
    if split.as_pymfe and tied.any():  # Its ties go to the row that this k-d tree meets first.
        from sklearn.neighbors import KDTree

        tree, queries = KDTree(values.T[trains], leaf_size=30), values.T[~trains][tied]
        found[tied] = np.flatnonzero(trains)[tree.query(queries, return_distance=False)[:, 0]]
    return split.table.labels[found].astype(np.intp)
