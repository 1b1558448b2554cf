"""The columns that a model does not read as numbers: for each a table, and each row's entry."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array
from fastmeta.data.codes import Codes
from fastmeta.data.column import CodedColumn, Column, ObjectColumn, is_from
from fastmeta.data.frames import Frame, MatrixFrame
from fastmeta.data.rebuild import is_temporal
from fastmeta.errors import warn
from fastmeta.explain import levels as matching
from fastmeta.explain.forest import Inputs

Lookup = tuple[NDArray[np.float64], Array]


class Origin(NamedTuple):
    """Where some rows came from."""

    role: str
    """What messages call their table."""
    first: int = 0
    """Their place in it."""
    table: Any = None
    """The rows as the model's ``predict`` would get them; None for a file."""
    positions: NDArray[np.intp] | None = None
    """The model's columns in that, unless they are all."""
    is_parsed: bool = False
    """Whether they were text in a file."""

    def title(self, frame: Frame, feature: int) -> str:
        return f"Column {feature if frame.names is None else frame.names[feature]!r} of {self.role}"

    def columns(self, features: list[int]) -> Any:
        """Of a pandas or Polars frame."""
        places = features if self.positions is None else self.positions[features].tolist()
        return getattr(self.table, "iloc", self.table)[:, places]


class Lookups:
    def __init__(self, frame: Frame, inputs: Inputs, origin: Origin) -> None:
        self.frame, self.inputs, self.origin = frame, inputs, origin
        self.by_value = inputs.coding == "by value"
        self.is_pandas = is_from("pandas", origin.table, "DataFrame")
        self.is_polars = is_from("polars", origin.table, "DataFrame")
        self.levels = self._levels()

    def of(self, used: list[int]) -> dict[int, Lookup]:
        """By place among the ``used`` features."""
        frame = self.frame
        is_matrix = isinstance(frame, MatrixFrame) and frame.matrix.dtype.kind in "biuf"
        if is_matrix and not (self.levels and (self.by_value or frame.names is not None)):
            return {}
        found = {place: self._lookup(feature) for place, feature in enumerate(used)}
        return {place: lookup for place, lookup in found.items() if lookup}

    def _lookup(self, feature: int) -> Lookup | None:
        column, title = self.frame.column(feature), self.origin.title(self.frame, feature)
        if feature in self.levels:
            if self.by_value and (self.is_pandas or self.is_polars):
                return self._encoded[feature], np.arange(self.frame.n_rows)
            if self.by_value or column.qualitative or self.origin.is_parsed:
                return self._look_up(feature, column, title)
            if self.frame.names is not None:
                raise ValueError(
                    f"{title} holds numbers, but was categorical when the model was fitted. "
                    "Make it categorical, or pass an array of the model's codes."
                )
        if column.qualitative:
            return self._as_numbers(feature, column, title)
        if is_temporal(column) and self.by_value and self.is_polars:
            return self._converted[feature], np.arange(self.frame.n_rows)
        if is_temporal(column):
            raise TypeError(
                f"{title} holds dates or durations. Convert it to the numbers that the model was "
                "fitted on."
            )
        return None

    @cached_property
    def _encoded(self) -> dict[int, NDArray[np.float64]]:
        codes = matching.find_as_scikit_learn(self.origin.columns([*self.levels]), self.levels)
        return dict(zip(self.levels, codes.T, strict=True))

    @cached_property
    def _converted(self) -> dict[int, NDArray[np.float64]]:
        """scikit-learn takes a Polars frame's dates as numbers, in a unit that Polars chooses."""
        features = [at for at in range(self.frame.n_columns) if at not in self.levels]
        numbers = np.asarray(self.origin.columns(features), np.float64)
        return dict(zip(features, numbers.T, strict=True))

    def _levels(self) -> dict[int, Sequence[Any]]:
        frame, recorded = self.frame, self.inputs.frame_levels
        if recorded is None or (isinstance(frame, MatrixFrame) and frame.names is None):
            return dict(self.inputs.levels)
        if not recorded and frame.names is None:  # Any text in such an array is read as numbers.
            return {}
        features = [at for at in range(frame.n_columns) if _holds_labels(frame.column(at))]
        if len(features) != len(recorded) and (features or frame.names is not None):
            raise ValueError(
                f"{self.origin.role} has {len(features)} categorical columns, but the model was "
                f"fitted on {len(recorded)}. Give the columns the types that they had then."
            )
        return dict(zip(features, recorded, strict=False))

    def _look_up(self, feature: int, column: Column, title: str) -> Lookup:
        levels = list(self.levels[feature])
        if None in levels and isinstance(column, ObjectColumn):
            # To scikit-learn, None is a level and NaN is not.
            code_of = {level: code for code, level in enumerate(levels)}
            entries = np.array([code_of.get(value, -1) for value in column.array])
            return np.append(np.arange(len(levels)), np.nan), entries
        coded = column.codes()
        if self.inputs.coding == "xgboost" and self._is_cut_alike(coded.levels, levels, title):
            table = np.append(np.arange(len(levels)), np.nan)
        else:
            table = matching.find_exactly([*coded.levels, None], levels)
            if self.origin.is_parsed:
                self._find_in_file(table, coded, levels, title)
            self._report_unseen(table, coded, levels, title)
        if self.inputs.coding == "xgboost" and feature in self.inputs.missing_ranges:
            # XGBoost compares its marker with the frame's own codes, and recodes the rest.
            has_codes = _is_categorical(column) and self.origin.table is not None
            own = np.arange(len(table)) if has_codes else table
            low, high = self.inputs.missing_ranges[feature]
            table[(low <= own) & (own <= high)] = np.nan
        return table, coded.codes

    def _is_cut_alike(self, given: Sequence[Any], levels: list[Any], title: str) -> bool:
        """Whether an older XGBoost made the model's levels of exactly these."""
        if not all(isinstance(level, str) for level in (*given, *levels)):
            return False
        if "".join([*given, *levels]).isascii():
            return False
        if matching.as_old_xgboost_cuts(given) == levels:
            return True
        if self.inputs.cuts_levels and self.is_pandas:
            warn(
                f"{title} has levels beyond ASCII, which this XGBoost misreads in a pandas frame, "
                "so its predict may not match the values. Upgrade XGBoost, and fit again."
            )
        if any("\udc80" <= letter <= "\udcff" for letter in "".join(levels)):
            raise ValueError(
                f"{title} had levels beyond ASCII, which XGBoost damaged when it stored them. Give "
                "it the categories of fit, in their order; or upgrade XGBoost, and fit again."
            )
        return False

    def _find_in_file(self, table: Any, coded: Codes, levels: list[Any], title: str) -> None:
        from fastmeta.data.files.cells import MISSING

        by_meaning, merged = matching.find_by_meaning([*coded.levels, None], levels)
        np.copyto(table, by_meaning, where=np.isnan(table))
        markers = [level for level in levels if isinstance(level, str) and level.strip() in MISSING]
        lost = markers if markers and coded.counts()[-1] else []
        unmet = set(levels) - set(coded.levels)
        for level in [*lost, *(level for level in merged if unmet)][:1]:
            fate = "a missing value" if lost else "another level"
            warn(
                f"{title}: the file's reader may have taken the model's level {level!r} for "
                f"{fate}. Read the file as it was read for the model, and pass that table."
            )

    def _report_unseen(self, table: Any, coded: Codes, levels: list[Any], title: str) -> None:
        """A new level is missing to a model, but one that only looks new must not pass for it."""
        unseen = np.flatnonzero(np.isnan(table[:-1]))
        if not len(unseen) or not len(unseen := unseen[coded.counts()[unseen] > 0]):
            return
        if self.inputs.coding == "xgboost":
            row = np.flatnonzero(np.isin(coded.codes, unseen))[0]
            raise ValueError(
                f"{title} holds {coded.levels[coded.codes[row]]!r} in row "
                f"{self.origin.first + row}, a level that XGBoost was not fitted on. "
                "Make it a missing value."
            )
        values, kinds = [coded.levels[k] for k in unseen.tolist()], {*map(matching.kind_of, levels)}
        for value, near in zip(values, matching.find_by_meaning(values, levels)[0], strict=True):
            if self.origin.is_parsed or near == near or matching.kind_of(value) not in kinds:
                like = levels[int(near) if near == near else 0]
                warn(
                    f"{title} holds {value!r}, which counts as missing: it is none of the model's "
                    f"levels, such as {like!r}. If it is one, spell and type it as in fit."
                )
                return

    def _as_numbers(self, feature: int, column: Column, title: str) -> Lookup:
        coded = column.codes()
        if not self.by_value and _is_categorical(column):
            if self.inputs.coding == "lightgbm" or feature in self.inputs.categorical:
                return np.append(np.arange(len(coded.levels)), np.nan), coded.codes
        else:
            # The libraries convert as NumPy does, to which the label "1" is a number too.
            occurs = coded.counts() > 0
            with suppress(TypeError, ValueError):
                levels = zip([*coded.levels, np.nan], occurs, strict=True)
                table = np.array([float(level) if met else 0.0 for level, met in levels])
                if self.inputs.allows_nan or not np.isnan(table).any():
                    return table, coded.codes
        raise ValueError(
            f"{title} holds labels or gaps where the model was fitted on numbers. "
            "Encode it as it was encoded then."
        )


def _is_categorical(column: Column) -> bool:
    return isinstance(column, CodedColumn) or hasattr(getattr(column, "type", None), "index_type")


def _holds_labels(column: Column) -> bool:
    if not column.qualitative or _is_categorical(column):
        return column.qualitative
    return not all(isinstance(level, bool | np.bool_) for level in column.codes().levels)
