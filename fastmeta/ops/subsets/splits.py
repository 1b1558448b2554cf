"""Which rows train and which test, in each fold."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import host
from fastmeta.backends.devices import to_host
from fastmeta.data.roles import is_column_key
from fastmeta.data.source import Schema
from fastmeta.data.target import read_target, target_column
from fastmeta.engine.dataset import Dataset, as_dataset, compute
from fastmeta.engine.memory import check_memory
from fastmeta.options import as_seed
from fastmeta.summaries.rows.attributes import Targets, targets

RowIndices: TypeAlias = NDArray[np.integer]

SPLITTING_BYTES = 72  # For each row, in scikit-learn's splitters.


@dataclass(frozen=True)
class Splits:
    """Rows count from the top of the table. Unlabelled ones are in no fold."""

    targets: Targets
    tests: list[RowIndices]
    trains: list[RowIndices | None]
    """None stands for all the other rows, which saves most of the memory."""

    def __len__(self) -> int:
        return len(self.tests)

    def train(self, fold: int) -> RowIndices:
        rows = self.trains[fold]
        return _others(self.targets.labels, self.tests[fold]) if rows is None else rows

    def train_size(self, fold: int) -> int:
        rows = self.trains[fold]
        if rows is None:
            return int(np.count_nonzero(self.targets.labels >= 0)) - len(self.tests[fold])
        return len(rows)

    def without(self, is_left_out: NDArray[np.bool_]) -> tuple["Splits", list[int]]:
        """As if those rows were unlabelled, and the folds that still have rows on both sides."""
        labels = np.where(is_left_out, np.int32(-1), self.targets.labels)
        tests = [rows[labels[rows] >= 0] for rows in self.tests]
        trains = [rows if rows is None else rows[labels[rows] >= 0] for rows in self.trains]
        every = Splits(self.targets._replace(labels=labels), tests, trains)
        folds = [k for k in range(len(self)) if len(tests[k]) and every.train_size(k)]
        if not folds:
            raise ValueError(
                "No fold of cv has rows with a weight both to train on and to test on."
            )
        return Splits(every.targets, [tests[k] for k in folds], [trains[k] for k in folds]), folds

    def is_partition(self) -> bool:
        """Whether each row is tested once, and trains in all the other folds."""
        if len(self) < 2 or any(rows is not None for rows in self.trains):
            return False
        tested = np.concatenate(self.tests)
        n_labelled = np.count_nonzero(self.targets.labels >= 0)
        return len(tested) == n_labelled and not len(_others(self.targets.labels, tested))


def _others(labels: NDArray[np.int32], rows: RowIndices) -> RowIndices:
    left = labels >= 0
    left[rows] = False
    return np.flatnonzero(left)


def ascending(rows: RowIndices) -> RowIndices:
    return rows if (rows[:-1] <= rows[1:]).all() else np.sort(rows)


def fold_pairs(folds: RowIndices, n_folds: int) -> list[tuple[RowIndices, RowIndices]]:
    """Training and test rows, from the fold that tests each row."""
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(n_folds)]


def read_groups(X: Any, groups: Any) -> Any:
    """``groups`` as they are, or the values of the column of X that they name."""
    if not is_column_key(groups):
        return groups
    if isinstance(X, Dataset):
        raise ValueError("A prepared Dataset has no column of groups. Pass the groups themselves.")
    by_group = as_dataset(X, groups, task="classification")
    found = compute(by_group, lambda data: data[targets], name="Reading the groups", backend=None)
    return np.where(found.labels < 0, np.nan, found.labels)


def make_splits(cv: Any, schema: Schema, found: Targets, groups: Any, random_state: Any) -> Splits:
    labels = found.labels
    size = SPLITTING_BYTES * len(labels)
    way_out = "Raise the budget, or select on a sample of the rows."
    check_memory(host, f"Splitting {len(labels):,} rows into folds", size, way_out)
    row_type: Any = np.int32 if len(labels) < 2**31 else np.int64
    tests: list[RowIndices] = []
    trains: list[RowIndices | None] = []
    for fold, pair in enumerate(_pairs(cv, schema, found, groups, random_state)):
        train, test = (_checked(rows, labels, fold).astype(row_type) for rows in pair)
        complete = len(train) + len(test) == schema.n_rows
        tests.append(test)
        trains.append(None if complete and np.array_equal(train, _others(labels, test)) else train)
    if not tests:
        raise ValueError("cv gave no splits. A generator can be used only once: pass a list.")
    return Splits(found, tests, trains)


def _pairs(
    cv: Any, schema: Schema, found: Targets, groups: Any, random_state: Any
) -> Iterator[tuple[Any, Any]]:
    from sklearn.model_selection import PredefinedSplit

    if isinstance(cv, PredefinedSplit):
        if len(cv.test_fold) != len(found.labels):
            raise ValueError(
                f"X has {len(found.labels):,} rows, but the PredefinedSplit has "
                f"{len(cv.test_fold):,}. Give it a fold for each row."
            )
        cv = cv.split()
    if cv is None or isinstance(cv, Real):
        cv = _splitter(5 if cv is None else cv, schema, groups is not None, random_state)
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise _bad_cv(cv)
    if not hasattr(cv, "split"):
        yield from cv
        return
    rows = np.flatnonzero(found.labels >= 0)
    y = (found.labels if found.responses is None else found.responses)[rows]
    codes = None if groups is None else group_codes(groups, len(found.labels), rows)
    for train, test in cv.split(np.broadcast_to(0.0, (len(rows), 1)), y, codes):
        yield rows[train], rows[test]


def _bad_cv(cv: Any) -> ValueError:
    return ValueError(
        "cv must be a number of folds from 2 up, a share of the rows to hold out, a scikit-learn "
        f"splitter, or a list of (train, test) rows; got {cv!r}."
    )


def _splitter(cv: Any, schema: Schema, grouped: bool, random_state: Any) -> Any:
    from sklearn import model_selection as ms

    counts = schema.target.class_counts
    if not isinstance(cv, Integral):
        if not 0 < cv < 1:
            raise _bad_cv(cv)
        smaller_side = min(cv, 1 - cv) * schema.n_rows
        stratified = len(counts) and counts.min() > 1 and smaller_side >= len(counts)
        kind = ms.StratifiedShuffleSplit if stratified else ms.ShuffleSplit
        seed = as_seed(random_state)
        return (ms.GroupShuffleSplit if grouped else kind)(1, test_size=cv, random_state=seed)
    if (n_folds := int(cv)) < 2:
        raise _bad_cv(cv)
    if n_folds > schema.n_rows:
        raise ValueError(
            f"cv={n_folds} needs at least {n_folds} rows, but n_samples={schema.n_rows}. "
            "Pass fewer folds."
        )
    stratified = len(counts) and counts.max() >= n_folds
    if grouped:
        return (ms.StratifiedGroupKFold if stratified else ms.GroupKFold)(n_folds)
    if stratified:
        return ms.StratifiedKFold(n_folds)
    return _Dealer(n_folds) if len(counts) else ms.KFold(n_folds)


@dataclass(frozen=True)
class _Dealer:
    """Stratifies classes that are all smaller than the fold count, which scikit-learn refuses."""

    n_folds: int

    def split(self, X: Any, y: Any, groups: Any) -> list[tuple[RowIndices, RowIndices]]:
        return fold_pairs(np.argsort(np.argsort(y, kind="stable")) % self.n_folds, self.n_folds)


def group_codes(groups: Any, n_rows: int, rows: RowIndices) -> NDArray[np.int32]:
    groups = groups.compute() if hasattr(groups, "compute") else groups
    if len(groups) != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but groups has {len(groups):,}.")
    codes = to_host(read_target(target_column(groups, n_rows), "classification")[1])[rows]
    if (codes < 0).any():
        raise ValueError(f"Row {rows[codes.argmin()]:,} has no group. Give each row one.")
    return codes


def _checked(given: Any, labels: NDArray[np.int32], fold: int) -> RowIndices:
    rows = to_host(given)
    if rows.dtype == bool and rows.shape == labels.shape:
        rows = np.flatnonzero(rows)
    if rows.size and not (
        rows.ndim == 1 and rows.dtype.kind in "iu" and 0 <= rows.min() <= rows.max() < len(labels)
    ):
        raise ValueError(f"Fold {fold} of cv must list rows from 0 to {len(labels) - 1:,}.")
    if not rows.size or not len(rows := rows[labels[rows] >= 0]):
        raise ValueError(f"Fold {fold} of cv has no labelled rows to train on, or none to test on.")
    return rows
