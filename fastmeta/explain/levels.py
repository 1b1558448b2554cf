"""Finds the values of a categorical column among the levels that a model was fitted on."""

import datetime
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from itertools import accumulate, pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.float64]
"""For each of a column's levels, the model's code; NaN if it has none."""


def find_exactly(given: Sequence[Any], levels: Sequence[Any]) -> Table:
    code_of = {_plain(level): code for code, level in enumerate(levels)}
    # Beside a gap, a model's library turned whole numbers into floats, and may have rounded them.
    if len(levels) and all(isinstance(level, float) for level in levels):
        given = [float(value) if isinstance(value, Integral) else value for value in given]
    return np.array([code_of.get(_plain(value), np.nan) for value in given], float)


def find_by_meaning(given: Sequence[Any], levels: Sequence[Any]) -> tuple[Table, list[Any]]:
    """For a file, whose reader trims and parses cells. Also the levels that it would merge."""
    code_of: dict[Any, int] = {}
    merged = [
        level
        for code, level in enumerate(levels)
        if code_of.setdefault(_meaning(level), code) != code
    ]
    return np.array([code_of.get(_meaning(value), np.nan) for value in given], float), merged


def find_as_scikit_learn(columns: Any, levels: Mapping[int, Sequence[Any]]) -> Table:
    """The codes (rows, features) of a frame's categorical columns, from the model's own encoder.

    What it makes of gaps, zones and long integers depends on the frame's library.
    """
    from sklearn.preprocessing import OrdinalEncoder

    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    encoder.set_output(transform="default").fit(np.zeros((1, len(levels))))
    encoder.categories_ = [_as_fitted(own) for own in levels.values()]
    if all(isinstance(name, str) for name in columns.columns):
        encoder.feature_names_in_ = np.array(columns.columns, object)
    return np.asarray(encoder.transform(columns), float)


def as_old_xgboost_cuts(levels: Sequence[str]) -> list[str]:
    """It cuts the bytes of a pandas column's levels where their characters end."""
    text, ends = "".join(levels).encode(), accumulate(map(len, levels), initial=0)
    return [text[start:stop].decode(errors="surrogateescape") for start, stop in pairwise(ends)]


def kind_of(level: Any) -> type:
    """Levels of two kinds are never equal."""
    kinds = (kind for kind in (str, Real, datetime.date) if isinstance(_plain(level), kind))
    return next(kinds, object)


def _as_fitted(levels: Sequence[Any]) -> NDArray[Any]:
    if all(isinstance(level, np.generic) for level in levels):
        return np.array(levels or [np.nan])
    return np.fromiter(levels, object)


def _plain(level: Any) -> Any:
    """The same for a value whichever library held it. A moment is in UTC, without its zone."""
    if type(level).__name__ == "NaTType":
        return None
    if isinstance(level, np.datetime64 | np.timedelta64):
        level = level.astype(f"{level.dtype.kind}8[us]")
    if isinstance(level, np.generic):
        level = level.item()
    if isinstance(level, datetime.datetime):
        return level.astimezone(datetime.UTC).replace(tzinfo=None) if level.tzinfo else level
    if isinstance(level, datetime.date):
        return datetime.datetime.combine(level, datetime.time())
    return level


def _meaning(level: Any) -> Any:
    if isinstance(level := _plain(level), float):
        return Decimal(repr(level))
    if not isinstance(level, str):
        return level
    if (text := level.strip()).lower() in ("true", "false"):
        return text.lower() == "true"
    with suppress(InvalidOperation):
        return number if (number := Decimal(text)).is_finite() else text
    with suppress(ValueError):
        return _plain(datetime.datetime.fromisoformat(text))
    return text
