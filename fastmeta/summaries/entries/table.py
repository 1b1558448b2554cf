"""The stored values of a sparse table, and the choice to go by them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import host
from fastmeta.backends.protocol import moments as fields
from fastmeta.data.source import MemorySource
from fastmeta.data.values import Indices, SparseMatrix
from fastmeta.engine.memory import fits
from fastmeta.engine.scheduler import Plan, Summaries, summary

MAX_DENSITY = 1 / 8  # A fuller matrix is quicker as dense tiles.
BYTES_PER_ENTRY = 200  # At the peak of characterize.


@dataclass(frozen=True)
class Entries:
    """The values other than 0, row by row. NaN and infinity are among them."""

    rows: Indices
    columns: Indices
    values: NDArray[np.float64]
    n_columns: int
    labels: NDArray[np.int32]
    """Of each row."""
    n_groups: int

    @classmethod
    def of(cls, matrix: Any) -> "Entries":
        """Of a canonical CSR matrix, with all rows in one class."""
        n_rows, n_columns = matrix.shape
        rows, kept = np.repeat(np.arange(n_rows), np.diff(matrix.indptr)), matrix.data != 0
        columns, values = matrix.indices[kept].astype(np.intp), matrix.data[kept].astype(np.float64)
        return cls(rows[kept], columns, values, n_columns, np.zeros(n_rows, np.int32), 1)

    @property
    def n_rows(self) -> int:
        return len(self.labels)

    @cached_property
    def present(self) -> NDArray[np.bool_]:
        return np.isfinite(self.values)

    @cached_property
    def n_zeros(self) -> NDArray[np.int64]:
        """(columns, classes)."""
        return np.asarray(np.bincount(self.labels, minlength=self.n_groups) - self.by_class())

    @cached_property
    def _places(self) -> Indices:
        return self.columns * self.n_groups + self.labels[self.rows]

    def by_class(self, weights: Any = None) -> Any:
        """The sums of the entries' weights, as (columns, classes)."""
        sums = np.bincount(self._places, weights, self.n_columns * self.n_groups)
        return sums.reshape(self.n_columns, self.n_groups)

    def of_rows(self, chosen: NDArray[np.bool_]) -> "Entries":
        if chosen.all():
            return self
        kept, numbers = chosen[self.rows], np.cumsum(chosen) - 1
        rows, columns, values = numbers[self.rows[kept]], self.columns[kept], self.values[kept]
        return Entries(rows, columns, values, self.n_columns, self.labels[chosen], self.n_groups)

    def extremes(self) -> NDArray[np.float64]:
        """A state as in ``protocol/moments.py``, with only the counts and the extremes."""
        state = np.zeros((self.n_columns, self.n_groups, fields.N_FIELDS))
        state[..., fields.COUNT] = self.n_zeros + self.by_class(self.present)
        state[..., fields.INFINITE] = self.by_class(np.isinf(self.values))
        places, values = self._places[self.present], self.values[self.present]
        for field, outer, none in (
            (fields.MINIMUM, np.minimum, np.inf),
            (fields.MAXIMUM, np.maximum, -np.inf),
        ):
            extreme = np.where(self.n_zeros > 0, 0.0, none)
            outer.at(extreme.reshape(-1), places, values)
            state[..., field] = extreme
        return state

    def distances(self, scale: Any, means: Any) -> NDArray[np.float64]:
        """Of each scaled value from its class's mean; 0 for a missing one."""
        distances = self.values * scale[self.columns] - means.reshape(-1)[self._places]
        return np.where(self.present, distances, 0.0)

    def add_moments(self, state: NDArray[np.float64], scale: Any) -> None:
        """Completes what ``extremes`` gave."""
        count, mean = np.maximum(state[..., fields.COUNT], 1), np.zeros(self.n_zeros.shape)
        for _ in range(2):  # The second round takes the first one's rounding out.
            mean += (self.by_class(self.distances(scale, mean)) - self.n_zeros * mean) / count
        low, high = state[..., fields.MINIMUM], state[..., fields.MAXIMUM]
        state[..., fields.MEAN] = mean = np.where(low == high, low * scale[:, None], mean)
        distances = self.distances(scale, mean)
        powers, of_zeros = distances.copy(), -mean * self.n_zeros
        for field in fields.M2, fields.M3, fields.M4:
            powers *= distances
            of_zeros *= -mean
            state[..., field] = self.by_class(powers) + of_zeros


def matrix_of(values: SparseMatrix) -> Any:
    """These columns as canonical CSR floats."""
    matrix = values.array
    return canonical(matrix if values.n_columns == matrix.shape[1] else matrix[:, values.columns])


def canonical(matrix: Any) -> Any:
    """A CSR matrix of floats with no entry stored twice. It may be the matrix itself."""
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix if matrix.dtype in (np.float32, np.float64) else matrix.astype(np.float64)


def is_sparse(data: Summaries, *, flags: bool = False) -> bool:
    """Whether to go by ``entries``, or for the qualitative attributes by ``flag_entries``."""
    if not isinstance(data.source, MemorySource):
        return False
    values = data.source.chunk.codes if flags else data.source.chunk.values
    if not isinstance(values, SparseMatrix) or not values.n_columns:
        return False
    n_stored, (n_rows, n_columns) = values.array.nnz, values.array.shape
    return n_stored <= MAX_DENSITY * n_rows * n_columns and fits(host, BYTES_PER_ENTRY * n_stored)


def _labelled(data: Summaries, flags: bool) -> Entries:
    assert isinstance(data.source, MemorySource)
    chunk = data.source.chunk
    values = chunk.codes if flags else chunk.values
    assert isinstance(values, SparseMatrix)
    every = Entries.of(matrix_of(values))
    if chunk.labels is None:
        return every
    labelled = replace(every, labels=chunk.labels, n_groups=data.schema.n_groups)
    return labelled.of_rows(chunk.labels >= 0)


@summary
def entries(data: Summaries) -> Plan[Entries]:
    """Of the quantitative attributes, in the labelled rows."""
    yield ()
    return _labelled(data, flags=False)


@summary
def flag_entries(data: Summaries) -> Plan[Entries]:
    """The same of a matrix of booleans."""
    yield ()
    return _labelled(data, flags=True)
