"""Joint counts of every column of a sparse table with one, from the rows that it stores."""

from typing import Any

import numpy as np

from fastmeta.data.values import Indices
from fastmeta.summaries.entries.codes import SparseCodes, sums_by_key
from fastmeta.summaries.entries.ranks import Counts


class JointTerms:
    """Sums of ``terms[count]`` over contingency tables. A *line* is a column's unusual code.

    With ``weights``, row r counts ``weights[r]`` times.
    """

    def __init__(self, table: SparseCodes, terms: Any, weights: Counts | None) -> None:
        from scipy import sparse

        n_rows, n_columns = len(table.labels), len(table.usual)
        self.terms, self.weights, self.rows = terms, weights, table.rows
        self.total = n_rows if weights is None else int(weights.sum())
        keys, lines = np.unique(table.columns * table.n_codes + table.codes, return_inverse=True)
        self.line_columns, self.line_sizes = keys // table.n_codes, self._count(lines, table.rows)
        row_starts = np.searchsorted(table.rows, np.arange(n_rows + 1))
        self.by_row = sparse.csr_array((lines, table.columns, row_starts), (n_rows, n_columns))
        self.by_column = self.by_row.tocsc()
        self.n_usual = self.total - self._by_column(self.line_sizes)
        self.line_terms = self._by_column(terms[self.line_sizes])

    def _count(self, keys: Any, rows: Any, size: int = 0) -> Counts:
        weights = None if self.weights is None else self.weights[rows]
        return np.bincount(keys, weights, size).astype(np.int64, copy=False)

    def _by_column(self, by_line: Counts) -> Counts:
        sums = np.zeros(self.by_row.shape[1], np.int64)
        np.add.at(sums, self.line_columns, by_line)
        return sums

    def lines(self, marked: Any) -> tuple[Indices, Counts, Counts]:
        """The column, size and marked rows of each line, and then of each usual code."""
        own = marked[self.rows]
        in_lines = self._count(self.by_row.data[own], self.rows[own], len(self.line_sizes))
        in_usual = self._count(marked, slice(None), 2)[1] - self._by_column(in_lines)
        columns = np.append(self.line_columns, np.arange(len(in_usual)))
        return columns, np.append(self.line_sizes, self.n_usual), np.append(in_lines, in_usual)

    def alone(self) -> Counts:
        return np.asarray(self.line_terms + self.terms[self.n_usual])

    def unusual(self, column: int) -> tuple[Indices, Any]:
        """A column's rows with an unusual code, and their lines."""
        own = slice(*self.by_column.indptr[column : column + 2])
        return self.by_column.indices[own], self.by_column.data[own]

    def with_groups(self, rows: Indices, groups: Any) -> tuple[Counts, Counts]:
        """Each column's sum jointly with a grouping, and the groups' sizes.

        ``groups`` are those of these rows, and all other rows make one more.
        """
        groups = np.unique(groups, return_inverse=True)[1]
        sizes = self._count(groups, rows)
        terms, met, n_groups = self.terms, self.by_row[rows], max(len(sizes), 1)
        # Start as if no unusual code lay in these rows, and then move those that do.
        sums = self.line_terms + terms[sizes].sum()
        keys = met.data * n_groups + np.repeat(groups, np.diff(met.indptr))
        if self.weights is None:
            cells, counts = np.unique(keys, return_counts=True)
        else:
            cells, counts = sums_by_key(keys, np.repeat(self.weights[rows], np.diff(met.indptr)))
        lines, cell_groups = np.divmod(cells, n_groups)
        columns = self.line_columns[lines]
        np.add.at(sums, columns, terms[counts])

        lines, moved = sums_by_key(lines, counts)
        before = self.line_sizes[lines]
        np.add.at(sums, self.line_columns[lines], terms[before - moved] - terms[before])
        pairs, moved = sums_by_key(columns * n_groups + cell_groups, counts)
        before = sizes[pairs % n_groups]
        np.add.at(sums, pairs // n_groups, terms[before - moved] - terms[before])

        in_neither = self.n_usual - sizes.sum()
        np.add.at(in_neither, columns, counts)
        return sums + terms[in_neither], np.append(sizes, self.total - sizes.sum())
