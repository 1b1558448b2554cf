"""Any table as tiles of the columns that a model splits on, read as that model reads them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.tiles import TileKernels
from fastmeta.data.frames import Frame, MatrixFrame
from fastmeta.data.values import as_floats
from fastmeta.errors import first_few
from fastmeta.explain.forest import Inputs
from fastmeta.explain.lookups import Lookups, Origin

_IN_NO_SET = 2.0**40


class ModelRows:
    """Rows in memory."""

    def __init__(
        self, frame: Frame, inputs: Inputs, used: NDArray[np.intp], origin: Origin
    ) -> None:
        self.frame, self.inputs, self.used, self.origin = frame, inputs, used, origin
        self.first = origin.first
        check_columns(inputs, frame.names, frame.n_columns, origin.role)
        finder = Lookups(frame, inputs, origin)
        self.lookups = finder.of(used.tolist())
        """For the tile's columns that are not read as numbers: a table, and each row's entry."""
        self.numeric = np.delete(used, list(self.lookups)) if self.lookups else used
        """The features that are."""
        self.values = frame.values(self.numeric)
        self.is_rounded = _is_rounded(inputs, origin.table)
        self.missing_ranges = inputs.missing_ranges
        if inputs.coding == "xgboost" and inputs.missing_ranges:  # Its lookups have applied them.
            recoded = {*used[list(self.lookups)].tolist()} & finder.levels.keys()
            self.missing_ranges = {
                k: v for k, v in inputs.missing_ranges.items() if k not in recoded
            }

    def tile(self, backend: Backend, start: int, stop: int) -> Array:
        xp, inputs = backend.xp, self.inputs
        if len(self.numeric):
            order = xp.arange(stop - start, dtype=np.int32)
            numbers = backend.kernels(TileKernels).load(self._strip(start, stop), order)
            self._check_values(backend, numbers, self.first + start)
            if self.is_rounded:
                with np.errstate(over="ignore"):
                    numbers = numbers.astype(np.float32).astype(np.float64)
            if not (self.lookups or inputs.missing_ranges or inputs.categorical):
                return numbers
        tile = xp.empty((len(self.used), stop - start))
        if len(self.numeric):
            tile[xp.asarray(np.searchsorted(self.used, self.numeric))] = numbers
        for place, (table, entries) in self.lookups.items():
            table = table.astype(np.float32) if self.is_rounded else table
            tile[place] = xp.asarray(table)[xp.asarray(entries[start:stop])]
        if self.missing_ranges:
            ranges = [self.missing_ranges.get(at, (1.0, 0.0)) for at in self.used.tolist()]
            bounds = xp.asarray(np.array(ranges))
            tile = xp.where((bounds[:, :1] <= tile) & (tile <= bounds[:, 1:]), np.nan, tile)
        if inputs.categorical and inputs.coding != "by value":
            places = xp.asarray(np.flatnonzero(np.isin(self.used, list(inputs.categorical))))
            tile[places] = _as_codes(xp, tile[places], inputs.coding)
        return tile

    def _strip(self, start: int, stop: int) -> Any:
        if not (isinstance(self.frame, MatrixFrame) and self.frame.sparse):
            return self.values.rows(start, stop).strip(slice(None))
        block = self.frame.matrix[start:stop][:, self.numeric].tocoo()
        block.sum_duplicates()
        stored = as_floats(block.data)
        strip = np.full(block.shape, self.inputs.absent, stored.dtype, order="F")
        strip[block.row, block.col] = stored
        return strip

    def _check_values(self, backend: Backend, numbers: Array, start: int) -> None:
        """Refuse what the model's own ``predict`` refuses."""
        largest, allows_nan = self.inputs.largest, self.inputs.allows_nan
        if allows_nan and largest == np.inf:
            return
        size = backend.xp.abs(numbers)
        wrong = size > largest if allows_nan else ~(size <= largest)
        if backend.xp.count_nonzero(wrong):
            row, place = np.argwhere(backend.to_host(wrong).T)[0].tolist()
            title = self.origin.title(self.frame, int(self.numeric[place]))
            raise ValueError(
                f"{title} holds {float(numbers[place, row])} in row {start + row}, "
                "which this model cannot predict from. Replace it, or drop the row."
            )


def check_columns(inputs: Inputs, names: Sequence[Any] | None, n_columns: int, role: str) -> None:
    if names is not None and inputs.names is not None:
        # XGBoost joins the levels of a pandas MultiIndex with spaces.
        joins = inputs.coding == "xgboost"
        texts = (" ".join(map(str, n)) if joins and isinstance(n, tuple) else str(n) for n in names)
        given = list(map(inputs.stored_name, texts))
        if given != list(inputs.names):
            raise ValueError(
                f"The columns of {role} are not the model's: {_difference(given, inputs.names)}. "
                "Pass those that it was fitted on, in their order."
            )
    if n_columns != inputs.n_features:
        raise ValueError(
            f"{role} has {n_columns:,} columns, but the model was fitted on {inputs.n_features:,}."
        )


def _is_rounded(inputs: Inputs, table: Any) -> bool:
    """LightGBM reads an array that is not of floats as float32, but a data frame exactly."""
    if inputs.coding != "lightgbm":
        return False
    if isinstance(table, list | tuple):
        table = np.array(table)
    if not isinstance(dtype := getattr(table, "dtype", None), np.dtype) or hasattr(table, "tocsr"):
        return False
    if dtype.kind in "OUS":
        return inputs.rounds_objects
    return dtype.kind != "V" and dtype not in (np.float32, np.float64)


def _as_codes(xp: Any, values: Array, library: str) -> Array:
    """Both libraries drop the fraction, and put what is then negative in no set."""
    if library == "xgboost":
        values = xp.clip(values, -_IN_NO_SET, _IN_NO_SET).astype(np.float32)
        return xp.where(values < 0, _IN_NO_SET, values)
    return xp.where(values <= -1, _IN_NO_SET, xp.abs(values))


def _difference(given: Sequence[str], expected: Sequence[str]) -> str:
    missing, unknown = {*expected} - {*given}, {*given} - {*expected}
    faults = [
        f"{fault} {first_few([name for name in names if name in odd])}"
        for fault, names, odd in (("missing", expected, missing), ("unknown", given, unknown))
        if odd
    ]
    return "; ".join(faults) or "their order or number differs"
