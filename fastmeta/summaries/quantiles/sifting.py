"""Exact order statistics of a table that is too large to sort.

A histogram suggests which ranges of values hold the wanted ranks. A sieve pass then counts every
value by cell, exactly, and catches the few values in those ranges. A value seen in the sample gets
a cell to itself, so ties are counted and never caught. If the ranges were wrong or held too many
values, they are narrowed and sieved again. What lies between the passes is done on the host.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.cpu.histograms import buckets_of_ranks, occupancy
from fastmeta.backends.protocol.quantiles import Catch, QuantileKernels, Sieve
from fastmeta.data.source import MemorySource
from fastmeta.engine.memory import allowance, check_memory
from fastmeta.engine.scheduler import Plan, Summaries, need, tally_of
from fastmeta.summaries.quantiles.cells import (
    Cells,
    Intervals,
    SieveTally,
    first_of_each,
    packed,
    search_rows,
)
from fastmeta.summaries.quantiles.grid import (
    THINNING,
    HistogramTally,
    ThinHistogramTally,
    bucket_start,
    fit_grid,
    sorted_lines,
)
from fastmeta.summaries.sample import early_sample, row_sample

RanksOf = Callable[[Array], Array]
"""From each column's number of values, (columns, 1), to its wanted ranks, (columns, R)."""

MAX_BUCKETS = 2**15
MAX_CATCH = 2**40
MAX_CAUGHT_SHARE = 0.06  # Catching a greater share of the values costs more than a full histogram.
BYTES_PER_CANDIDATE = 24  # The value, its slot, and its sorted copy.
CELLS_PER_RANK = 10  # While ranges are being narrowed.
CELL_ARRAYS = 10  # With a number for each cell, besides its count in each class.


@dataclass
class Sifted:
    """One sieve pass. Only the catch is on the back end."""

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
        self.running = np.cumsum(self.by_cell, axis=1)
        self.n_present = self.running[:, -1:]
        self.ranks = self.ranks_of(self.n_present)
        cells = search_rows(self.running.astype(np.float64), self.ranks + 0.5)
        self.rank_cells = np.minimum(cells, self.running.shape[1] - 1)
        self.ends = np.cumsum(self.by_cell * self.keep).reshape(self.keep.shape)
        """For each cell, where its values end in the grouped catch."""
        self.n_caught = int(self.ends[-1, -1])

    def needed(self) -> Array:
        marks = np.zeros(self.by_cell.shape, np.bool_)
        marks[np.arange(len(marks))[:, None], self.rank_cells] = True
        return (marks | self.listed[:, None]) & (self.by_cell > 0)

    @cached_property
    def caught(self) -> tuple[Array, Array]:
        """The values and their slots."""
        return self.catch.values[: self.n_caught], self.catch.slots[: self.n_caught]

    @cached_property
    def grouped(self) -> Array:
        kernels = self.backend.kernels(QuantileKernels)
        return kernels.group_caught(*self.caught, self.ends, self.counts.shape[1])

    def values_at_ranks(self) -> Array:
        """(columns, R); NaN for a column without values."""
        cells = np.arange(len(self.ranks))[:, None], self.rank_cells
        values = np.where(self.n_present > 0, self.cells.cuts[cells], np.nan)
        if (in_catch := self.keep[cells] & (self.n_present > 0)).any():
            places = (self.ends[cells] - self.running[cells] + self.ranks)[in_catch]
            kernels = self.backend.kernels(QuantileKernels)
            chosen = kernels.select_caught(self.grouped, self.ends, places)
            values[in_catch] = self.backend.to_host(chosen)
        return values

    def distinct_values(self, width: int) -> Array:
        """The first ``width`` of each listed column, then +inf."""
        from_catch, bounds = (
            np.full((len(self.ends), width), np.inf),
            np.append(0, self.ends[:, -1]),
        )
        if len(columns := np.flatnonzero(self.listed & (np.diff(bounds) > 0))):
            grouped = self.backend.to_host(self.grouped[: bounds[columns[-1] + 1]])
            for column in columns.tolist():
                distinct = np.unique(grouped[bounds[column] : bounds[column + 1]])[:width]
                from_catch[column, : len(distinct)] = distinct
        counted = np.where(self.cells.single & (self.by_cell > 0), self.cells.cuts, np.inf)
        return np.sort(np.concatenate([from_catch, counted], axis=1), axis=1)[:, :width]


def sift(data: Summaries, ranks_of: RanksOf, n_ranks: int, few: int = 0) -> Plan[Sifted]:
    """Find the values at the ranks, and all values of the columns with at most ``few`` distinct."""
    backend, schema, upload = data.backend, data.schema, data.backend.xp.asarray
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

    sample = sorted_lines(early := (yield from need(early_sample)))
    yield (row_sample,)  # Where the two differ, it comes with the histogram.
    with np.errstate(over="ignore"):
        grid = fit_grid(sample, n_buckets)
    # For a few ranks of a long table, counting some rows and catching more values is quicker.
    slack = 2 * math.isqrt(schema.n_rows // THINNING)  # Four standard errors of a rank.
    share = n_ranks * slack * THINNING / schema.n_rows  # Ranks come in neighbouring pairs.
    in_memory = isinstance(data.source, MemorySource)
    thin = in_memory and not few and 0 < share < min(MAX_CAUGHT_SHARE, capacity / (1.5 * n_values))
    kind = ThinHistogramTally if thin else HistogramTally
    own_grid = upload(grid)
    histogram = (yield from tally_of(kind, own_grid, n_buckets)).counts
    if (even := (yield from need(row_sample))) is not early:
        sample = sorted_lines(even)

    distinct, (n_counted, n_used) = first_of_each(sample), occupancy(histogram)
    listed = (distinct.sum(axis=1) <= few) & (n_used <= few)
    with np.errstate(over="ignore", under="ignore"):
        ranks = np.sort(ranks_of(n_counted[:, None]), axis=1)
        ranges = _likely_ranges(grid, histogram, ranks, listed, slack * thin)
        if thin:  # Its ranges are wide, so only a repeated value is worth a cell of its own.
            distinct = np.isfinite(sample) & ~distinct
        pivots = packed(distinct & ranges.hold(sample), sample)
        below = np.where(np.isfinite(pivots), np.nextafter(pivots, -np.inf), np.inf)
        cells = Cells.cut_at(*ranges, pivots, below)
    keep = ranges.hold(cells.cuts) & ~cells.single
    del histogram, distinct, pivots, below

    while True:
        own_cells = upload(cells.cuts), upload(keep)
        lookup = backend.kernels(QuantileKernels).build_lookup(own_grid, *own_cells, n_buckets)
        sieve = Sieve(own_grid, lookup, *own_cells)
        tally = yield from tally_of(SieveTally, sieve, schema.n_groups, capacity)
        found = Sifted(backend, cells, keep, tally.counts, tally.catch, ranks_of, listed)
        found.listed = listed = listed & (np.count_nonzero(found.by_cell, axis=1) <= few)
        needed = found.needed()
        unknown = needed & ~cells.single
        if found.n_caught <= capacity and not (unknown & ~keep).any():
            return found
        ranges = cells.intervals(needed)
        fits = int((found.by_cell * unknown).sum()) <= capacity
        del tally, found, sieve, lookup  # The next pass needs their room.
        with np.errstate(over="ignore", under="ignore"):
            finer = [] if fits else [_splitters(data, cells.intervals(unknown))]
            cells = Cells.cut_at(*ranges, *finer)
        keep = ranges.hold(cells.cuts) & ~cells.single & fits


def _likely_ranges(
    grid: Array, histogram: Array, ranks: Array, listed: Array, slack: int
) -> Intervals:
    n_buckets = histogram.shape[1] - 1
    if slack:  # It covers each rank's neighbour.
        first, last = (buckets_of_ranks(histogram, ranks[:, ::2] + s) for s in (-slack, slack))
    else:
        first = last = buckets_of_ranks(histogram, ranks)
    lows = np.nextafter(bucket_start(grid, first, n_buckets, 1), -np.inf)
    highs = bucket_start(grid, last + 1, n_buckets, -1)
    whole = listed[:, None]
    return Intervals(np.where(whole, -np.inf, lows), np.where(whole, np.inf, highs))


def _splitters(data: Summaries, crowded: Intervals) -> Array:
    bytes_per_piece = 8 * data.schema.n_groups * crowded.lows.size
    room = allowance(data.backend, min(256 * bytes_per_piece, 2**25), 1 / 16)
    return crowded.split(max(room // bytes_per_piece, 8))
