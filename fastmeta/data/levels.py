"""Types a table that comes in pieces: counts its levels and labels, then codes each piece."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.devices import to_host
from fastmeta.data.codes import Codes, code_dtype
from fastmeta.data.column import Column, floats_of
from fastmeta.data.frames import Frame
from fastmeta.data.roles import Roles
from fastmeta.data.source import Chunk, Schema
from fastmeta.data.target import Target, class_order, guess_task, read_target, target_column
from fastmeta.data.values import Columns

# More than the square root of any number of rows: such a target is continuous.
MAX_LABELS_COUNTED = 2**20


class Labels(NamedTuple):
    """A target that is in memory and typed already, though its table is not."""

    labels: NDArray[np.int32]
    responses: NDArray[Any] | None

    @classmethod
    def of(cls, y: Any, n_rows: int, task: str) -> tuple[Target, "Labels"]:
        column = target_column(y, n_rows)
        target, labels = read_target(column, task)
        responses = to_host(floats_of(column)) if target.task == "regression" else None
        return target, cls(to_host(labels), responses)

    def rows(self, start: int, stop: int) -> "Labels":
        responses = None if self.responses is None else self.responses[start:stop]
        return Labels(self.labels[start:stop], responses)


def settled_task(example: Column, task: str, is_categorical: bool) -> str:
    """The task, as far as the target's type decides it."""
    if example.qualitative:
        read_target(example, task)  # Refuses regression.
    return "classification" if task == "auto" and (is_categorical or example.qualitative) else task


class LevelCounter:
    """The rows, levels and labels of some pieces. ``task`` is None if they have no target."""

    def __init__(self, roles: Roles, task: str | None) -> None:
        self.roles, self.task = roles, task
        self.n_rows = self.n_labelled = 0
        self.levels: list[dict[Any, None]] = [{} for _ in roles.qualitative]
        self.labels: Counter[Any] = Counter()

    @property
    def columns(self) -> list[int]:
        """All that the counting reads."""
        target = [] if self.roles.target is None else [self.roles.target]
        return [*self.roles.qualitative.tolist(), *target]

    def add(self, frame: Frame) -> None:
        self.n_rows += frame.n_rows
        for known, index in zip(self.levels, self.roles.qualitative.tolist(), strict=True):
            known.update(dict.fromkeys(frame.column(index).codes().levels))
        if self.roles.target is not None:
            self.add_labels(frame.column(self.roles.target))

    def add_labels(self, column: Column) -> None:
        if self.task != "classification":
            values = to_host(floats_of(column))
            if self.task == "regression" or (np.floor(values) < values).any():
                self.task = "regression"
                self.n_labelled += int(np.isfinite(values).sum())
                return
        coded = column.codes()
        counts = np.bincount(to_host(coded.codes), minlength=len(coded.levels) + 1)[:-1].tolist()
        self._count(dict(zip(coded.levels, counts, strict=True)), sum(counts))

    def _count(self, labels: dict[Any, int], n_labelled: int) -> None:
        self.labels.update(labels)
        self.n_labelled += n_labelled
        if self.task == "auto" and len(self.labels) > MAX_LABELS_COUNTED:
            self.task = "regression"
        if self.task == "regression":
            self.labels.clear()

    def merge(self, later: Self) -> None:
        self.n_rows += later.n_rows
        for ours, theirs in zip(self.levels, later.levels, strict=True):
            ours.update(theirs)
        self.task = "regression" if later.task == "regression" else self.task
        self._count(later.labels, later.n_labelled)

    def target(self, n_rows: int) -> Target:
        task, note = self.task, None
        if task is None:
            return Target()
        if task == "auto":
            task, note = guess_task(len(self.labels), self.n_labelled)
        if task == "regression":
            return Target(task, n_unlabelled=n_rows - self.n_labelled, note=note)
        levels, counts = list(self.labels), list(self.labels.values())
        order = class_order(levels, counts)
        classes = [levels[place] for place in order]
        return Target(task, classes, np.array(counts)[order], n_rows - self.n_labelled, note)

    def schema(self, example: Frame, n_rows: int, target: Target | None) -> Schema:
        levels = [list(known) for known in self.levels]
        return Schema.of(example, self.roles, levels, n_rows, target or self.target(n_rows))


@dataclass(frozen=True)
class Coder:
    """Gives every piece the codes of the whole table."""

    schema: Schema
    levels: list[dict[Any, int]]
    classes: dict[Any, int]

    @classmethod
    def of(cls, schema: Schema) -> "Coder":
        groups = (*schema.levels, schema.target.classes)
        *levels, classes = ({level: code for code, level in enumerate(g)} for g in groups)
        return cls(schema, levels, classes)

    @property
    def columns(self) -> list[int]:
        roles = self.schema.roles
        return sorted(roles.attributes.tolist() + ([] if roles.target is None else [roles.target]))

    def chunk(self, frame: Frame, y: Column | Labels | None) -> Chunk:
        """``y`` is the piece's target, unless that is one of its columns."""
        roles = self.schema.roles
        if any(kinds := frame.qualitative(roles.quantitative)):
            raise ValueError(
                f"Column {self.schema.list_quantitative(np.array(kinds))} holds numbers in one "
                "partition and labels in another. Give it one type, or name it in categorical=."
            )
        codes = [
            _recode(frame.column(index).codes(), known, len(known), code_dtype(len(known)))
            for index, known in zip(roles.qualitative.tolist(), self.levels, strict=True)
        ]
        if roles.target is not None:
            y = frame.column(roles.target)
        labels, responses = (None, None) if y is None else self._labels(y)
        values = frame.values(roles.quantitative)
        return Chunk(frame.n_rows, values, Columns.of(codes), labels, responses)

    def _labels(self, y: Column | Labels) -> Labels:
        if isinstance(y, Labels):
            return y
        if self.schema.target.task == "classification":
            return Labels(_recode(y.codes(), self.classes, -1, np.int32), None)
        responses = to_host(floats_of(y))
        return Labels(np.isfinite(responses).astype(np.int32) - 1, responses)


def _recode(coded: Codes, known: dict[Any, int], missing: int, dtype: type) -> NDArray[Any]:
    places = [*(known.get(level, missing) for level in coded.levels), missing]
    return np.take(np.array(places, dtype), to_host(coded.codes))
