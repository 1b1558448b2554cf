"""Which column is the target, which are ignored, and which are qualitative."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias, cast

import numpy as np

from fastmeta.data.frames import Frame
from fastmeta.data.interchange import is_saved_index
from fastmeta.data.values import Indices
from fastmeta.errors import name_hint

ColumnKeys: TypeAlias = str | int | Iterable[Any] | None
"""Columns by name or position, or a boolean mask over all of them."""


class NameOrPosition(str):
    """A column as typed on a command line: a name if there is one, and otherwise a position."""


def is_column_key(value: object) -> bool:
    return isinstance(value, str | Integral) and not isinstance(value, bool)


class MissingColumn(ValueError):
    """Carries its parts, for a caller that knows more of where the ``key`` came from."""

    key: Any = None
    problem: str = ""
    """The message, without the argument that held the key."""


class _Union(tuple[ColumnKeys, ...]):
    """Several ways to give columns, of which one may be a mask."""


@dataclass(frozen=True, repr=False)
class IfPresent:
    names: tuple[Any, ...]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.names)

    def __repr__(self) -> str:
        return f"if_present({list(self.names)!r})"


def if_present(names: str | Iterable[Any]) -> IfPresent:
    """Columns for ``categorical=`` or ``ignore=`` that an earlier step may have dropped.

    Those that the table lacks are passed over. The table must still have column names.

    Examples
    --------
    >>> import fastmeta as fm
    >>> encoder = fm.preprocessing.OneHotEncoder(categorical=fm.if_present(["zip", "floor"]))
    >>> encoder.fit_transform({"floor": [2, 7]})
    array([[1., 0.],
           [0., 1.]])
    """
    return IfPresent((names,) if isinstance(names, str | Integral) else tuple(names))


def with_column(keys: ColumnKeys, other: object) -> ColumnKeys:
    """These columns and ``other`` too, if that is a column's name or position."""
    if not is_column_key(other):
        return keys
    return _Union((keys, cast(ColumnKeys, other)))


def own_columns(frame: Frame) -> Indices:
    """The positions of all but an index that pandas saved."""
    if frame.names is None:
        return np.arange(frame.n_columns)
    return np.flatnonzero([not is_saved_index(name) for name in frame.names])


def find_columns(frame: Frame, keys: ColumnKeys, argument: str) -> list[int]:
    """Positions of the columns. A number is a position, unless a column has it as its name."""
    if keys is None:
        return []
    if isinstance(keys, _Union):
        return [position for own in keys for position in find_columns(frame, own, argument)]
    if isinstance(keys, IfPresent) and frame.names is not None:
        keys = [name for name in keys if name in frame.names]
    wanted = list(keys) if isinstance(keys, Iterable) and not isinstance(keys, str) else [keys]
    if wanted and all(isinstance(key, bool | np.bool_) for key in wanted):
        if len(wanted) == len(own := own_columns(frame)):
            return [index for index, chosen in zip(own.tolist(), wanted, strict=True) if chosen]
        if len(wanted) != frame.n_columns:
            raise ValueError(
                f"{argument} is a mask of {len(wanted)}, but X has {frame.n_columns} columns."
            )
        return [index for index, chosen in enumerate(wanted) if chosen]
    places: dict[Any, list[int]] = {}
    for index, name in enumerate(frame.names or ()):
        places.setdefault(name, []).append(index)
    return [_find_column(frame, places, key, argument) for key in wanted]


def _find_column(frame: Frame, places: dict[Any, list[int]], key: Any, argument: str) -> int:
    if key in places:
        if len(places[key]) > 1:
            raise ValueError(
                f"{argument}: the columns at {places[key]} are all named {key!r}. Give a position."
            )
        return places[key][0]
    if isinstance(key, NameOrPosition) and key.removeprefix("-").isdecimal():
        key = int(key)
    if isinstance(key, Integral):
        if not -frame.n_columns <= int(key) < frame.n_columns:
            raise ValueError(f"{argument}: there is no column {key}; X has {frame.n_columns}.")
        if int(key) < 0 and -int(key) <= len(own := own_columns(frame)):
            return int(own[int(key)])  # A saved index comes last, unseen by who wrote the frame.
        return int(key) % frame.n_columns
    if frame.names is None:
        problem = f"X has no column names, so give a position, not {key!r}."
        error = MissingColumn(f"{argument}: {problem}")
    else:
        error = MissingColumn(problem := name_hint("column", key, map(str, frame.names)))
    error.key, error.problem = key, problem
    raise error


@dataclass(frozen=True)
class Roles:
    attributes: Indices
    """The positions in the input of all attributes."""
    is_qualitative: np.ndarray[Any, np.dtype[np.bool_]]
    """For each attribute."""
    target: int | None
    target_is_categorical: bool

    @property
    def quantitative(self) -> Indices:
        return self.attributes[~self.is_qualitative]

    @property
    def qualitative(self) -> Indices:
        return self.attributes[self.is_qualitative]


def assign_roles(frame: Frame, y: Any, categorical: ColumnKeys, ignore: ColumnKeys) -> Roles:
    if not frame.n_columns:
        raise ValueError("X is empty: it has no columns.")
    target = find_columns(frame, y, "y")[0] if is_column_key(y) else None
    used = np.zeros(frame.n_columns, bool)
    used[own_columns(frame)] = True
    used[find_columns(frame, ignore, "ignore") + ([] if target is None else [target])] = False
    if not used.any():
        raise ValueError("X has no columns left besides the target and the ignored ones.")
    forced = np.zeros(frame.n_columns, bool)
    forced[find_columns(frame, categorical, "categorical")] = True
    attributes = np.flatnonzero(used)
    is_qualitative = forced[attributes] | frame.qualitative(attributes)
    return Roles(attributes, is_qualitative, target, target is not None and bool(forced[target]))
