"""Exact quantiles of the quantitative attributes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.data.source import MemorySource
from fastmeta.engine.block import Tile, lines, spans
from fastmeta.engine.fold import Geometry, Tally
from fastmeta.engine.scheduler import Plan, Summaries, need, summary, tally_of
from fastmeta.summaries.entries.ranks import ranked
from fastmeta.summaries.entries.table import is_sparse
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.quantiles.sifting import sift

MAX_SORTED_ROWS = 10_000
SORT_TASK = 120_000  # Values that stay in cache, and are worth a trip to the pool.


def can_sort(data: Summaries) -> bool:
    """Whether the table is one short block, whose columns are quicker sorted than sifted."""
    n_rows = data.schema.n_rows + data.schema.target.n_unlabelled
    block_rows = Geometry.of(data.schema, data.backend).block_rows
    return isinstance(data.source, MemorySource) and n_rows <= min(block_rows, MAX_SORTED_ROWS)


class SortTally(Tally):
    """For a table of one block: what ``read(tile, ascending, n_present)`` gives for each tile.

    The tile's missing values are all NaN, and come last in ``ascending``.
    """

    def __init__(self, backend: Backend, read: Callable[[Tile, Array, Array], tuple[Any, ...]]):
        super().__init__(backend)
        self.read = read
        self.pieces: list[tuple[Array, ...]] = []

    def add_tile(self, tile: Tile) -> None:
        n_columns, n_rows = tile.values.shape
        step = max(SORT_TASK // n_rows, 1) if self.backend.threaded else n_columns
        run = self.backend.map if step < n_columns else map
        self.pieces += run(partial(self._sort, tile), spans(n_columns, step))

    def _sort(self, tile: Tile, columns: slice) -> tuple[Array, ...]:
        xp, values = self.backend.xp, lines(tile.values, columns).astype(np.float64, copy=False)
        ascending = xp.sort(values, axis=1)
        if xp.isfinite(ascending[:, :: max(values.shape[1] - 1, 1)]).all():
            n_present = xp.full((len(values), 1), values.shape[1])
        else:
            present = xp.isfinite(values)
            n_present = present.sum(axis=1, keepdims=True)
            if xp.isinf(values).any():
                values = xp.where(present, values, np.nan)
                ascending = xp.sort(values, axis=1)
        return self.read(tile._replace(values=values), ascending, n_present)

    def merge(self, later: Self) -> None:
        raise AssertionError("Sorting is for tables of one block.")

    def joined(self) -> list[Array]:
        if len(self.pieces) == 1:
            return list(self.pieces[0])
        return [self.backend.xp.concatenate(arrays) for arrays in zip(*self.pieces, strict=True)]


def between(low: Floats, high: Floats, share: Floats | float) -> Floats:
    """Linear interpolation that is exact at both ends and cannot overflow."""
    half_gap = high / 2 - low / 2
    return np.where(share < 0.5, low + half_gap * (2 * share), high - half_gap * (2 - 2 * share))


class Quantiles(NamedTuple):
    values: Floats
    """(attributes, levels), interpolated as NumPy does. NaN for an attribute without values."""
    counts: Array
    """How many values each attribute has."""


@summary
def quantiles(data: Summaries, levels: tuple[float, ...]) -> Plan[Quantiles]:
    """Use as ``data[quantiles.given(levels=(0.25, 0.75))]``."""
    backend, xp = data.backend, data.backend.xp
    if not data.schema.n_quantitative:
        return Quantiles(np.empty((0, len(levels))), np.empty(0, np.int64))

    def ranks_of(n_present: Array) -> Array:
        places = np.array(levels, np.float64) * np.maximum(n_present - 1, 0)
        return np.concatenate([np.floor(places), np.ceil(places)], axis=1).astype(np.int64)

    def read(tile: Tile, ascending: Array, n_present: Array) -> tuple[Array, Array]:
        ranks = xp.asarray(ranks_of(backend.to_host(n_present)))
        return xp.take_along_axis(ascending, ranks, axis=1), n_present

    if is_sparse(data):
        runs, _ = yield from need(ranked)
        values, n_present = runs.at(ranks_of(runs.n_present)), runs.n_present
    elif can_sort(data):
        values, n_present = (yield from tally_of(SortTally, read)).joined()
    else:
        sifted = yield from sift(data, ranks_of, 2 * len(levels))
        values, n_present = sifted.values_at_ranks(), sifted.n_present
    below, above = np.split(backend.to_host(values), 2, axis=1)
    counts = backend.to_host(n_present)
    return Quantiles(between(below, above, np.array(levels) * (counts - 1) % 1), counts[:, 0])
