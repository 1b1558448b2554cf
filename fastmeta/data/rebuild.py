"""New tables of the caller's own kind, from its columns and from computed ones."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from fastmeta.backends import Array
from fastmeta.backends.devices import namespace_of
from fastmeta.backends.protocol.tiles import ColumnSet
from fastmeta.data.codes import is_missing
from fastmeta.data.column import Column, as_array, floats_of, is_from
from fastmeta.data.frames import Frame, MatrixFrame
from fastmeta.data.source import Chunk, Schema
from fastmeta.data.values import Indices

NewColumns: TypeAlias = Sequence[tuple[Any, "int | Array"]]
"""For each new column its name, and a position in the old table or else its values on the host."""


def is_temporal(column: Column) -> bool:
    """Whether it holds dates, times or durations, which the data layer reads as seconds."""
    if hasattr(column, "type"):
        import pyarrow as pa

        return bool(pa.types.is_temporal(column.type))
    array = getattr(column, "array", None)
    if array is None or column.qualitative:
        return False
    if array.dtype.kind != "O":
        return array.dtype.kind in "mM"
    first = next((value for value in array if not is_missing(value)), None)
    return isinstance(first, datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64)


def is_boolean(column: Column) -> bool:
    """Whether it holds booleans that ``numbers`` can give as 0 and 1."""
    kind = column.array.dtype if hasattr(column, "array") else getattr(column, "type", None)
    return str(kind) == "bool"


def plain_numbers(frame: Frame, positions: Indices) -> np.ndarray[Any, np.dtype[np.bool_]]:
    """Which of these columns hold numbers, and not dates, booleans or labels."""
    if isinstance(frame, MatrixFrame):
        return np.full(len(positions), frame.matrix.dtype.kind in "iuf")
    columns = map(frame.column, positions.tolist())
    return np.array([not (c.qualitative or is_temporal(c)) for c in columns], bool)


def take_columns(table: Any, frame: Frame, positions: Indices) -> Any:
    """A matrix if the table is all numbers, as in scikit-learn; otherwise a table of its kind."""
    if isinstance(frame, MatrixFrame):
        matrix = frame.matrix
        return matrix[:, positions if frame.sparse else namespace_of(matrix).asarray(positions)]
    if not plain_numbers(frame, np.arange(frame.n_columns)).all():
        names = frame.names or range(frame.n_columns)
        return rebuild(table, frame, [(names[k], k) for k in positions.tolist()])
    columns = [frame.column(k).numbers()[:] for k in positions.tolist()]
    return np.stack(columns).T if columns else np.empty((frame.n_rows, 0))


def assemble(table: Any, frame: Frame, layout: NewColumns) -> Any:
    """A table of the old one's kind if any of its columns stay, so that they keep their types."""
    old = np.array([part for _, part in layout if isinstance(part, int)], np.intp)
    numeric = isinstance(frame, MatrixFrame) or plain_numbers(frame, old).all()
    if not numeric or (len(old) and frame.names is not None):
        return rebuild(table, frame, layout)
    columns = [
        floats_of(frame.column(part)) if isinstance(part, int) else part for _, part in layout
    ]
    return namespace_of(columns[0]).stack(columns).T


def rebuild(table: Any, frame: Frame, layout: NewColumns) -> Any:
    """Old columns keep their types. A mapping gives a dict, and rows give an array of objects."""
    names = [name for name, _ in layout]

    def columns(old: Any, new: Any = lambda values: values) -> list[Any]:
        return [old(part) if isinstance(part, int) else new(part) for _, part in layout]

    if is_from("pandas", table, "DataFrame"):
        import pandas as pd

        arrays = columns(lambda k: table.iloc[:, k].array.copy())
        result = pd.DataFrame(dict(enumerate(arrays)), index=table.index, copy=False)
        return result.set_axis(names, axis=1)
    if is_from("polars", table, "DataFrame"):
        import polars as pl

        series = columns(table.to_series, pl.Series)
        return pl.DataFrame([one.alias(name) for one, name in zip(series, names, strict=True)])
    if is_from("pyarrow", table, "Table", "RecordBatch"):
        import pyarrow as pa

        from fastmeta.data.files.report import with_origin

        arrays = columns(table.column, lambda values: pa.array(values, from_pandas=True))
        return with_origin(type(table).from_arrays(arrays, names=names), table.schema)
    if isinstance(table, Mapping):
        return dict(zip(names, columns(list(table.values()).__getitem__), strict=True))
    rows = as_array(table)
    if rows.dtype.names:
        fields = columns(lambda k: rows[rows.dtype.names[k]])
        layout = [(name, field.dtype) for name, field in zip(names, fields, strict=True)]
        return np.rec.fromarrays(fields, layout)
    if all(isinstance(part, int) for _, part in layout):
        return rows[:, [part for _, part in layout]]
    result = np.empty((frame.n_rows, len(layout)), object)
    for place, values in enumerate(columns(lambda k: rows[:, k])):
        result[:, place] = values
    return result


def in_library(table: Any, library: str) -> Any:
    """As a "pandas" or "polars" frame."""
    import narwhals as nw

    if is_from("pyarrow", table, "RecordBatch"):
        table = nw.from_arrow(table, backend="pyarrow").to_native()
    made = getattr(nw.from_native(table), f"to_{library}")()
    if library == "pandas" and is_from("pyarrow", table, "Table"):
        from fastmeta.data.files.report import has_undeclared_levels

        # The order of a categorical counts as declared, and that of a file's rows means nothing.
        for k in range(table.num_columns):
            if has_undeclared_levels(table.schema, k):
                levels = made.iloc[:, k].cat
                made.isetitem(k, levels.reorder_categories(levels.categories.sort_values()))
    return made


def table_of(schema: Schema, chunk: Chunk, device: int | None) -> Any:
    """A chunk's attributes as a table again: a matrix, or a dict of columns if they have names."""
    strip = chunk.values.strip(slice(None)) if schema.n_quantitative else np.empty((0, 0))
    named = schema.input_names is not None
    if not (named or schema.n_qualitative or isinstance(strip, ColumnSet)):
        return strip
    if device is not None:
        raise TypeError("This Dataset cannot be turned back into a matrix. Pass the array itself.")
    numbers, codes = map(_columns, (strip, chunk.codes.strip(slice(None))))
    levels = iter(schema.levels)
    columns = [
        np.array([*next(levels), None], object)[next(codes).astype(np.intp)]
        if qualitative
        else next(numbers)
        for qualitative in schema.roles.is_qualitative
    ]
    if not named:
        return np.stack(columns).T
    return dict(zip(schema.names(schema.roles.attributes), columns, strict=True))


def _columns(strip: Any) -> Any:
    if isinstance(strip, ColumnSet):
        return (array[strip.start : strip.stop] for array in strip.arrays)
    return iter(strip.T)


def unique_names(names: list[str], fixed: Iterable[int] = ()) -> np.ndarray[Any, Any]:
    """A made-up name that is taken gets underscores. The names at ``fixed`` stay as they are."""
    stay = set(fixed)
    taken = {names[place] for place in stay}
    unique = np.array(names, object)
    for place, name in enumerate(names):
        while place not in stay and name in taken:
            name += "_"
        unique[place] = name
        taken.add(name)
    return unique
