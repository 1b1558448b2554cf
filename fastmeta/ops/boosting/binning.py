"""The table as bytes. Numbers are binned once; levels wait for the training rows of a fold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Backend, host
from fastmeta.backends.cpu import CpuBackend
from fastmeta.backends.protocol.boosting import MAX_BINS
from fastmeta.backends.protocol.counting import CountingKernels
from fastmeta.data.source import Schema
from fastmeta.engine.block import Block, spans
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import allowance, check_memory
from fastmeta.engine.scheduler import Summaries, tally_of
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.attributes import load_attributes, rows_at

Codes = NDArray[np.uint8]

EDGE_ROWS = 20_000
VALUES_PER_STEP = 2**17
BYTES_PER_VALUE = 96  # While edges are found.


def bins_for(n_rows: int) -> int:
    """The bin of missing values included. Scanning many bins costs a short table most."""
    return 16 if n_rows < 150 else 32 if n_rows < 4000 else MAX_BINS


def _edge_rows(n_rows: int) -> NDArray[np.intp]:
    """Those that edges come from. Evenly spaced ones would alias with a periodic column."""
    if n_rows <= EDGE_ROWS:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, EDGE_ROWS, replace=False))


def find_edges(values: Floats, n_bins: int) -> Floats:
    """For each line of values, ``n_bins - 2`` ascending edges, padded with infinity.

    A distinct value counts as the root of its frequency. Plain quantiles would spend all their
    bins on the zeros of a column that is mostly zero.
    """
    n_lines, n_values = values.shape
    ascending = np.sort(np.where(np.isfinite(values), values, np.inf), axis=1)
    is_last = np.ones(values.shape, bool)
    is_last[:, :-1] = ascending[:, 1:] > ascending[:, :-1]
    ends = np.flatnonzero(is_last)
    lines, distinct = ends // n_values, ascending.ravel()[ends]
    is_few = np.bincount(lines, np.isfinite(distinct), n_lines) < n_bins
    mass = np.where(is_few[lines], 1.0, np.sqrt(np.diff(ends, prepend=-1))) * np.isfinite(distinct)
    mass = np.rint(mass * 1024).astype(np.int64)  # Exact sums: a line must not feel its neighbours.
    totals = np.bincount(lines, mass, n_lines).astype(np.int64)
    middles = np.cumsum(mass) - mass // 2 - (np.cumsum(totals) - totals)[lines]
    bins = middles * (n_bins - 1) // np.maximum(totals, 1)[lines]
    closes = np.flatnonzero((bins[1:] > bins[:-1]) & (lines[1:] == lines[:-1]) & (mass[1:] > 0))
    edges = np.full((n_lines, n_bins - 2), np.inf)
    places = np.arange(len(closes)) - np.searchsorted(lines[closes], lines[closes])
    edges[lines[closes], places] = distinct[closes]
    return edges


def apply_edges(values: Floats, edges: Floats) -> Codes:
    search = CpuBackend().kernels(CountingKernels).search_rows
    below = search(edges, np.ascontiguousarray(values))
    return np.asarray((below + 1) * np.isfinite(values), np.uint8)


@dataclass(frozen=True)
class BinnedTable:
    """On the host."""

    codes: Codes
    """(attributes, rows); the lines of qualitative attributes mean nothing."""
    levels: NDArray[np.int32]
    """(qualitative attributes, rows): their codes, with missing as one more level."""
    is_qualitative: NDArray[np.bool_]
    n_bins: int

    @classmethod
    def of(cls, values: Floats, is_qualitative: NDArray[np.bool_]) -> "BinnedTable":
        """From (attributes, rows), as ``load_attributes`` gives them."""
        n_bins = bins_for(values.shape[1])
        edges = _all_edges(values.take(_edge_rows(values.shape[1]), axis=1), n_bins)
        return cls(*_binned(values, edges, is_qualitative), is_qualitative, n_bins)

    def take(self, columns: NDArray[np.integer]) -> "BinnedTable":
        lines = (np.cumsum(self.is_qualitative) - 1)[columns[self.is_qualitative[columns]]]
        kinds = self.is_qualitative[columns]
        return BinnedTable(self.codes[columns], self.levels[lines], kinds, self.n_bins)


def _by_bands(function: Callable[[slice], Any], values: Floats) -> Any:
    """For some lines at a time, on the pool. A line's result must not depend on its band."""
    room = allowance(host, BYTES_PER_VALUE * min(values.size, VALUES_PER_STEP), 1 / 16)
    line = BYTES_PER_VALUE * max(values.shape[1], 1)
    bands = spans(len(values), max(room // line, 1))
    return np.concatenate(list(CpuBackend().map(function, bands, max(room, line))))


def _all_edges(sample: Floats, n_bins: int) -> Floats:
    return np.asarray(_by_bands(lambda band: find_edges(sample[band], n_bins), sample))


def _binned(
    values: Floats, edges: Floats, is_qualitative: NDArray[np.bool_]
) -> tuple[Codes, NDArray[np.int32]]:
    codes = _by_bands(lambda band: apply_edges(values[band], edges[band]), values)
    return codes, values[is_qualitative].astype(np.int32)


class _CodeTally(Tally):
    def __init__(self, backend: Backend, schema: Schema, edges: Floats) -> None:
        super().__init__(backend)
        self.is_qualitative, self.edges = schema.roles.is_qualitative, backend.to_host(edges)
        self.pieces: list[tuple[int, Codes, NDArray[np.int32]]] = []

    def end_block(self, block: Block) -> None:
        every = self.backend.xp.arange(block.rows.stop - block.rows.start, dtype=np.int32)
        values = self.backend.to_host(load_attributes(block, self.is_qualitative, every))
        self.pieces.append((block.first_row, *_binned(values, self.edges, self.is_qualitative)))

    def merge(self, later: Self) -> None:
        self.pieces += later.pieces


def bin_source(data: Summaries, n_copies: int) -> BinnedTable:
    """All rows, in two passes. The budget must also hold ``n_copies`` of the codes."""
    schema = data.schema
    n_rows, n_bins = schema.n_rows + schema.target.n_unlabelled, bins_for(schema.n_rows)
    size = n_rows * (
        (n_copies + 2) * schema.n_attributes + 8 * schema.n_qualitative + 24 * n_copies
    )
    what = f"Holding the bins of {n_rows:,} x {schema.n_attributes:,} values in {n_copies} folds"
    check_memory(data.backend, what, size, "Raise the budget, or use fm.select, which samples.")
    rows = _edge_rows(n_rows)
    sample = data.run(rows_at(data, rows, "finding bins"))
    if len(rows) == n_rows:
        return BinnedTable.of(sample, schema.roles.is_qualitative)
    pieces = data.run(tally_of(_CodeTally, schema, _all_edges(sample, n_bins))).pieces
    codes = np.zeros((schema.n_attributes, n_rows), np.uint8)
    levels = np.zeros((schema.n_qualitative, n_rows), np.int32)
    for first, own_codes, own_levels in pieces:
        own = slice(first, first + own_codes.shape[1])
        codes[:, own], levels[:, own] = own_codes, own_levels
    return BinnedTable(codes, levels, schema.roles.is_qualitative, n_bins)
