"""Any input as blocks of rows. Large files and Dask collections are read a piece at a time."""

import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.devices import device_of
from fastmeta.data.column import is_from
from fastmeta.data.frames import ColumnFrame, Frame, MatrixFrame, as_frame
from fastmeta.data.interchange import collected
from fastmeta.data.lazy import is_dask, is_stream, with_whole_rows
from fastmeta.data.roles import own_columns
from fastmeta.explain.forest import Inputs
from fastmeta.explain.lookups import Origin
from fastmeta.explain.rows import ModelRows


class SomeColumns(NamedTuple):
    """A table without its target, say."""

    table: Any
    positions: NDArray[np.intp]


class RowBatch(NamedTuple):
    rows: ModelRows
    start: int
    stop: int

    @property
    def first(self) -> int:
        """Its place in the whole table."""
        return self.rows.first + self.start

    def tile(self, backend: Backend) -> Array:
        return self.rows.tile(backend, self.start, self.stop)


class ModelColumns(NamedTuple):
    frame: Frame
    table: Any
    positions: NDArray[np.intp] | None
    """Those of the frame's columns in the table, unless they are all."""


class Table:
    """``role`` is what errors call it. ``prepare`` turns each piece into what the model reads."""

    def __init__(
        self,
        X: Any,
        inputs: Inputs,
        used: NDArray[np.intp],
        role: str = "X",
        prepare: Callable[[Any], Any] | None = None,
    ) -> None:
        self._positions = X.positions if isinstance(X, SomeColumns) else None
        X = X.table if isinstance(X, SomeColumns) else X
        self._inputs, self._used, self._role, self._prepare = inputs, used, role, prepare
        self._is_file = isinstance(X, str | os.PathLike) or is_stream(X)
        if isinstance(X, str | os.PathLike):
            from fastmeta.data.tables import open_table

            X = open_table(X)
        self._X = X
        self._whole: ModelRows | None = None
        self.device: int | None = None
        if is_stream(X):
            self.n_rows: int = X.num_rows
        elif is_dask(X):
            self._X = _with_known_rows(X)
            self.n_rows = len(self._X)
        else:
            self._whole = self._rows(X, 0)
            self.n_rows, self.device = self._whole.frame.n_rows, self._whole.frame.device
        if not self.n_rows:
            raise ValueError(f"{role} is empty: it has no rows.")

    def blocks(self, size: int) -> Iterator[RowBatch]:
        for rows in [self._whole] if self._whole else self._pieces():
            for start in range(0, rows.frame.n_rows, size):
                yield RowBatch(rows, start, min(start + size, rows.frame.n_rows))

    def _rows(self, piece: Any, first: int) -> ModelRows:
        piece = self._prepare(piece) if self._prepare else piece
        frame, table, positions = model_columns(piece, self._inputs, self._positions)
        if not frame.n_rows:
            raise ValueError(f"{self._role} is empty: it has no rows.")
        role = f"the pipeline's output for {self._role}" if self._prepare else self._role
        origin = Origin(role, first, table, positions)
        if self._is_file and not self._prepare:
            from fastmeta.data.files import detected_in

            is_parsed = detected_in(self._X.schema).get("format") != "parquet"
            origin = Origin(self._role, first, is_parsed=is_parsed)
        return ModelRows(frame, self._inputs, self._used, origin)

    def _pieces(self) -> Iterator[ModelRows]:
        first = 0
        for piece in self._X.batches() if is_stream(self._X) else self._partitions():
            if device_of(piece) is not None:
                raise TypeError("The partitions of X are on a GPU. Explain them one at a time.")
            yield self._rows(piece, first)
            first += piece.shape[0]
        if first != self.n_rows:
            raise ValueError("The number of rows changed between two readings. Persist the table.")

    def _partitions(self) -> Iterator[Any]:
        for delayed in np.ravel(np.array(self._X.to_delayed(), object)):
            if (partition := delayed.compute()).shape[0]:
                yield partition


def model_columns(
    X: Any, inputs: Inputs, positions: NDArray[np.intp] | None = None
) -> ModelColumns:
    """A table in memory, without a saved index or a ranker's queries unless the model has them."""
    frame = as_frame(X := collected(X))
    if positions is None and frame.names is not None and frame.n_columns > inputs.n_features:
        positions = own_columns(frame)
        if inputs.coding == "xgboost" and len(positions) > inputs.n_features:
            positions = positions.compress([frame.names[at] != "qid" for at in positions.tolist()])
    return ModelColumns(_narrowed(frame, positions), X, positions)


def _narrowed(frame: Frame, positions: NDArray[np.intp] | None) -> Frame:
    if positions is None or len(positions) == frame.n_columns:
        return frame
    kept = positions.tolist()
    names = None if frame.names is None else [frame.names[at] for at in kept]
    if isinstance(frame, MatrixFrame):
        return MatrixFrame(frame.matrix[:, kept], names)
    assert isinstance(frame, ColumnFrame)
    return ColumnFrame(names, (frame.n_rows, len(kept)), lambda at: frame.fetch(kept[at]))


def _with_known_rows(collection: Any) -> Any:
    if collection.ndim != 2:
        raise ValueError("X must have rows and columns.")
    unknown = is_from("dask.array", collection, "Array") and np.isnan(collection.shape).any()
    return with_whole_rows(collection.copy().compute_chunk_sizes() if unknown else collection)
