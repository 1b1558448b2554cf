"""Order statistics and bins of a sparse table, in which a column's zeros are one run."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.data.values import Indices
from fastmeta.engine.scheduler import Plan, Summaries, need, summary
from fastmeta.summaries.entries.table import Entries, entries

Counts = NDArray[np.int64]


@dataclass(frozen=True)
class Runs:
    """Each column's distinct values, ascending, one column after another."""

    values: NDArray[np.float64]
    starts: Counts
    """Where each run starts among all sorted values; and then their number."""
    firsts: Indices
    """Each column's first run; and then the number of runs."""

    @property
    def n_present(self) -> Counts:
        """(columns, 1)."""
        return np.diff(self.starts[self.firsts])[:, None]

    @property
    def columns(self) -> Indices:
        return np.repeat(np.arange(len(self.firsts) - 1), np.diff(self.firsts))

    def at(self, ranks: Counts) -> NDArray[np.float64]:
        """The values at these (columns, R) ranks; NaN for a column without values."""
        places = np.searchsorted(self.starts, self.starts[self.firsts[:-1], None] + ranks, "right")
        return np.where(self.n_present > 0, np.append(self.values, np.nan)[places - 1], np.nan)

    def bins(self, n_bins: int) -> Counts:
        """Each run's bin as ``quantiles/bins.py`` defines it, from its ranks and with no edges."""
        columns = self.columns
        first = self.firsts[columns]
        before, last = self.starts[first], np.maximum(self.n_present[columns, 0] - 1, 1)

        def ends_below(ranks: Counts) -> Any:
            """How many of the bins' upper ends, ``k * last // n_bins``, have a lower rank."""
            return ((ranks * n_bins - 1) // last).clip(0, n_bins)

        # A run that holds several ends lies above all but the last of them.
        below, through = ends_below(self.starts[:-1] - before), ends_below(self.starts[1:] - before)
        few = np.diff(self.firsts)[columns] <= n_bins
        return np.where(few, np.arange(len(columns)) - first, np.maximum(below, through - 1))


def runs_of(table: Entries, counts: Counts | None = None) -> tuple[Runs, Indices]:
    """The runs, and the run of each entry that is present. Row r is there ``counts[r]`` times."""
    from scipy import sparse

    n_zeros = table.n_zeros.sum(axis=1)
    if counts is not None:
        stored = np.bincount(table.columns, counts[table.rows], table.n_columns)
        n_zeros = counts.sum() - stored.astype(np.int64)
    with_zeros, n_stored = np.flatnonzero(n_zeros), int(table.present.sum())
    values = np.concatenate([table.values[table.present], np.zeros(len(with_zeros))])
    columns = np.concatenate([table.columns[table.present], with_zeros])
    # By value, and then by column with SciPy's stable counting sort.
    order, shape = np.argsort(values), (len(values), table.n_columns)
    order = sparse.csr_array((order, columns[order], np.arange(len(order) + 1)), shape).tocsc().data
    values, columns = values[order], columns[order]
    opens = np.ones(len(order), bool)
    opens[1:] = (values[1:] != values[:-1]) | (columns[1:] != columns[:-1])
    sizes = 1 if counts is None else np.append(counts[table.rows[table.present]], n_zeros)[order]
    # With weights the sum may wrap around, which leaves the differences within a column right.
    ends = np.cumsum(np.where(order < n_stored, sizes, n_zeros[columns]))
    starts = np.append(0, ends)[np.append(opens, True)]
    run_of = np.empty(len(order), np.intp)
    run_of[order] = np.cumsum(opens) - 1
    firsts = np.searchsorted(columns[opens], np.arange(table.n_columns + 1))
    return Runs(values[opens], starts, firsts), run_of[:n_stored]


@summary
def ranked(data: Summaries) -> Plan[tuple[Runs, Indices]]:
    return runs_of((yield from need(entries)))
