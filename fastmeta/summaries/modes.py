"""The most frequent value of each quantitative attribute."""

from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Backend, host
from fastmeta.engine.block import Tile
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Plan, Summaries, summary, tally_of
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.sparse import sparse_matrix_of

BYTES_PER_VALUE = 16


class Modes(NamedTuple):
    values: Floats
    """The least of equally frequent ones. NaN for an attribute without values."""
    counts: NDArray[np.int64]
    """How many values each attribute has."""


class _Counted(NamedTuple):
    values: Floats
    """Distinct and ascending."""
    counts: NDArray[np.int64]


def _joined(pieces: list[_Counted]) -> _Counted:
    if len(pieces) == 1:
        return pieces[0]
    # Sorting the values alone is several times quicker than taking their counts along.
    own, weights = map(np.concatenate, zip(*pieces, strict=True))
    values, counts = np.unique(own, return_counts=True)
    repeated = np.flatnonzero(weights > 1)
    np.add.at(counts, np.searchsorted(values, own[repeated]), weights[repeated] - 1)
    return _Counted(values, counts)


class _ValueTally(Tally):
    """Counts on the host. Its size follows the distinct values."""

    def __init__(self, backend: Backend, n_columns: int) -> None:
        super().__init__(backend)
        self.pieces: list[list[_Counted]] = [[] for _ in range(n_columns)]
        self.size = self.size_when_joined = 0

    def add_tile(self, tile: Tile) -> None:
        xp = self.backend.xp
        for pieces, line in zip(self.pieces[tile.columns], tile.values, strict=True):
            counted = xp.unique(line[xp.isfinite(line)].astype(np.float64), return_counts=True)
            pieces.append(_Counted(*map(self.backend.to_host, counted)))
            self.size += len(pieces[-1].values)
        self._make_room()

    def merge(self, later: Self) -> None:
        for ours, theirs in zip(self.pieces, later.pieces, strict=True):
            ours += theirs
        self.size += later.size
        self._make_room()

    def _make_room(self) -> None:
        if BYTES_PER_VALUE * self.size <= max(host.memory_budget() // 2, 2 * self.size_when_joined):
            return
        for pieces in filter(None, self.pieces):
            pieces[:] = [_joined(pieces)]
        self.size = sum(len(pieces[0].values) for pieces in self.pieces if pieces)
        self.size_when_joined = BYTES_PER_VALUE * self.size
        what = f"Counting {self.size:,} distinct values or more"
        way_out = "Raise the budget, or take the median, which needs no counts."
        check_memory(host, what, 2 * self.size_when_joined, way_out)


def _stored_values(matrix: Any) -> list[list[_Counted]]:
    columns, pieces = matrix.tocsc(), []
    for start, stop in pairwise(columns.indptr.tolist()):
        stored = columns.data[start:stop].astype(np.float64)
        own = [_Counted(*np.unique(stored[np.isfinite(stored)], return_counts=True))]
        if n_zeros := matrix.shape[0] - len(stored):
            own.append(_Counted(np.zeros(1), np.array([n_zeros])))
        pieces.append(own)
    return pieces


def _mode(pieces: list[_Counted]) -> tuple[float, int]:
    values, counts = _joined(pieces)
    return (values[counts.argmax()], int(counts.sum())) if len(values) else (np.nan, 0)


@summary
def modes(data: Summaries) -> Plan[Modes]:
    pieces: list[list[_Counted]] = []
    if (matrix := sparse_matrix_of(data.source)) is not None:
        pieces = _stored_values(matrix)
    elif n_columns := data.schema.n_quantitative:
        pieces = (yield from tally_of(_ValueTally, n_columns)).pieces
    found = np.array([*data.backend.map(_mode, pieces)]).reshape(-1, 2)
    return Modes(found[:, 0], found[:, 1].astype(np.int64))
