"""The calendar fields of dates."""

import datetime
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastmeta.data.codes import is_missing
from fastmeta.data.column import Column, as_column, is_from
from fastmeta.data.pieces import in_pieces
from fastmeta.data.rebuild import assemble, is_temporal
from fastmeta.errors import warn
from fastmeta.estimator import Estimator, Input
from fastmeta.options import check_choice
from fastmeta.preprocessing.columns import expanded_names

FIELDS = {
    "year": pc.year,
    "quarter": pc.quarter,
    "month": pc.month,
    "week": pc.iso_week,
    "day_of_year": pc.day_of_year,
    "day_of_month": pc.day,
    "day_of_week": lambda stamps: pc.day_of_week(stamps, count_from_zero=False),
    "hour": pc.hour,
    "minute": pc.minute,
    "second": pc.second,
}


class DateFeatures(Estimator):
    """Puts calendar fields in the place of each column of dates, in its own time zone.

    A missing date gives NaN. Other columns pass through, and a lone column needs no table around
    it. It runs on the host.

    Parameters
    ----------
    features : names, optional
        By default all: "year", "quarter", "month", "week" (ISO), "day_of_year", "day_of_month",
        "day_of_week" (Monday is 1), "hour", "minute" and "second".

    Attributes
    ----------
    dates_ : mask of the features that hold dates

    Examples
    --------
    >>> import datetime, fastmeta as fm
    >>> encoder = fm.preprocessing.DateFeatures(["year", "week", "day_of_week"])
    >>> encoder.fit_transform({"sold": [datetime.date(2021, 1, 3), None]})
    array([[2021.,   53.,    7.],
           [  nan,   nan,   nan]])
    """

    _allows_nan = True

    def __init__(self, features: Sequence[str] | None = None) -> None:
        self.features = features

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the columns of dates. A column that ``y`` names is left out."""
        wanted = [self.features] if isinstance(self.features, str) else self.features
        fields = [
            check_choice("date feature", name, FIELDS)
            for name in (FIELDS if wanted is None else wanted)
        ]
        if not fields:
            raise ValueError("features is empty. Name some, or pass None for all.")
        survey = self._survey(_as_table(X), y)
        if (frame := survey.example) is None:
            raise TypeError(
                "A Dataset keeps dates as seconds. Pass the table it was prepared from."
            )
        dates = np.array([_holds_dates(frame.column(k)) for k in survey.features.tolist()])
        if not dates.any():
            message = "DateFeatures found no column of dates. Convert text to dates first."
            warn(message)
        self.dates_, self._fields = dates, list(dict.fromkeys(fields))
        self._remember(survey)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """``feature_field`` for each field of a date."""
        names = self._input_names(input_features)
        return expanded_names(names, [self._fields if dated else None for dated in self.dates_])

    def _passed_through(self) -> dict[int, int]:
        ends = np.where(self.dates_, len(self._fields), 1).cumsum()
        return {int(ends[k]) - 1: k for k in np.flatnonzero(~self.dates_).tolist()}

    def _apply(self, method: str, X: Any, *, warn: bool = True) -> Any:
        return super()._apply(method, _as_table(X), warn=warn)

    def _transform_chunk(self, given: Input) -> Any:
        parts: list[Any] = []
        for position, name, dated in zip(
            given.positions.tolist(), self._input_names(), self.dates_, strict=True
        ):
            if not dated:
                parts.append(position)
                continue
            stamps = _wall_clock(given.frame.column(position), name)
            fields = (FIELDS[field](stamps).cast(pa.float64()) for field in self._fields)
            parts += [values.to_numpy(zero_copy_only=False) for values in fields]
        layout = list(zip(self.get_feature_names_out(), parts, strict=True))
        return assemble(given.table, given.frame, layout)


def _as_table(X: Any) -> Any:
    """A lone column of dates as a table."""
    if in_pieces(X):
        return X.to_frame() if hasattr(X, "to_frame") else X
    is_list = isinstance(X, list | tuple) and len(X) and np.ndim(X[0]) == 0
    is_arrow = is_from("pyarrow", X, "Array", "ChunkedArray")
    if is_list or is_arrow or len(getattr(X, "shape", ())) == 1:
        if hasattr(X, "to_frame"):
            return X.to_frame()
        if not getattr(getattr(X, "dtype", None), "names", None) and _holds_dates(
            as_column(X, "X")
        ):
            return {0: X}
    return X


def _holds_dates(column: Column) -> bool:
    """Times of day and durations do not count."""
    if not is_temporal(column):
        return False
    if (kind := getattr(column, "type", None)) is not None:
        return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))
    array = column.array  # type: ignore[attr-defined]
    if array.dtype.kind != "O":
        return bool(array.dtype.kind == "M")
    return all(is_missing(v) or isinstance(v, datetime.date | np.datetime64) for v in array)


def _wall_clock(column: Any, name: str) -> Any:
    """Arrow timestamps without a zone, which read as the clocks there did."""
    if not _holds_dates(column):
        if column.codes().counts()[:-1].any():
            raise ValueError(f"Column {name!r} held dates in fit, but does not now. Convert it.")
        return pa.nulls(len(column), pa.timestamp("s"))
    if hasattr(column, "chunks"):
        stamps = pa.chunked_array(column.chunks, column.type)
        if pa.types.is_date(column.type):
            return stamps.cast(pa.timestamp("ms"))
        return pc.local_timestamp(stamps)
    array = column.array
    if array.dtype.kind == "O":
        array = np.array([_without_zone(value) for value in array], "M8[s]")
    return pa.array(np.ma.filled(array.astype("M8[s]"), np.datetime64("NaT", "s")))


def _without_zone(value: Any) -> Any:
    if is_missing(value):
        return None
    return value.replace(tzinfo=None) if isinstance(value, datetime.datetime) else value
