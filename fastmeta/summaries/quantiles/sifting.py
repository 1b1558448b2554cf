"""Exact order statistics of a table that is too large to sort.

A histogram suggests which ranges of values hold the wanted ranks. A sieve pass then counts every
value by cell, exactly, and catches the few values in those ranges. A value seen in the sample gets
a cell to itself, so ties are counted and never caught. If the ranges were wrong or held too many
values, they are narrowed and sieved again.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.counting import CountingKernels
from fastmeta.backends.protocol.quantiles import Catch, QuantileKernels, Sieve
from fastmeta.data.source import MemorySource
from fastmeta.engine.memory import allowance, check_memory
from fastmeta.engine.scheduler import Plan, Summaries, need, tally_of
from fastmeta.summaries.quantiles.cells import Cells, Intervals, SieveTally, first_of_each, packed
from fastmeta.summaries.quantiles.grid import (
    THINNING,
    HistogramTally,
    ThinHistogramTally,
    bucket_start,
    fit_grid,
    sorted_lines,
)
from fastmeta.summaries.sample import row_sample

RanksOf = Callable[[Array], Array]
"""From each column's number of values, (columns, 1), to its wanted ranks, (columns, R)."""

MAX_BUCKETS = 2**15
MAX_CATCH = 2**40
MAX_CAUGHT_SHARE = 0.06  # Catching a greater share of the values costs more than a full histogram.
BYTES_PER_CANDIDATE = 24  # The value, its slot, and its sorted copy.
CELLS_PER_RANK = 10  # While ranges are being narrowed.
CELL_ARRAYS = 10  # With a number for each cell, besides its count in each class.


def _place_of(backend: Backend, running_counts: Array, ranks: Array) -> Array:
    """The bucket or cell that holds each rank."""
    places = backend.kernels(CountingKernels).search_rows(running_counts, ranks + 0.5)
    return backend.xp.minimum(places, running_counts.shape[1] - 1).astype(np.int64)


@dataclass
class Sifted:
    """One sieve pass. The arrays are on the back end."""

    backend: Backend
    cells: Cells
    keep: Array
    counts: Array
    """(columns, classes, cells + 1), the missing last."""
    catch: Catch
    ranks_of: RanksOf
    listed: Array
    """Marks the columns whose every value is wanted, as they may have few distinct ones."""

    def __post_init__(self) -> None:
        self.by_cell = self.counts[:, :, :-1].sum(axis=1)
        self.running = self.backend.xp.cumsum(self.by_cell, axis=1)
        self.n_present = self.running[:, -1:]
        self.ranks = self.ranks_of(self.n_present)
        self.rank_cells = _place_of(self.backend, self.running.astype(np.float64), self.ranks)
        self.n_caught = int(self.catch.size[0])

    def needed(self) -> Array:
        xp = self.backend.xp
        marks = xp.zeros(self.by_cell.shape, np.bool_)
        marks[xp.arange(len(marks))[:, None], self.rank_cells] = True
        return (marks | self.listed[:, None]) & (self.by_cell > 0)

    @cached_property
    def kept_running(self) -> Array:
        """For each cell, where its values end among the sorted catch."""
        return self.backend.xp.cumsum(self.by_cell * self.keep).reshape(self.keep.shape)

    @cached_property
    def bounds(self) -> Array:
        xp = self.backend.xp
        return xp.concatenate([xp.zeros(1, np.int64), self.kept_running[:, -1]])

    @cached_property
    def sorted_catch(self) -> Array:
        """By column and value. Never empty, so that it can always be indexed."""
        if not self.n_caught:
            return self.backend.xp.full(1, np.inf)
        values, slots = self.catch.values[: self.n_caught], self.catch.slots[: self.n_caught]
        kernels = self.backend.kernels(QuantileKernels)
        return kernels.sort_by_column(values, slots, self.counts[0].size, self.bounds)

    def values_at_ranks(self) -> Array:
        """(columns, R); NaN for a column without values."""
        xp = self.backend.xp

        def of_cell(array: Array) -> Array:
            return xp.take_along_axis(array, self.rank_cells, axis=1)

        place = of_cell(self.kept_running) - of_cell(self.running) + self.ranks
        caught = self.sorted_catch[xp.clip(place, 0, len(self.sorted_catch) - 1)]
        values = xp.where(of_cell(self.cells.single), of_cell(self.cells.cuts), caught)
        return xp.where(self.n_present > 0, values, np.nan)

    def distinct_values(self, width: int) -> Array:
        """The first ``width`` of each listed column, then +inf."""
        xp, caught = self.backend.xp, self.sorted_catch
        new = xp.ones(len(caught) + 1, np.bool_)
        new[1:-1] = caught[1:] != caught[:-1]
        new[self.bounds] = True
        firsts = xp.flatnonzero(new)
        starts = xp.searchsorted(firsts, self.bounds)
        picks = starts[:-1, None] + xp.arange(width)
        places = xp.minimum(firsts[xp.minimum(picks, len(firsts) - 1)], len(caught) - 1)
        from_catch = xp.where(picks < starts[1:, None], caught[places], np.inf)
        counted = xp.where(self.cells.single & (self.by_cell > 0), self.cells.cuts, np.inf)
        return xp.sort(xp.concatenate([from_catch, counted], axis=1), axis=1)[:, :width]


def sift(data: Summaries, ranks_of: RanksOf, n_ranks: int, few: int = 0) -> Plan[Sifted]:
    """Find the values at the ranks, and all values of the columns with at most ``few`` distinct."""
    backend, schema, xp = data.backend, data.schema, data.backend.xp
    n_columns, n_values = schema.n_quantitative, schema.n_rows * schema.n_quantitative
    n_cells = n_columns * n_ranks * CELLS_PER_RANK
    size = 2 * 8 * n_cells * (schema.n_groups + CELL_ARRAYS)  # Half is for values.
    by_class = f" for {schema.n_groups:,} classes" * (schema.n_groups > 1)
    check_memory(
        backend,
        f"Finding {n_ranks:,} ranks in each of {n_columns:,} columns{by_class}",
        size,
        "Raise the budget, or use fewer columns, bins or classes.",
    )
    wanted_buckets = min(max(schema.n_rows // 128, 32 * n_ranks), MAX_BUCKETS)
    n_buckets = max(
        allowance(backend, 4 * n_columns * wanted_buckets, 1 / 64) // (4 * n_columns), 4
    )
    wanted_catch = min(n_values, max(n_values // 16, 2**23), MAX_CATCH)
    capacity = allowance(backend, BYTES_PER_CANDIDATE * wanted_catch, 1 / 2) // BYTES_PER_CANDIDATE

    sample = sorted_lines(xp, (yield from need(row_sample)))
    with np.errstate(over="ignore"):
        grid = fit_grid(xp, sample, n_buckets)
    # For a few ranks of a long table, counting some rows and catching more values is quicker.
    slack = 2 * math.isqrt(schema.n_rows // THINNING)  # Four standard errors of a rank.
    share = n_ranks * slack * THINNING / schema.n_rows  # Ranks come in neighbouring pairs.
    in_memory = isinstance(data.source, MemorySource)
    thin = in_memory and not few and 0 < share < min(MAX_CAUGHT_SHARE, capacity / (1.5 * n_values))
    kind = ThinHistogramTally if thin else HistogramTally
    histogram = (yield from tally_of(kind, grid, n_buckets)).counts[:, :-1]

    distinct = first_of_each(xp, sample)
    listed = (distinct.sum(axis=1) <= few) & (xp.count_nonzero(histogram, axis=1) <= few)
    with np.errstate(over="ignore", under="ignore"):
        ranges = _likely_ranges(backend, grid, histogram, ranks_of, listed, slack * thin)
        if thin:  # Its ranges are wide, so only a repeated value is worth a cell of its own.
            distinct = xp.isfinite(sample) & ~distinct
        pivots = packed(xp, distinct & ranges.hold(backend, sample), sample)
        below = xp.where(xp.isfinite(pivots), xp.nextafter(pivots, -np.inf), np.inf)
        cells = Cells.cut_at(xp, *ranges, pivots, below)
    keep = ranges.hold(backend, cells.cuts) & ~cells.single
    del histogram, distinct, pivots, below

    while True:
        lookup = backend.kernels(QuantileKernels).build_lookup(grid, cells.cuts, keep, n_buckets)
        sieve = Sieve(grid, lookup, cells.cuts, keep)
        tally = yield from tally_of(SieveTally, sieve, schema.n_groups, capacity)
        found = Sifted(backend, cells, keep, tally.counts, tally.catch, ranks_of, listed)
        found.listed = listed = listed & (xp.count_nonzero(found.by_cell, axis=1) <= few)
        needed = found.needed()
        unknown = needed & ~cells.single
        if found.n_caught <= capacity and not (unknown & ~keep).any():
            return found
        ranges = cells.intervals(xp, needed)
        fits = int((found.by_cell * unknown).sum()) <= capacity
        del tally, found, sieve, lookup  # The next pass needs their room.
        with np.errstate(over="ignore", under="ignore"):
            finer = [] if fits else [_splitters(data, cells.intervals(xp, unknown))]
            cells = Cells.cut_at(xp, *ranges, *finer)
        keep = ranges.hold(backend, cells.cuts) & ~cells.single & fits


def _likely_ranges(
    backend: Backend, grid: Array, histogram: Array, ranks_of: RanksOf, listed: Array, slack: int
) -> Intervals:
    xp, n_buckets = backend.xp, histogram.shape[1]
    running = xp.cumsum(histogram, axis=1, dtype=np.int64)
    ranks = xp.sort(ranks_of(running[:, -1:]), axis=1)
    ranks = ranks[:, ::2] if slack else ranks  # The slack covers each rank's neighbour.
    first, last = (
        _place_of(backend, running.astype(np.float64), ranks + s) for s in (-slack, slack)
    )
    lows = xp.nextafter(bucket_start(xp, grid, first, n_buckets, 1), -np.inf)
    highs = bucket_start(xp, grid, last + 1, n_buckets, -1)
    whole = listed[:, None]
    return Intervals(xp.where(whole, -np.inf, lows), xp.where(whole, np.inf, highs))


def _splitters(data: Summaries, crowded: Intervals) -> Array:
    bytes_per_piece = 8 * data.schema.n_groups * crowded.lows.size
    room = allowance(data.backend, min(256 * bytes_per_piece, 2**25), 1 / 16)
    return crowded.split(data.backend.xp, max(room // bytes_per_piece, 8))
