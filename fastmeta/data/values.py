"""Columns of numbers in the caller's own layout, converted a strip at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array
from fastmeta.backends.devices import device_of, namespace_of
from fastmeta.backends.protocol.tiles import ColumnSet, Strip

Indices = NDArray[np.intp]

_MAX_RUNS = 8  # Each takes a launch. More are quicker gathered.


class Values(Protocol):
    @property
    def n_columns(self) -> int: ...

    def rows(self, start: int, stop: int) -> "Values":
        """These rows only."""

    def strip(self, columns: slice) -> Strip:
        """These columns, in a form that a back end can load."""


class Numbers(Protocol):
    """One column. Its slices may be of any real dtype, and hold NaN where a value is missing."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> Array: ...


def as_floats(array: Array) -> Array:
    """The array itself if kernels can read it; otherwise a copy in a float that is wide enough."""
    if isinstance(array, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(array), np.nan, as_floats(array.data))
    if array.dtype.kind in "mM":
        origin = np.datetime64(0, "s") if array.dtype.kind == "M" else np.timedelta64(0, "s")
        return (array - origin) / np.timedelta64(1, "s")
    if array.dtype in (np.float32, np.float64):
        return array.copy() if isinstance(array, np.ndarray) and not array.flags.aligned else array
    return array.astype(np.float32 if array.dtype.itemsize <= 2 else np.float64)


def _as_slice(indices: Indices) -> slice | None:
    """The same ascending indices as a slice, if they have no holes."""
    if len(indices) and indices[-1] - indices[0] == len(indices) - 1:
        return slice(int(indices[0]), int(indices[-1]) + 1)
    return None


@dataclass(frozen=True)
class Matrix:
    """Some columns of a dense matrix, on the host or a GPU."""

    array: Array
    columns: Indices

    @property
    def n_columns(self) -> int:
        return len(self.columns)

    def rows(self, start: int, stop: int) -> "Matrix":
        return Matrix(self.array[start:stop], self.columns)

    def strip(self, columns: slice) -> Strip:
        chosen = self.columns[columns]
        index = _as_slice(chosen) or namespace_of(self.array).asarray(chosen)
        is_whole = isinstance(index, slice) and len(chosen) == self.array.shape[1]
        return as_floats(self.array if is_whole else self.array[:, index])

    def views(self, columns: slice) -> list[Array] | None:
        """A device matrix between a few left-out columns, which ``strip`` would copy."""
        if device_of(self.array) is None or _as_slice(chosen := self.columns[columns]):
            return None
        runs = np.split(chosen, np.flatnonzero(np.diff(chosen) > 1) + 1)
        if not 1 < len(runs) <= _MAX_RUNS:
            return None
        return [as_floats(self.array[:, _as_slice(run)]) for run in runs]


@dataclass(frozen=True)
class SparseMatrix:
    """Some columns of a SciPy matrix: CSR while whole, CSC once cut down to a block's rows."""

    array: Any
    columns: Indices

    @property
    def n_columns(self) -> int:
        return len(self.columns)

    def rows(self, start: int, stop: int) -> "SparseMatrix":
        return SparseMatrix(self.array[start:stop].tocsc(), self.columns)

    def strip(self, columns: slice) -> Strip:
        chosen = self.columns[columns]
        return as_floats(self.array[:, _as_slice(chosen) or chosen].toarray())


def _is_ready(column: Numbers) -> bool:
    return (
        type(column) in (np.ndarray, np.memmap)
        and isinstance(column, np.ndarray)
        and column.dtype in (np.float32, np.float64)
        and column.flags.c_contiguous
        and column.flags.aligned
    )


@dataclass(frozen=True)
class Columns:
    """Separate host columns, each of its own type."""

    columns: Sequence[Numbers]
    ready: ColumnSet | None
    """The columns' addresses, when none of them needs converting."""
    start: int
    stop: int

    @classmethod
    def of(cls, columns: Sequence[Numbers]) -> "Columns":
        arrays: list[Any] = list(columns)
        ready = ColumnSet.of(arrays) if all(map(_is_ready, columns)) else None
        return cls(columns, ready, 0, len(columns[0]) if columns else 0)

    def __reduce__(self) -> tuple[Any, ...]:
        # Addresses mean nothing in another process, or in a copy.
        return Columns.of, ([column[self.start : self.stop] for column in self.columns],)

    @property
    def n_columns(self) -> int:
        return len(self.columns)

    def rows(self, start: int, stop: int) -> "Columns":
        return Columns(
            self.columns, self.ready, self.start + start, min(self.start + stop, self.stop)
        )

    def strip(self, columns: slice) -> Strip:
        rows = slice(self.start, self.stop)
        if self.ready:
            return self.ready.window(rows, columns)
        return ColumnSet.of(
            [np.ascontiguousarray(as_floats(column[rows])) for column in self.columns[columns]]
        )
