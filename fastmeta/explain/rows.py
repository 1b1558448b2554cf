"""Any table as tiles of the columns that a model splits on, read as that model reads them."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.tiles import TileKernels
from fastmeta.data.column import CodedColumn, Column, ObjectColumn
from fastmeta.data.frames import Frame, MatrixFrame
from fastmeta.data.rebuild import is_temporal
from fastmeta.data.values import as_floats
from fastmeta.explain.forest import Inputs

_IN_NO_SET = 2.0**40


class ModelRows:
    """Rows in memory. ``role`` is what errors call their table, and ``first`` their place in it."""

    def __init__(
        self, frame: Frame, inputs: Inputs, used: NDArray[np.intp], role: str, first: int = 0
    ) -> None:
        self.frame, self.inputs, self.used, self.role, self.first = frame, inputs, used, role, first
        check_columns(inputs, frame.names, frame.n_columns, role)
        self.lookups = self._find_lookups()
        """For the tile's columns that are not read as numbers: a table, and each row's entry."""
        self.numeric = np.delete(used, list(self.lookups)) if self.lookups else used
        """The features that are."""
        self.values = frame.values(self.numeric)

    def tile(self, backend: Backend, start: int, stop: int) -> Array:
        xp, inputs = backend.xp, self.inputs
        if len(self.numeric):
            order = xp.arange(stop - start, dtype=np.int32)
            numbers = backend.kernels(TileKernels).load(self._strip(start, stop), order)
            self._check_values(backend, numbers, self.first + start)
            if not (self.lookups or inputs.missing_ranges or inputs.categorical):
                return numbers
        tile = xp.empty((len(self.used), stop - start))
        if len(self.numeric):
            tile[xp.asarray(np.searchsorted(self.used, self.numeric))] = numbers
        for place, (table, entries) in self.lookups.items():
            tile[place] = xp.asarray(table)[xp.asarray(entries[start:stop])]
        if inputs.missing_ranges:
            ranges = [inputs.missing_ranges.get(at, (1.0, 0.0)) for at in self.used.tolist()]
            bounds = xp.asarray(np.array(ranges))
            tile = xp.where((bounds[:, :1] <= tile) & (tile <= bounds[:, 1:]), np.nan, tile)
        if inputs.categorical and inputs.coding != "by value":
            places = xp.asarray(np.flatnonzero(np.isin(self.used, list(inputs.categorical))))
            tile[places] = _as_codes(xp, tile[places], inputs.coding)
        return tile

    def _strip(self, start: int, stop: int) -> Any:
        if not (isinstance(self.frame, MatrixFrame) and self.frame.sparse):
            strip: Any = self.values.rows(start, stop).strip(slice(None))
            return strip.astype(np.float32) if self._is_rounded() else strip
        block = self.frame.matrix[start:stop][:, self.numeric].tocoo()
        block.sum_duplicates()
        stored = as_floats(block.data)
        strip = np.full(block.shape, self.inputs.absent, stored.dtype, order="F")
        strip[block.row, block.col] = stored
        return strip

    def _is_rounded(self) -> bool:
        """LightGBM reads an array of integers as float32, but a data frame of them exactly."""
        frame = self.frame
        if self.inputs.coding != "lightgbm" or not isinstance(frame, MatrixFrame):
            return False
        return frame.names is None and frame.matrix.dtype.kind in "iu"

    def _title(self, feature: int) -> str:
        names = self.frame.names
        return f"Column {feature if names is None else names[feature]!r} of {self.role}"

    def _check_values(self, backend: Backend, numbers: Array, start: int) -> None:
        """Refuse what the model's own ``predict`` refuses."""
        largest, allows_nan = self.inputs.largest, self.inputs.allows_nan
        if allows_nan and largest == np.inf:
            return
        size = backend.xp.abs(numbers)
        wrong = size > largest if allows_nan else ~(size <= largest)
        if backend.xp.count_nonzero(wrong):
            row, place = np.argwhere(backend.to_host(wrong).T)[0].tolist()
            feature = int(self.numeric[place])
            raise ValueError(
                f"{self._title(feature)} holds {float(numbers[place, row])} in row {start + row}, "
                "which this model cannot predict from. Replace it, or drop the row."
            )

    def _find_lookups(self) -> dict[int, tuple[NDArray[np.float64], Array]]:
        frame, inputs = self.frame, self.inputs
        by_value = inputs.coding == "by value"
        levels = self._levels()
        is_matrix = isinstance(frame, MatrixFrame) and frame.matrix.dtype.kind in "biuf"
        if is_matrix and not (levels and (by_value or frame.names is not None)):
            return {}
        lookups = {}
        for place, feature in enumerate(self.used.tolist()):
            column = frame.column(feature)
            if feature in levels and (by_value or column.qualitative):
                lookups[place] = self._look_up(feature, column, levels[feature])
            elif feature in levels and frame.names is not None:
                raise ValueError(
                    f"{self._title(feature)} holds numbers, but was categorical when the model was "
                    "fitted. Make it categorical, or pass an array of the model's codes."
                )
            elif column.qualitative:
                lookups[place] = self._as_numbers(feature, column)
            elif is_temporal(column):
                raise TypeError(
                    f"{self._title(feature)} holds dates or durations. Convert it to the numbers "
                    "that the model was fitted on."
                )
        return lookups

    def _levels(self) -> dict[int, Sequence[Any]]:
        frame, recorded = self.frame, self.inputs.frame_levels
        if recorded is None or (isinstance(frame, MatrixFrame) and frame.names is None):
            return dict(self.inputs.levels)
        features = [at for at in range(frame.n_columns) if _holds_labels(frame.column(at))]
        if len(features) != len(recorded) and (features or frame.names is not None):
            raise ValueError(
                f"{self.role} has {len(features)} categorical columns, but the model was fitted "
                f"on {len(recorded)}. Give the columns the types that they had then."
            )
        return dict(zip(features, recorded, strict=False))

    def _look_up(self, feature: int, column: Column, levels: Sequence[Any]) -> tuple[Any, Array]:
        code_of = {level: code for code, level in enumerate(levels)}
        if None in code_of and isinstance(column, ObjectColumn):
            # To scikit-learn, None is a level and NaN is not.
            entries = np.array([code_of.get(value, -1) for value in column.array])
            return np.append(np.arange(len(levels)), np.nan), entries
        coded = column.codes()
        table = np.array([code_of.get(level, np.nan) for level in [*coded.levels, None]], float)
        if self.inputs.coding == "xgboost" and (unseen := np.isnan(table[:-1])).any():
            rows = np.flatnonzero(np.append(unseen, False)[coded.codes])
            if len(rows):
                raise ValueError(
                    f"{self._title(feature)} holds {coded.levels[coded.codes[rows[0]]]!r} in row "
                    f"{self.first + rows[0]}, a level that XGBoost was not fitted on. "
                    "Make it a missing value."
                )
        return table, coded.codes

    def _as_numbers(self, feature: int, column: Column) -> tuple[Any, Array]:
        coded = column.codes()
        if self.inputs.coding != "by value" and _is_categorical(column):
            if self.inputs.coding == "lightgbm" or feature in self.inputs.categorical:
                return np.append(np.arange(len(coded.levels)), np.nan), coded.codes
        elif all(isinstance(level, Real | np.bool_) for level in coded.levels):
            table = np.array([*coded.levels, np.nan], float)
            if self.inputs.allows_nan or not (coded.codes == len(coded.levels)).any():
                return table, coded.codes
        raise ValueError(
            f"{self._title(feature)} holds labels or gaps where the model was fitted on numbers. "
            "Encode it as it was encoded then."
        )


def check_columns(inputs: Inputs, names: Sequence[Any] | None, n_columns: int, role: str) -> None:
    if names is not None and inputs.names is not None:
        given = [inputs.stored_name(str(name)) for name in names]
        if given != list(inputs.names):
            raise ValueError(
                f"The columns of {role} are not the model's: {_difference(given, inputs.names)}. "
                "Pass those that it was fitted on, in their order."
            )
    if n_columns != inputs.n_features:
        raise ValueError(
            f"{role} has {n_columns:,} columns, but the model was fitted on {inputs.n_features:,}."
        )


def _as_codes(xp: Any, values: Array, library: str) -> Array:
    """Both libraries drop the fraction, and put what is then negative in no set."""
    if library == "xgboost":
        values = xp.clip(values, -_IN_NO_SET, _IN_NO_SET).astype(np.float32)
        return xp.where(values < 0, _IN_NO_SET, values)
    return xp.where(values <= -1, _IN_NO_SET, xp.abs(values))


def _is_categorical(column: Column) -> bool:
    return isinstance(column, CodedColumn) or hasattr(getattr(column, "type", None), "index_type")


def _holds_labels(column: Column) -> bool:
    if not column.qualitative or _is_categorical(column):
        return column.qualitative
    return not all(isinstance(level, bool | np.bool_) for level in column.codes().levels)


def _difference(given: Sequence[str], expected: Sequence[str]) -> str:
    faults = []
    for names, others, fault in (
        (expected, set(given), "missing"),
        (given, set(expected), "unknown"),
    ):
        if odd := [name for name in names if name not in others]:
            more = f" and {len(odd) - 5:,} more" if len(odd) > 5 else ""
            faults.append(f"{fault} {', '.join(map(repr, odd[:5]))}{more}")
    return "; ".join(faults) or "their order or number differs"
