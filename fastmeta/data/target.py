"""The target: classes or a continuous quantity, and the rows that have one."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array
from fastmeta.backends.devices import namespace_of
from fastmeta.data.codes import Codes
from fastmeta.data.column import Column, as_column, is_from
from fastmeta.data.interchange import without_index
from fastmeta.data.values import as_floats
from fastmeta.errors import NotAQuantity, unknown_name, warn

TASKS = ("auto", "classification", "regression")
ALWAYS_CLASSES = 50  # Up to this many distinct whole numbers are classes, however few the rows.
DOUBTFUL_CLASSES = 10
MIN_IDENTIFIER_CLASSES = 20  # Fewer labels may well all differ by chance.
MAX_IDENTIFIER_CLASSES = 4000  # The work on pairs of classes grows with their square.


@dataclass(frozen=True)
class Target:
    task: str | None = None
    """Either "classification" or "regression"; None without a target."""
    classes: Sequence[Any] = ()
    """The labels that occur, sorted if they can be."""
    class_counts: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    n_unlabelled: int = 0
    note: str | None = None

    @property
    def identifier_note(self) -> str | None:
        """For labels that have at most two rows each, on average."""
        n_classes, n_rows = len(self.classes), int(self.class_counts.sum())
        if self.note or n_classes < MIN_IDENTIFIER_CLASSES or n_rows > 2 * n_classes:
            return None
        return (
            f"The target looks like an identifier: it has {n_classes:,} different labels in "
            f"{n_rows:,} rows."
        )


def check_identifier(target: Target) -> None:
    """Every column tells such classes apart, so no result means anything."""
    if note := target.identifier_note:
        message = f'{note} Choose another, or pass task="classification" if these are classes.'
        if len(target.classes) > MAX_IDENTIFIER_CLASSES:
            raise ValueError(message)
        warn(message)


def check_task(task: object) -> None:
    if task not in TASKS:
        raise unknown_name("task", task, TASKS)


def target_column(y: Any, n_rows: int) -> Column:
    """The labels that were passed apart from the table."""
    if is_from("pandas", y, "DataFrame") and y.shape[1] == 1:
        y = y.iloc[:, 0]
    elif is_from("pyarrow", y := without_index(y), "Table", "RecordBatch") and y.shape[1] == 1:
        y = y.column(0)
    column = as_column(y, "y")
    if len(column) != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but y has {len(column):,}. Give one label a row.")
    return column


def most_classes(n_rows: int) -> int:
    """More distinct whole numbers than this are a continuous target."""
    return max(ALWAYS_CLASSES, math.isqrt(n_rows))


def guess_task(n_distinct: int, n_rows: int) -> tuple[str, str | None]:
    """The task for a target of whole numbers, with a note if it could well be the other one."""
    task, other = "classification", "regression"
    if n_distinct > most_classes(n_rows):
        task, other = other, task
    if n_distinct <= DOUBTFUL_CLASSES:
        return task, None
    taken = "classes" if task == "classification" else "continuous"
    return task, (
        f"The target's {n_distinct:,} distinct whole numbers were taken as {taken}; "
        f'task="{other}" says otherwise.'
    )


def class_order(levels: Sequence[Any], counts: Sequence[int]) -> list[int]:
    """The places of the levels that occur, sorted by level if levels can be compared."""
    occurring = [place for place in range(len(levels)) if counts[place]]
    with suppress(TypeError):
        return sorted(occurring, key=levels.__getitem__)
    return occurring


def read_target(column: Column, task: str) -> tuple[Target, Array]:
    """Also gives each row's int32 label: its class, 0 for any continuous value, -1 for none."""
    if column.qualitative and task == "regression":
        raise NotAQuantity('task="regression" needs a numeric target, but this one holds labels.')
    if column.qualitative or task == "classification":
        return _as_classes(column.codes(), None)
    values = column.numbers()[:]
    xp = namespace_of(values)
    note = None
    if task == "auto" and _all_whole(values):
        coded = column.codes()
        n_labelled = int(coded.counts()[:-1].sum())
        task, note = guess_task(len(coded.levels), n_labelled)
        if task == "classification":
            return _as_classes(coded, note)
    labels = xp.isfinite(as_floats(values)).astype(np.int32) - 1
    return Target("regression", n_unlabelled=-int(labels.sum()), note=note), labels


def _all_whole(values: Array) -> bool:
    if values.dtype.kind in "iu":
        return True
    xp, values = namespace_of(values), as_floats(values)
    return not (xp.floor(values) < values).any()


def _as_classes(coded: Codes, note: str | None) -> tuple[Target, Array]:
    xp = namespace_of(coded.codes)
    labels, counts = coded.codes.astype(np.int32), coded.counts()
    order = class_order(coded.levels, counts.tolist())
    if counts[-1] or order != list(range(len(coded.levels))):
        recode = np.full(len(counts), -1, np.int32)
        recode[order] = np.arange(len(order))
        labels = xp.asarray(recode)[labels]
    classes = [coded.levels[place] for place in order]
    return Target("classification", classes, counts[order], int(counts[-1]), note), labels
