"""Tables of any library behind one interface, before their columns are given roles."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from fastmeta.backends import Array
from fastmeta.backends.devices import device_of
from fastmeta.data.column import Column, ObjectColumn, as_array, as_column, is_from
from fastmeta.data.interchange import collected
from fastmeta.data.values import Columns, Indices, Matrix, SparseMatrix, Values
from fastmeta.errors import ComplexData, OneDimensional


class Frame(Protocol):
    names: Sequence[Any] | None
    """None when the columns are known by position only."""
    n_rows: int
    n_columns: int
    device: int | None
    sparse: bool
    notes: list[str]

    def column(self, index: int) -> Column: ...

    def qualitative(self, indices: Indices) -> list[bool]:
        """Which of these columns are qualitative by their type."""

    def values(self, indices: Indices) -> Values:
        """These quantitative columns."""

    def flags(self, indices: Indices) -> Values | None:
        """These columns as 0 and 1, if they are a matrix of booleans that needs no coding."""

    def is_float32(self, indices: Indices) -> bool: ...


class MatrixFrame:
    """A dense or sparse matrix of numbers, dates or booleans."""

    def __init__(self, matrix: Array, names: Sequence[Any] | None = None) -> None:
        self.matrix, self.names = matrix, names
        self.n_rows, self.n_columns = matrix.shape
        self.sparse = hasattr(matrix, "tocsr")
        self.device = None if self.sparse else device_of(matrix)
        self.notes: list[str] = []

    def column(self, index: int) -> Column:
        values = self.matrix[:, [index]].toarray() if self.sparse else self.matrix[:, index]
        return as_column(values, f"Column {index}")

    def qualitative(self, indices: Indices) -> list[bool]:
        return [self.matrix.dtype.kind == "b"] * len(indices)

    def values(self, indices: Indices) -> Values:
        return (SparseMatrix if self.sparse else Matrix)(self.matrix, indices)

    def flags(self, indices: Indices) -> Values | None:
        plain = self.matrix.dtype.kind == "b" and not isinstance(self.matrix, np.ma.MaskedArray)
        return self.values(indices) if plain else None

    def is_float32(self, indices: Indices) -> bool:
        return bool(self.matrix.dtype == np.float32)


class ColumnFrame:
    """Separate columns. Each is looked at only when used: an ignored one can be anything."""

    device: int | None = None
    sparse = False

    def __init__(
        self, names: Sequence[Any] | None, shape: tuple[int, ...], fetch: Callable[[int], Any]
    ) -> None:
        self.names, self.fetch = names, fetch
        self.n_rows, self.n_columns = shape
        self.notes: list[str] = []
        self.seen: dict[int, Column] = {}

    def column(self, index: int) -> Column:
        if index not in self.seen:
            title = f"Column {index if self.names is None else self.names[index]!r}"
            if device_of(values := self.fetch(index)) is not None:
                raise TypeError(f"{title} is on a GPU. Stack the columns into one matrix there.")
            column = self.seen[index] = as_column(values, title)
            if len(column) != self.n_rows:
                raise ValueError(
                    f"{title} has {len(column):,} rows, but the first has {self.n_rows:,}."
                )
            if isinstance(column, ObjectColumn) and column.note:
                self.notes.append(column.note)
        return self.seen[index]

    def qualitative(self, indices: Indices) -> list[bool]:
        return [self.column(index).qualitative for index in indices.tolist()]

    def values(self, indices: Indices) -> Values:
        return Columns.of([self.column(index).numbers() for index in indices.tolist()])

    def flags(self, indices: Indices) -> Values | None:
        return None

    def is_float32(self, indices: Indices) -> bool:
        firsts = (self.column(index).numbers()[:1] for index in indices.tolist())
        return all(first.dtype == np.float32 for first in firsts)


def as_frame(table: Any) -> Frame:
    if type(table) is np.ndarray:  # The usual case need not ask after every library.
        return _from_array(table)
    if is_from("pandas", table, "DataFrame"):
        return _from_pandas(table)
    table = collected(table)
    if is_from("polars", table, "DataFrame"):
        return ColumnFrame(table.columns, table.shape, table.to_series)
    if is_from("pyarrow", table, "Table", "RecordBatch"):
        return ColumnFrame(table.schema.names, table.shape, table.column)
    if is_from("scipy.sparse", table, "sparray", "spmatrix"):
        _check_matrix(table)
        return MatrixFrame(table.tocsr())
    if isinstance(table, Mapping):
        return _from_mapping(table)
    return _from_array(table)


def _from_pandas(table: Any) -> Frame:
    names = table.columns.tolist()
    dtypes = set(table.dtypes.tolist())
    dtype = dtypes.pop() if len(dtypes) == 1 else None
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf" and _is_one_matrix(table):
        return MatrixFrame(table.to_numpy(), names)
    return ColumnFrame(names, table.shape, [column for _, column in table.items()].__getitem__)


def _is_one_matrix(table: Any) -> bool:
    """Whether ``to_numpy`` gives a view, or copies no more than a row."""
    if len(table) == 1:
        return True
    head = table.iloc[:2]
    return bool(np.may_share_memory(head.to_numpy(), head.iloc[:, 0].to_numpy()))


def _from_mapping(table: Mapping[Any, Any]) -> Frame:
    names, columns = list(table), list(table.values())
    n_rows = len(as_column(columns[0], f"Column {names[0]!r}")) if columns else 0
    return ColumnFrame(names, (n_rows, len(names)), columns.__getitem__)


def _from_array(table: Any) -> Frame:
    if isinstance(table, list | tuple):
        _check_rows(table)
    array = as_array(table)
    if array.ndim == 0:
        raise TypeError(
            "X must be an array, a data frame, a sparse matrix or the path of a file; "
            f"got {type(table).__name__}."
        )
    if array.dtype.names and array.ndim == 1:
        return _from_mapping({name: array[name] for name in array.dtype.names})
    _check_matrix(array)
    if array.dtype.kind in "biufmM":
        return MatrixFrame(array)
    return ColumnFrame(None, array.shape, array.T.__getitem__)


def _check_rows(rows: Sequence[Any]) -> None:
    lengths = [len(row) if hasattr(row, "__len__") and type(row) is not str else 1 for row in rows]
    for number, length in enumerate(lengths):
        if length != lengths[0]:
            raise ValueError(
                f"X is ragged: row {number} has {length} values, but row 0 has {lengths[0]}. "
                "Fill the gaps with None."
            )


def _check_matrix(array: Array) -> None:
    if array.shape == (0,):
        raise ValueError("X is empty: it has no rows.")
    if array.ndim != 2:
        problem = f"X must have rows and columns, but has the shape {array.shape}."
        hint = "One column is X.reshape(-1, 1), and one row X.reshape(1, -1) or X.iloc[[row]]."
        raise OneDimensional(f"{problem} {hint}") if array.ndim == 1 else ValueError(problem)
    if array.dtype.kind == "c":
        raise ComplexData(
            "X holds complex numbers. Pass their real and imaginary parts as columns."
        )
