"""Puts values into the gaps of a column of labels or dates, which keeps its library and type."""

import datetime as dt
from typing import Any

import numpy as np

from fastmeta.backends import Array
from fastmeta.backends.devices import namespace_of
from fastmeta.data.codes import is_missing
from fastmeta.data.column import ArrayColumn, Column, ObjectColumn, is_from
from fastmeta.data.frames import ColumnFrame, Frame
from fastmeta.data.rebuild import is_boolean, is_temporal
from fastmeta.preprocessing.columns import plain, title_of

_EPOCH = dt.datetime(1970, 1, 1)


def time_origin(column: Column) -> Any:
    """For a column of dates, times or durations: what 0 seconds are, as an object of that kind."""
    own: Any = column
    if hasattr(own, "type"):
        import pyarrow as pa

        example = pa.array([0], f"int{own.type.bit_width}").view(own.type)[0].as_py()
    else:
        example = np.zeros(1, own.array.dtype)[0]
        if isinstance(own, ObjectColumn):
            example = next(value for value in own.array if not is_missing(value))
    if isinstance(example, dt.datetime | np.datetime64):
        return _EPOCH.replace(tzinfo=dt.UTC) if getattr(example, "tzinfo", None) else _EPOCH
    if isinstance(example, dt.date):
        return _EPOCH.date()
    return dt.time() if isinstance(example, dt.time) else dt.timedelta()


def from_seconds(origin: Any, seconds: float) -> Any:
    if isinstance(origin, dt.time):
        return (_EPOCH + dt.timedelta(seconds=seconds)).time()
    return origin + dt.timedelta(seconds=seconds)


def kind_of_value(value: Any) -> str:
    if isinstance(value, dt.date | dt.time | dt.timedelta):
        return "dates"
    return "numbers" if isinstance(value, int | float) or hasattr(value, "is_finite") else "labels"


def kind_of(column: Column) -> str:
    """Booleans count as numbers."""
    if column.qualitative:
        return "numbers" if is_boolean(column) else "labels"
    return "dates" if is_temporal(column) else "numbers"


def refilled(frame: Frame, position: int, rows: Array, picks: Array, values: list[Any]) -> Any:
    """The column with ``values[picks[k]]`` in ``rows[k]``, as ``rebuild`` takes a new column."""
    column: Any = frame.column(position)
    given = frame.fetch(position) if isinstance(frame, ColumnFrame) else None
    values = [*map(plain, values)]
    has_room = _has_room(column, given, values)
    if not has_room and len(rows) < frame.n_rows:
        raise _misfit(frame, position, values[0])
    try:
        if is_from("pandas", given, "Series"):
            fill = _in_pandas
        elif is_from("polars", given, "Series"):
            fill = _in_polars
        elif hasattr(column, "type"):
            fill, given = _in_arrow, column
        else:
            return _in_array(column, rows, picks, values, has_room)
        # The values go after the rows, and the result is taken from both.
        index = np.arange(frame.n_rows)
        index[rows] = frame.n_rows + picks
        return fill(given, values, index) if has_room else fill(None, values, picks)
    except (TypeError, ValueError, OverflowError) as error:
        raise _misfit(frame, position, values[0]) from error


def _has_room(column: Any, given: Any, values: list[Any]) -> bool:
    """Whether its type can hold them. That of a column without values may be anything."""
    name = str(getattr(column, "type", ""))
    if isinstance(column, ObjectColumn) and not is_from("polars", given, "Series"):
        return True
    if hasattr(column, "coded") or name.startswith("dictionary"):
        values = [*values, *column.codes().levels[:1]]
        return len({kind_of_value(plain(value)) for value in values}) == 1
    return name != "null" and {kind_of(column)} == {*map(kind_of_value, values)}


def _misfit(frame: Frame, position: int, value: Any) -> ValueError:
    return ValueError(
        f"The gaps of column {title_of(frame, position)!r} are to be filled with {value!r}, which "
        "its type cannot hold. Give it the type that it had in fit, or choose another fill."
    )


def _in_array(column: Any, rows: Array, picks: Array, values: list[Any], has_room: bool) -> Array:
    if not (isinstance(column, ArrayColumn) and has_room):
        coded = None if isinstance(column, ObjectColumn) else column.codes()
        filled = (
            column.array
            if coded is None
            else np.fromiter([*coded.levels, None], object)[coded.codes]
        )
        filled, new = filled.copy(), np.fromiter(values, object)
    else:
        filled = column.array.data if isinstance(column.array, np.ma.MaskedArray) else column.array
        new = np.array(values, None if filled.dtype.kind in "US" else filled.dtype)
        filled = filled.astype(np.result_type(filled.dtype, new.dtype))
    filled[rows] = namespace_of(filled).asarray(new)[picks]
    return filled


def _in_pandas(series: Any, values: list[Any], index: Array, /) -> Any:
    import pandas as pd

    if series is None:
        return pd.Series(values).array.take(index)
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.cat.add_categories([v for v in values if v not in series.cat.categories])
    return pd.concat([series, pd.Series(values, dtype=series.dtype)]).array.take(index)


def _in_polars(series: Any, values: list[Any], index: Array) -> Any:
    import polars as pl

    if series is None:
        return pl.Series(values).gather(index)
    if series.dtype == pl.Enum:
        series = series.cast(pl.Enum([*dict.fromkeys([*series.dtype.categories, *values])]))
    if series.dtype == pl.Object:
        return pl.concat([series, pl.Series(values, dtype=pl.Object)]).gather(index)
    try:
        return pl.concat([series, pl.Series(values).cast(series.dtype)]).gather(index)
    except pl.exceptions.PolarsError as error:
        raise ValueError(error) from None


def _in_arrow(column: Any, values: list[Any], index: Array) -> Any:
    import pyarrow as pa

    new = pa.array(values)
    if column is None:
        return new.take(index)
    kind, chunks = column.type, column.chunks
    if pa.types.is_dictionary(kind):
        new = new.cast(kind.value_type).dictionary_encode()
    # Dates are cut to the column's unit. Arrow cannot take from views of text.
    both = pa.chunked_array([*chunks, new.cast(kind, safe=not pa.types.is_temporal(kind))])
    if str(kind).endswith("_view"):
        return both.cast(f"large_{str(kind)[:-5]}").take(index).combine_chunks().cast(kind)
    return both.take(index).combine_chunks()
