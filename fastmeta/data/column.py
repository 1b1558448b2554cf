"""One column of any library, seen as numbers or as codes."""

import datetime
import sys
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array
from fastmeta.backends.devices import adopt, device_of
from fastmeta.data.codes import (
    Codes,
    encode_array,
    encode_objects,
    is_missing,
    without_missing_levels,
)
from fastmeta.data.values import Numbers, as_floats
from fastmeta.errors import ComplexData, NestedCell, nested_type

_EPOCH = datetime.datetime(1970, 1, 1)
_NUMBER_TYPES = (Real, Decimal, datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)


class Column(Protocol):
    @property
    def qualitative(self) -> bool:
        """Whether its type makes it so: booleans, text and categoricals."""

    def __len__(self) -> int: ...

    def numbers(self) -> Numbers:
        """For a column that is not qualitative. Dates are seconds since 1970."""

    def codes(self) -> Codes: ...


class ArrayColumn:
    """A NumPy or CuPy column with a dtype of its own."""

    def __init__(self, array: Array, name: str) -> None:
        if array.dtype.kind not in "biufmMUS":
            raise (ComplexData if array.dtype.kind == "c" else TypeError)(
                f"{name} has the type {array.dtype}, which is neither a real number, a date nor "
                "text. Convert it, or leave it out with ignore=."
            )
        self.array = array
        self.qualitative = array.dtype.kind in "bUS"

    def __len__(self) -> int:
        return len(self.array)

    def numbers(self) -> Numbers:
        return self.array  # type: ignore[no-any-return]

    def codes(self) -> Codes:
        return encode_array(self.array)


class ObjectColumn:
    """Python objects: quantitative if every one that is present is a number or a date."""

    def __init__(self, array: NDArray[Any], name: str) -> None:
        self.array = array
        examples = {type(value): value for value in array}
        for kind in examples:
            if kind.__hash__ is None or issubclass(kind, complex):
                row = next(row for row, value in enumerate(array) if type(value) is kind)
                raise (ComplexData if issubclass(kind, complex) else NestedCell)(
                    f"{name} holds a {kind.__name__} in row {row}: a cell must be one real "
                    "number, date or label. Convert it, or leave it out with ignore=."
                )
        numeric = {kind for kind in examples if issubclass(kind, _NUMBER_TYPES)} - {bool}
        self.qualitative = any(not is_missing(examples[kind]) for kind in examples.keys() - numeric)
        self.note = None
        if self.qualitative and any(type(v) in numeric and not is_missing(v) for v in array):
            row, word = next(
                (row, value)
                for row, value in enumerate(array)
                if type(value) not in numeric and not is_missing(value)
            )
            self.note = f"{name} is qualitative: beside numbers it holds {word!r} in row {row}."

    def __len__(self) -> int:
        return len(self.array)

    def numbers(self) -> Numbers:
        return np.fromiter(map(_as_number, self.array), np.float64, len(self.array))

    def codes(self) -> Codes:
        return encode_objects(self.array)


def _as_number(value: Any) -> float:
    if isinstance(value, float):
        return value
    if is_missing(value):
        return np.nan
    if isinstance(value, np.datetime64):
        value = value - np.datetime64(0, "s")
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    if isinstance(value, datetime.datetime):
        return value.timestamp() if value.tzinfo else (value - _EPOCH).total_seconds()
    if isinstance(value, datetime.date):
        value = value - _EPOCH.date()
    return value.total_seconds() if isinstance(value, datetime.timedelta) else float(value)


class CodedColumn:
    """A column that comes with its codes, -1 being missing."""

    qualitative = True

    def __init__(self, codes: NDArray[Any], levels: Iterable[Any]) -> None:
        self.coded = without_missing_levels(codes, list(levels))

    def __len__(self) -> int:
        return len(self.coded.codes)

    def numbers(self) -> Numbers:
        raise TypeError("A categorical column has no numbers.")

    def codes(self) -> Codes:
        return self.coded


def floats_of(column: Column) -> Array:
    """All of its ``numbers``, where the column is."""
    return as_floats(column.numbers()[:])


def is_from(library: str, value: object, *classes: str) -> bool:
    """``isinstance`` that imports nothing: a library that is not loaded has no instances."""
    module = sys.modules.get(library)
    return module is not None and isinstance(
        value, tuple([getattr(module, n, ()) for n in classes])
    )


def as_array(values: Any) -> Array:
    """A NumPy or CuPy array, on the same memory if there is any."""
    if device_of(values) is not None:
        return adopt(values)
    if isinstance(values, np.ma.MaskedArray) and values.dtype.kind == "O":
        return np.where(np.ma.getmaskarray(values), None, values.data)  # type: ignore[call-overload]
    if isinstance(values, np.ma.MaskedArray):
        return values
    if hasattr(values, "__dlpack__") and not hasattr(values, "__array__"):
        return np.from_dlpack(values)
    if isinstance(values, list | tuple):
        # Left to itself, NumPy turns numbers and NaN into text, and booleans into numbers.
        objects = np.array(values, dtype=object)
        kinds = set(map(type, objects.flat))
        plain = all(issubclass(kind, int | float | np.number) for kind in kinds)
        return np.array(values) if plain and bool not in kinds else objects
    return np.asarray(values)


def as_column(values: Any, name: str) -> Column:
    """``name`` is how errors call it, such as "Column 'age'" or "y"."""
    if is_from("polars", values, "Series"):
        values = _from_polars(values, name)
    if is_from("pandas", values, "Series", "Index"):
        if isinstance(values.dtype, np.dtype):
            values = values.to_numpy()
        else:
            return _from_pandas_extension(values.array, name)
    elif is_from("pandas.api.extensions", values, "ExtensionArray"):
        return _from_pandas_extension(values, name)
    if is_from("pyarrow", values, "Array", "ChunkedArray"):
        from fastmeta.data.arrow import ArrowColumn

        return ArrowColumn(values, name)
    array = as_array(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must hold one value a row, but has the shape {array.shape}.")
    if array.dtype.kind in "OT":
        return ObjectColumn(array.astype(object, copy=False), name)
    return ArrayColumn(array, name)


def _from_polars(series: Any, name: str) -> Any:
    import polars as pl

    if series.dtype.is_nested():
        raise nested_type(name, series.dtype)
    # Arrow would get the objects' addresses, and has no integers of 128 bits.
    if series.dtype == pl.Object or str(series.dtype) in ("Int128", "UInt128"):
        return np.fromiter(series.to_list(), object, len(series))
    return series.to_arrow()


def _from_pandas_extension(array: Any, name: str) -> Column:
    import pandas as pd
    import pyarrow as pa

    if isinstance(array, pd.Categorical):
        return CodedColumn(array.codes, array.categories)
    if isinstance(array.dtype, pd.IntervalDtype):
        return CodedColumn(*array.factorize())
    if isinstance(array.dtype, pd.PeriodDtype):
        return as_column(array.to_timestamp().to_numpy(), name)
    if isinstance(array.dtype, pd.SparseDtype):
        return as_column(array.to_numpy(), name)
    if not hasattr(array, "__arrow_array__") and not isinstance(array.dtype, pd.DatetimeTZDtype):
        return as_column(np.asarray(array), name)
    return as_column(pa.array(array, from_pandas=True), name)
