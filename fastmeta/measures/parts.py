"""One table cut into groups and windows of rows."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmeta.backends import host
from fastmeta.data.roles import is_column_key, with_column
from fastmeta.data.values import Indices
from fastmeta.engine.block import spans
from fastmeta.engine.dataset import Dataset, as_dataset, compute, schema_of
from fastmeta.engine.memory import allowance
from fastmeta.options import check_count
from fastmeta.summaries.rows.attributes import targets
from fastmeta.summaries.rows.excerpt import Excerpt, excerpt, excerpt_bytes

TYPING = "y", "task", "categorical", "ignore"
"""Settled once for the whole table, so that all parts have the same task and kinds of column."""
MISSING = "missing"


class Parts:
    """Each part's name and rows. A pass reads as many parts as the memory budget has room for."""

    def __init__(
        self, table: Any, by: Any, window: int | None, typing: dict[str, Any], backend: str | None
    ) -> None:
        if window is not None:
            check_count("window", window)
        if isinstance(table, str | os.PathLike):
            from fastmeta.data.tables import open_table

            table = open_table(table)
        if isinstance(table, Dataset) and by is not None:
            raise ValueError("by needs the table itself, and not a prepared Dataset.")
        keys = [] if by is None else [by]
        if isinstance(by, list | tuple) and 0 < len(by) < as_dataset(table).shape[0]:
            keys = list(by) if all(isinstance(key, str) for key in by) else keys
        for key in keys:
            if is_column_key(key) and is_column_key(y := typing.get("y")) and key == y:
                raise ValueError(f"Column {key!r} cannot be both the target and the groups.")
            typing["ignore"] = with_column(typing.get("ignore"), key)
        self.dataset, self.backend = as_dataset(table, **typing), backend
        schema = schema_of(self.dataset)
        groups = [("", np.arange(schema.n_rows + schema.target.n_unlabelled))]
        for key in keys:
            groups = [*self._split(groups, table, key)]
        self.parts = groups
        if window is not None:
            self.parts = [
                (f"{name}, " * bool(keys) + f"{run.start}:{run.stop}", rows[run])
                for name, rows in groups
                for run in spans(len(rows), window)
            ]

    def _split(
        self, groups: list[tuple[str, Indices]], table: Any, key: Any
    ) -> Iterator[tuple[str, Indices]]:
        try:  # Read as a target, whatever the input is.
            keyed = as_dataset(table, key, task="classification")
        except ValueError as error:
            raise ValueError(f"Cannot form the groups that by asks for. {error}") from None
        names = [*map(str, schema_of(keyed).target.classes), MISSING]
        labels = compute(keyed, lambda data: data[targets], name="by", backend=self.backend).labels
        labels = labels % len(names)
        for name, rows in groups:
            rows = rows[np.argsort(labels[rows], kind="stable")]
            for own in np.split(rows, np.flatnonzero(np.diff(labels[rows])) + 1):
                yield f"{name}, " * bool(name) + names[labels[own[0]]], own

    def __len__(self) -> int:
        return len(self.parts)

    def __iter__(self) -> Iterator[tuple[str, Excerpt]]:
        row_bytes = excerpt_bytes(schema_of(self.dataset), 1)
        ends = np.cumsum([len(rows) for _, rows in self.parts])
        room, first = allowance(host, int(ends[-1]) * row_bytes, 1 / 4) // row_bytes, 0
        while first < len(ends):
            taken = int(ends[first - 1]) if first else 0
            last = max(int(np.searchsorted(ends, taken + room, "right")), first + 1)
            yield from self._read(self.parts[first:last])
            first = last

    def _read(self, parts: list[tuple[str, Indices]]) -> Iterator[tuple[str, Excerpt]]:
        wanted = np.sort(np.concatenate([rows for _, rows in parts]))
        way_out = "Raise the budget, or pass a smaller window=."
        held = compute(
            self.dataset,
            lambda data: data.run(excerpt(data, wanted, way_out)),
            name="characterize_many",
            backend=self.backend,
        )
        return ((name, held.take(np.searchsorted(wanted, rows))) for name, rows in parts)
