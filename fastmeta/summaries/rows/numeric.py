"""The columns of any input before its rows are read, and datasets of those that hold numbers."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.data.frames import Frame, MatrixFrame, as_frame
from fastmeta.data.interchange import collected
from fastmeta.data.lazy import is_stream
from fastmeta.data.pieces import example_of, in_pieces, with_numeric_flags
from fastmeta.data.rebuild import is_boolean, plain_numbers
from fastmeta.data.roles import ColumnKeys, Roles, assign_roles, find_columns
from fastmeta.data.source import Chunk, MemorySource, Schema, Source
from fastmeta.data.target import Target
from fastmeta.data.values import Columns, Indices
from fastmeta.engine.dataset import Dataset, as_dataset, require_quantitative, schema_of
from fastmeta.progress import Progress

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class InputColumns:
    table: Any
    """In memory, a file stream, a Dask collection or a Dataset."""
    example: Frame | None
    """Shows the columns' types: the table itself if it is in memory. None for a Dataset."""
    names: Sequence[Any] | None
    n_columns: int
    features: Indices
    """The positions of the columns that are neither the target nor ignored."""

    @classmethod
    def of(cls, X: Any, ignore: ColumnKeys = None, progress: Progress = None) -> "InputColumns":
        if isinstance(X, Dataset):
            schema = schema_of(as_dataset(X, ignore=ignore))
            names, roles = schema.input_names, schema.roles
            last = max(int(roles.attributes[-1]), roles.target or 0)
            return cls(X, None, names, len(names) if names else last + 1, roles.attributes)
        if isinstance(X, str | os.PathLike):
            from fastmeta.data.tables import open_table

            X = open_table(X, bar=progress is True)
        X = collected(X)
        example = example_of(X) if in_pieces(X) else as_frame(X)
        if not (X.num_rows if is_stream(X) else example.n_rows):
            raise ValueError("X is empty: it has no rows.")
        features = assign_roles(example, None, None, ignore).attributes
        return cls(X, example, example.names, example.n_columns, features)

    def named(self, categorical: ColumnKeys) -> Mask:
        """The features that the caller calls qualitative."""
        if self.example is None:
            as_dataset(self.table, categorical=categorical)  # Refuses any.
            return np.zeros(len(self.features), bool)
        return np.isin(self.features, find_columns(self.example, categorical, "categorical"))

    def plain(self) -> Mask:
        """The features that hold numbers, and not dates or labels."""
        if self.example is None:
            return ~schema_of(self.table).roles.is_qualitative
        if isinstance(self.example, MatrixFrame) and self.example.matrix.dtype.kind == "b":
            return np.ones(len(self.features), bool)
        return plain_numbers(self.example, self.features)

    def numbers(self, name: str, chosen: Mask | None = None) -> Dataset:
        """The features, or some plain ones, as the quantitative attributes of a dataset."""
        if self.example is None:
            if chosen is None:
                require_quantitative(self.table, name)
            return with_all_rows(self.table)
        positions = self.features if chosen is None else self.features[chosen]
        if not in_pieces(self.table):
            return numeric_columns(self.example, positions, name)
        flags = _require_numbers(self.example, positions, name)
        others = ~np.isin(np.arange(self.n_columns), positions)
        return as_dataset(with_numeric_flags(self.table, flags), ignore=others.tolist())


def as_numbers(X: Any, name: str) -> Dataset:
    """Any input of a call that takes only numbers."""
    return InputColumns.of(X).numbers(name)


def numeric_columns(frame: Frame, positions: Indices, name: str) -> Dataset:
    """These columns of a table in memory. Booleans count as 0 and 1, and dates as seconds."""
    _require_numbers(frame, positions, name)
    roles = Roles(positions, np.zeros(len(positions), bool), None, False)
    schema = Schema.of(frame, roles, [], frame.n_rows, Target())
    chunk = Chunk(frame.n_rows, frame.values(positions), Columns.of([]), None)
    return Dataset(MemorySource(schema, chunk, frame.device))


def _require_numbers(frame: Frame, positions: Indices, name: str) -> list[int]:
    """Refuses labels, and gives the positions of booleans."""
    flags: list[int] = positions[np.array(frame.qualitative(positions), bool)].tolist()
    for position in () if isinstance(frame, MatrixFrame) else flags:
        if not is_boolean(frame.column(position)):
            title = position if frame.names is None else frame.names[position]
            raise ValueError(
                f"{name} needs numbers, but column {title!r} is qualitative. "
                "Encode such columns, or leave them out."
            )
    return flags


def home_of(dataset: Dataset) -> int | None:
    """The GPU that the input is on, and that results go to; None for the host."""
    return dataset._source.device


def with_all_rows(dataset: Dataset) -> Dataset:
    """For a call without a target: a prepared table's unlabelled rows count too."""
    schema = schema_of(dataset)
    if not schema.target.n_unlabelled:
        return dataset
    whole = replace(schema, n_rows=schema.n_rows + schema.target.n_unlabelled, target=Target())
    return Dataset(_Unlabelled(dataset._source, whole, home_of(dataset)))


@dataclass(frozen=True)
class _Unlabelled:
    source: Source
    schema: Schema
    device: int | None

    def chunks(self) -> Iterator[Chunk]:
        return (replace(chunk, labels=None, responses=None) for chunk in self.source.chunks())
