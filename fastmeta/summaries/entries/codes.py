"""The bins or levels of a sparse table, in which only the unusual codes are stored."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.data.values import Indices
from fastmeta.engine.scheduler import Plan, Summaries, need, need_all, summary
from fastmeta.summaries.entries.ranks import Counts, Runs, ranked
from fastmeta.summaries.entries.table import Entries, entries, flag_entries


class Cells(NamedTuple):
    """The counts other than 0 in a (columns, codes, classes) table, in its order."""

    places: Indices
    counts: Counts
    shape: tuple[int, int, int]

    def dense(self) -> Counts:
        table = np.zeros(self.shape, np.int64)
        table.reshape(-1)[self.places] = self.counts
        return table


def sums_by_key(keys: Any, weights: Any) -> tuple[Any, Counts]:
    """The distinct keys, ascending, and the sum of each one's whole-numbered weights."""
    distinct, places = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(places, weights, len(distinct)).astype(np.int64)


@dataclass(frozen=True)
class SparseCodes:
    """Entries row by row. Every other cell of a column holds its ``usual`` code."""

    rows: Indices
    columns: Indices
    codes: Counts
    usual: Counts
    n_codes: int
    """The last is for missing."""
    labels: NDArray[np.int32]
    n_groups: int

    def cells(self) -> Cells:
        """Each column's table against the class."""
        n_columns, n_groups, labels = len(self.usual), self.n_groups, self.labels[self.rows]
        keys = (self.columns * self.n_codes + self.codes) * n_groups + labels
        places, counts = np.unique(keys, return_counts=True)
        stored = np.bincount(self.columns * n_groups + labels, minlength=n_columns * n_groups)
        others = np.bincount(self.labels, minlength=n_groups) - stored.reshape(n_columns, n_groups)
        column, label = np.nonzero(others)
        places = np.append(places, (column * self.n_codes + self.usual[column]) * n_groups + label)
        order, counts = np.argsort(places, kind="stable"), np.append(counts, others[column, label])
        return Cells(
            places[order].astype(np.intp, copy=False),
            counts[order],
            (n_columns, self.n_codes, n_groups),
        )


@summary
def bin_codes(data: Summaries, bins: int) -> Plan[SparseCodes]:
    table, (runs, run_of) = yield from need_all(entries, ranked)
    return sparse_codes(table, runs, run_of, bins)


def sparse_codes(table: Entries, runs: Runs, run_of: Indices, bins: int) -> SparseCodes:
    run_bins, is_zero = runs.bins(bins), runs.values == 0
    usual, codes = np.zeros(table.n_columns, np.int64), np.full(len(table.values), bins)
    usual[runs.columns[is_zero]], codes[table.present] = run_bins[is_zero], run_bins[run_of]
    kept = codes != usual[table.columns]
    unusual = table.rows[kept], table.columns[kept], codes[kept]
    return SparseCodes(*unusual, usual, bins + 1, table.labels, table.n_groups)


@summary
def flag_codes(data: Summaries) -> Plan[SparseCodes]:
    table = yield from need(flag_entries)
    true, false = np.ones(len(table.rows), np.int64), np.zeros(table.n_columns, np.int64)
    return SparseCodes(table.rows, table.columns, true, false, 3, table.labels, table.n_groups)
