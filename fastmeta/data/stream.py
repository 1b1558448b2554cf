"""Arrow batches as a source, for tables that are never whole in memory."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.data.codes import Codes, code_dtype
from fastmeta.data.column import Column
from fastmeta.data.frames import as_frame
from fastmeta.data.roles import ColumnKeys, assign_roles
from fastmeta.data.source import Chunk, Schema
from fastmeta.data.target import Target, class_order, guess_task
from fastmeta.data.values import Columns, as_floats

Batches = Callable[[Sequence[int]], Iterator[Any]]
"""Yields record batches of the columns at these positions, in that order."""


class StreamSource:
    """Reads the qualitative columns and the target once at the start, to learn their levels."""

    device: int | None = None

    def __init__(
        self,
        empty: Any,
        n_rows: int,
        batches: Batches,
        y: str | int | None,
        *,
        task: str = "auto",
        categorical: ColumnKeys = None,
        ignore: ColumnKeys = None,
    ) -> None:
        """``empty`` is an Arrow table with the stream's columns and no rows."""
        frame = as_frame(empty)
        self.batches = batches
        self.roles = roles = assign_roles(frame, y, categorical, ignore)
        self.coded = [
            *roles.qualitative.tolist(),
            *([] if roles.target is None else [roles.target]),
        ]
        self.levels: list[dict[Any, int]] = [{} for _ in roles.qualitative]
        if roles.target is not None and task == "auto":
            labelled = roles.target_is_categorical or frame.column(roles.target).qualitative
            task = "classification" if labelled else task
        survey = _TargetSurvey(task)
        for batch in batches(self.coded) if self.coded else ():
            piece = as_frame(batch)
            for place, known in enumerate(self.levels):
                for level in piece.column(place).codes().levels:
                    known.setdefault(level, len(known))
            if roles.target is not None:
                survey.add(piece.column(len(self.levels)))
        target = Target() if roles.target is None else survey.target(n_rows)
        self.classes = {label: code for code, label in enumerate(target.classes)}
        self.schema = Schema.of(frame, roles, [list(k) for k in self.levels], n_rows, target)

    def chunks(self) -> Iterator[Chunk]:
        for batch in self.batches([*self.coded, *self.roles.quantitative.tolist()]):
            if batch.num_rows:
                yield self._typed(batch)

    def _typed(self, batch: Any) -> Chunk:
        frame = as_frame(batch)
        codes = [
            _recode(frame.column(place).codes(), known, len(known), code_dtype(len(known)))
            for place, known in enumerate(self.levels)
        ]
        labels = responses = None
        if self.schema.target.task == "classification":
            labels = _recode(frame.column(len(codes)).codes(), self.classes, -1, np.int32)
        elif self.schema.target.task == "regression":
            responses = as_floats(frame.column(len(codes)).numbers()[:])
            labels = np.isfinite(responses).astype(np.int32) - 1
        values = frame.values(np.arange(len(self.coded), frame.n_columns))
        return Chunk(frame.n_rows, values, Columns.of(codes), labels, responses)


def _recode(coded: Codes, known: dict[Any, int], missing: int, dtype: type) -> NDArray[Any]:
    places = [*(known.get(level, missing) for level in coded.levels), missing]
    return np.take(np.array(places, dtype), coded.codes)


class _TargetSurvey:
    """Counts the labels, until one shows that the target is continuous."""

    def __init__(self, task: str) -> None:
        self.task = task
        self.counts: Counter[Any] = Counter()
        self.n_labelled = 0

    def add(self, column: Column) -> None:
        if self.task != "classification":
            values = as_floats(column.numbers()[:])
            if self.task == "regression" or (np.floor(values) < values).any():
                self.task = "regression"
                self.n_labelled += int(np.isfinite(values).sum())
                return
        coded = column.codes()
        counts = np.bincount(coded.codes, minlength=len(coded.levels) + 1)[:-1].tolist()
        self.counts.update(dict(zip(coded.levels, counts, strict=True)))
        self.n_labelled += sum(counts)

    def target(self, n_rows: int) -> Target:
        task, note = self.task, None
        if task == "auto":
            task, note = guess_task(len(self.counts), self.n_labelled)
        if task == "regression":
            return Target(task, n_unlabelled=n_rows - self.n_labelled, note=note)
        levels, counts = list(self.counts), list(self.counts.values())
        order = class_order(levels, counts)
        classes = [levels[place] for place in order]
        return Target(task, classes, np.array(counts)[order], n_rows - self.n_labelled, note)
