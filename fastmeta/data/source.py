"""What the engine reads: a schema, and chunks of rows that can be gone through again."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from fastmeta.backends import Array
from fastmeta.data.codes import is_missing
from fastmeta.data.frames import Frame, MatrixFrame
from fastmeta.data.roles import Roles
from fastmeta.data.target import Target
from fastmeta.data.values import Indices, Numbers, Values
from fastmeta.errors import first_few

MIN_IDENTIFIER_ROWS = 20  # Rows. Fewer may well all differ by chance.
_NARROW_FLOATS = {"e": 2, "halffloat": 2, "f": 4, "float": 4}
_DATE_TYPES = ("M", "date", "timestamp")


@dataclass(frozen=True)
class Schema:
    input_names: Sequence[Any] | None
    """Of all the input's columns, target and ignored ones included; None if it had none."""
    roles: Roles
    levels: Sequence[Sequence[Any]]
    """Of each qualitative attribute."""
    n_rows: int
    """The rows that count: those with a label, if there is a target."""
    target: Target
    float32: bool
    """Whether results that mirror the input should be float32."""
    notes: Sequence[str]
    float_sizes: Sequence[int] = (8,)
    """The bytes of each quantitative attribute's float, or of all. Other numbers count as 8."""
    dates: Sequence[bool] = (False,)
    """Whether each quantitative attribute holds dates, read as seconds since 1970; or all."""

    @classmethod
    def of(
        cls,
        frame: Frame,
        roles: Roles,
        levels: Sequence[Sequence[Any]],
        n_rows: int,
        target: Target,
    ) -> "Schema":
        """``n_rows`` counts all rows, which may be more than the frame has seen."""
        if n_rows == 0:
            raise ValueError("X is empty: it has no rows.")
        if n_rows == target.n_unlabelled:
            raise ValueError("Every label is missing. Choose another target, or give none.")
        notes = [*frame.notes, *filter(None, [target.note, target.identifier_note])]
        if target.n_unlabelled:
            notes.append(f"Rows without a label were dropped: {target.n_unlabelled:,}.")
        float32 = frame.is_float32(roles.quantitative)
        n_rows, types = n_rows - target.n_unlabelled, _type_names(frame, roles.quantitative)
        sizes = [_NARROW_FLOATS.get(name, 8) for name in types]
        dates = [name.startswith(_DATE_TYPES) for name in types]
        return cls(frame.names, roles, levels, n_rows, target, float32, notes, sizes, dates)

    @property
    def n_attributes(self) -> int:
        return len(self.roles.attributes)

    @property
    def n_qualitative(self) -> int:
        return len(self.levels)

    @property
    def n_quantitative(self) -> int:
        return self.n_attributes - self.n_qualitative

    @property
    def n_groups(self) -> int:
        """The number of classes; without classes, all rows are one group."""
        return max(len(self.target.classes), 1)

    @property
    def identifiers(self) -> Indices:
        """The positions of the named qualitative columns that have a level for each row."""
        least = max(self.n_rows, MIN_IDENTIFIER_ROWS) if self.input_names else np.inf
        return self.roles.qualitative.compress([len(own) >= least for own in self.levels])

    def names(self, positions: Indices) -> list[str]:
        """The names of the input's columns at these positions; x0, x1, ... if it had none."""
        given = self.input_names
        return [f"x{k}" if given is None else str(given[k]) for k in positions.tolist()]

    def list_quantitative(self, chosen: np.ndarray[Any, Any]) -> str:
        """Some quantitative attributes, by mask or index, for a message."""
        return first_few(self.names(self.roles.quantitative[chosen]))


def _type_names(frame: Frame, positions: Indices) -> list[str]:
    """Of each NumPy or Arrow type: converting a column to see would take longer."""
    if isinstance(frame, MatrixFrame):
        return [frame.matrix.dtype.char]
    return [_type_name(frame.column(position)) for position in positions.tolist()]


def _type_name(column: Any) -> str:
    if not hasattr(column, "array"):
        return str(column.type)
    if column.array.dtype.kind != "O":
        return str(column.array.dtype.char)
    first = next((value for value in column.array if not is_missing(value)), None)
    return "M" if isinstance(first, datetime.date | np.datetime64) else "O"


@dataclass(frozen=True)
class Chunk:
    """Rows that are in memory."""

    n_rows: int
    values: Values
    """The quantitative attributes."""
    codes: Values
    """The qualitative attributes, coded by the schema's levels; one past the last is missing."""
    labels: Array | None
    """int32: the class, 0 for any continuous target, -1 for none. None without a target."""
    responses: Numbers | None = None
    """The values of a continuous target."""

    @cached_property
    def groupings(self) -> dict[tuple[int, int], tuple[Array, Array]]:
        """What ``group_by_class`` gave for some spans of rows, where the labels are."""
        return {}


class Source(Protocol):
    @property
    def schema(self) -> Schema: ...

    @property
    def device(self) -> int | None:
        """The GPU that holds the chunks; None for the host."""

    def chunks(self) -> Iterator[Chunk]:
        """The same rows in the same chunks, every time."""


@dataclass(frozen=True)
class MemorySource:
    schema: Schema
    chunk: Chunk
    device: int | None

    def chunks(self) -> Iterator[Chunk]:
        yield self.chunk
