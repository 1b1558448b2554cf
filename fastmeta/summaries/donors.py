"""Values for the gaps of rows, from the nearest rows of a table that have them."""

from typing import Any, NamedTuple

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.host import thread_count
from fastmeta.backends.protocol.donors import DonorKernels
from fastmeta.engine.memory import allowance
from fastmeta.summaries.distances import MAX_DIFFERENCES, MIN_QUERIES

MAX_CPU_QUERIES = 1024  # Their values and lists then stay in cache.
TASKS_PER_THREAD = 4  # A query's result does not depend on its task.
DIFFERENCES_PER_COMPARISON = 30  # Keeping k donors in order, and their vote, each take k * k.
BYTES_PER_DONOR = 64  # In the lists of a gap, and the arrays that average them.


class Donors(NamedTuple):
    """The first three are as ``protocol/donors.py`` takes them."""

    table: Array
    scales: Array
    n_numeric: int
    n_neighbors: int
    by_distance: bool

    def on(self, backend: Backend) -> "Donors":
        upload = backend.xp.asarray
        return self._replace(table=upload(self.table), scales=upload(self.scales))

    def queries_per_task(self, backend: Backend, n_queries: int) -> int:
        n_columns, n_rows = self.table.shape
        line = BYTES_PER_DONOR * n_columns * self.n_neighbors
        if backend.threaded:
            wanted = max(n_queries // (TASKS_PER_THREAD * thread_count()), MIN_QUERIES)
            work = n_columns * (n_rows + DIFFERENCES_PER_COMPARISON * self.n_neighbors**2)
            wanted = min(wanted, MAX_CPU_QUERIES, MAX_DIFFERENCES // work)
        else:
            line += 8 * n_rows  # A GPU stores the distances.
            wanted = min(8 * backend.tile_values // line, n_queries)
        return max(allowance(backend, wanted * line, 1 / 16) // line, 1)

    def values_for(self, backend: Backend, queries: Array, gaps: Array) -> Array:
        """For each gap, a place in the queries: its donors' mean or vote, or NaN if it has none."""
        xp, search = backend.xp, backend.kernels(DonorKernels).nearest_donors
        rows, squares = search(
            self.table, self.scales, self.n_numeric, queries, gaps, self.n_neighbors
        )
        columns = gaps % len(self.table)
        # Where the donors run out, the nearest stands in with no weight.
        has_donor = rows[:, 0] >= 0
        values = self.table[columns[:, None], xp.maximum(xp.where(rows < 0, rows[:, :1], rows), 0)]
        weights = _inverse_distances(xp, squares) if self.by_distance else (rows >= 0) * 1.0
        weights[:, 0] = 1
        # Around the nearest value, so that equal values give exactly that.
        offsets = (values - values[:, :1]) * weights
        found = values[:, 0] + offsets.sum(axis=1) / weights.sum(axis=1)
        if self.n_numeric < len(self.table):
            is_level = columns >= self.n_numeric
            if backend.threaded:
                found[is_level] = _winners(xp, values[is_level], weights[is_level])
            else:  # Picking them out would wait for the GPU.
                found = xp.where(is_level, _winners(xp, values, weights), found)
        return xp.where(has_donor, found, np.nan)


def _inverse_distances(xp: Any, squares: Array) -> Array:
    """Relative to the nearest donor's. Donors at distance 0 leave the others no weight."""
    is_usual = (squares > 0) & (squares < np.inf)
    ratios = xp.sqrt(squares[:, :1] / xp.where(is_usual, squares, 1.0))
    return xp.where(is_usual, ratios, (squares == 0) * 1.0)


def _winners(xp: Any, codes: Array, weights: Array) -> Array:
    """The code with the most weight in each line. Of equals, the one with the nearest donor."""
    votes = xp.empty(codes.shape)
    for slot in range(codes.shape[1]):
        votes[:, slot] = ((codes == codes[:, slot, None]) * weights).sum(axis=1)
    return codes[xp.arange(len(codes)), votes.argmax(axis=1)]
