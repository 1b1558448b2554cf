"""Equal-frequency bins of the quantitative attributes, with their class counts and medians."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend, host
from fastmeta.backends.cpu.histograms import add_counted_cells
from fastmeta.backends.protocol.counting import CountingKernels
from fastmeta.backends.protocol.quantiles import QuantileKernels
from fastmeta.engine.block import Tile
from fastmeta.engine.memory import Memory, check_memory
from fastmeta.engine.scheduler import Plan, Summaries, need_all, summary, tally_of
from fastmeta.summaries.entries.codes import Cells, bin_codes
from fastmeta.summaries.entries.ranks import Runs, ranked
from fastmeta.summaries.entries.table import is_sparse
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.quantiles.cells import search_rows
from fastmeta.summaries.quantiles.exact import SortTally, between, can_sort
from fastmeta.summaries.quantiles.sifting import Sifted, sift


def choose_bins(bins: Any, n_rows: int) -> int:
    """The caller's number of bins, or the integer cube root of the rows within 2..255."""
    if bins is None:
        root = round(n_rows ** (1 / 3))
        return min(max(int(root) - (root**3 > n_rows), 2), 255)
    if not isinstance(bins, int | np.integer) or bins < 2:
        raise ValueError(f"bins must be a whole number from 2 up, or None; got {bins!r}.")
    return int(bins)


@dataclass
class Binned:
    """Host arrays, with a line for each quantitative attribute."""

    edges: Floats
    """(attributes, bins - 1), ascending. A value's bin is the number of edges strictly below it."""
    tables: NDArray[np.int64]
    """(attributes, bins + 1, classes), the missing last."""
    median: Floats


class SparseBinned(Binned):
    """Most bins of a sparse table are empty, so its edges and tables are formed on request."""

    def __init__(self, runs: Runs, cells: Cells) -> None:
        self.runs, self.cells, self.bins = runs, cells, cells.shape[1] - 1
        middle = runs.at(_ranks(1, runs.n_present)[:, 1:])
        self.median = between(middle[:, 0], middle[:, 1], 0.5)

    @cached_property
    def edges(self) -> Floats:  # type: ignore[override]
        runs, bins, n_distinct = self.runs, self.bins, np.diff(self.runs.firsts)[:, None]
        _check_room(host, len(n_distinct), bins, 1)
        steps = runs.firsts[:-1, None] + np.minimum(np.arange(bins - 1), n_distinct - 1)
        edges = edges_of(np, runs.at(_ranks(bins, runs.n_present)[:, :-2]))
        edges = np.where(n_distinct <= bins, np.append(runs.values, np.inf)[steps], edges)
        return np.where(n_distinct > 0, edges, np.inf)

    @cached_property
    def tables(self) -> NDArray[np.int64]:  # type: ignore[override]
        _check_room(host, self.cells.shape[0], self.bins, self.cells.shape[2])
        return self.cells.dense()


def _check_room(memory: Memory, n_columns: int, bins: int, n_groups: int) -> None:
    check_memory(
        memory,
        f"Counting {n_columns:,} attributes in {bins:,} bins and {n_groups:,} classes",
        6 * 8 * n_columns * (bins + 1) * (n_groups + 1),
        "Raise the budget, or pass fewer bins.",
    )


@summary
def binned(data: Summaries, bins: int) -> Plan[Binned]:
    """An attribute with at most ``bins`` distinct values gets a bin for each."""
    backend, schema = data.backend, data.schema
    bins = max(min(bins, schema.n_rows), 2)  # With a bin a row, every value is alone already.
    if not schema.n_quantitative:
        tables = np.empty((0, bins + 1, schema.n_groups), np.int64)
        return Binned(np.empty((0, bins - 1)), tables, np.empty(0))
    if is_sparse(data):
        (runs, _), codes = yield from need_all(ranked, bin_codes.given(bins=bins))
        return SparseBinned(runs, codes.cells())
    _check_room(backend, schema.n_quantitative, bins, schema.n_groups)
    if can_sort(data):
        found = (yield from tally_of(SortTally, partial(_bin_sorted, backend, bins))).joined()
    else:
        sifted = yield from sift(data, partial(_ranks, bins), bins + 2, few=bins)
        found = _bin_sifted(sifted, bins)
    edges, tables, middle = map(backend.to_host, found)
    return Binned(edges, tables, between(middle[:, 0], middle[:, 1], 0.5))


def _ranks(bins: int, n_present: Array) -> Array:
    """The ranks of each bin's upper end, then the two that make the median."""
    last = np.maximum(n_present - 1, 0)
    ends = np.arange(1, bins + 1) * last // bins
    return np.concatenate([ends, last // 2, n_present // 2], axis=1)


def edges_of(xp: Any, ends: Array) -> Array:
    """The edges between bins, from the values at their upper ends: the last is the maximum.

    A value that fills a bin gets an edge just under it, or it would swallow the values below.
    """
    edges = ends[:, :-1]
    with np.errstate(over="ignore", under="ignore"):
        return xp.where(edges == ends[:, 1:], xp.nextafter(edges, -np.inf), edges)


def _bin_sorted(
    backend: Backend, bins: int, tile: Tile, ascending: Array, n_present: Array
) -> tuple[Array, Array, Array]:
    xp, kernels, n_columns = backend.xp, backend.kernels(CountingKernels), len(ascending)
    edges, middle = backend.kernels(QuantileKernels).sorted_edges(ascending, n_present, bins)
    tables = xp.zeros((n_columns * (bins + 1), len(tile.starts) - 1), np.int64)
    offsets = xp.arange(0, len(tables) + 1, bins + 1, dtype=np.int64)
    kernels.add_codes(kernels.search_rows(edges, tile.values), tile.starts, offsets, tables)
    return edges, tables.reshape(n_columns, bins + 1, -1), middle


def _bin_sifted(sifted: Sifted, bins: int) -> list[Array]:
    values = sifted.values_at_ranks()
    edges = np.where(sifted.n_present > 0, edges_of(np, values[:, :-2]), np.inf)
    if sifted.listed.any():
        distinct = sifted.distinct_values(bins + 1)
        few = sifted.listed[:, None] & np.isinf(distinct[:, -1:])
        edges = np.where(few, distinct[:, :-2], edges)

    # No edge lies inside a cell that was only counted, so all of that cell goes to one bin.
    n_columns, n_groups, n_slots = sifted.counts.shape
    cell_bins = np.full((n_columns, n_slots), bins, np.int32)
    cell_bins[:, :-1] = search_rows(edges, sifted.cells.least)
    tables = np.zeros((n_columns, n_groups, bins + 1), np.int64)
    add_counted_cells(sifted.counts, sifted.keep, cell_bins, tables)
    if sifted.n_caught:
        backend = sifted.backend
        own_edges, cell_bins, tables = map(backend.xp.asarray, (edges, cell_bins, tables))
        backend.kernels(QuantileKernels).add_caught(*sifted.caught, own_edges, cell_bins, tables)
        tables = backend.to_host(tables)
    return [edges, np.ascontiguousarray(tables.transpose(0, 2, 1)), values[:, -2:]]
