"""Joint counts of every column of a sparse table with one, from the rows that it stores."""

from typing import Any

import numpy as np

from fastmeta.data.values import Indices
from fastmeta.summaries.entries.codes import SparseCodes, sums_by_key
from fastmeta.summaries.entries.ranks import Counts


class JointTerms:
    """Sums of ``terms[count]`` over contingency tables. A *line* is a column's unusual code."""

    def __init__(self, table: SparseCodes, terms: Counts) -> None:
        from scipy import sparse

        self.terms, self.n_rows, n_columns = terms, len(table.labels), len(table.usual)
        keys = table.columns * table.n_codes + table.codes
        keys, lines, self.line_sizes = np.unique(keys, return_inverse=True, return_counts=True)
        self.line_columns = keys // table.n_codes
        row_starts = np.searchsorted(table.rows, np.arange(self.n_rows + 1))
        self.by_row = sparse.csr_array((lines, table.columns, row_starts), (self.n_rows, n_columns))
        self.by_column = self.by_row.tocsc()
        self.n_usual = self.n_rows - np.diff(self.by_column.indptr).astype(np.int64)
        self.line_terms = np.zeros(n_columns, np.int64)
        np.add.at(self.line_terms, self.line_columns, terms[self.line_sizes])

    def alone(self) -> Counts:
        return np.asarray(self.line_terms + self.terms[self.n_usual])

    def unusual(self, column: int) -> tuple[Indices, Any]:
        """A column's rows with an unusual code, and their lines."""
        own = slice(*self.by_column.indptr[column : column + 2])
        return self.by_column.indices[own], self.by_column.data[own]

    def with_groups(self, rows: Indices, groups: Any) -> tuple[Counts, int]:
        """Each column's sum jointly with a grouping, and the grouping's own.

        ``groups`` are those of these rows, and all other rows make one more.
        """
        _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        terms, met, n_groups = self.terms, self.by_row[rows], max(len(sizes), 1)
        # Start as if no unusual code lay in these rows, and then move those that do.
        sums = self.line_terms + terms[sizes].sum()
        keys = met.data * n_groups + np.repeat(groups, np.diff(met.indptr))
        cells, counts = np.unique(keys, return_counts=True)
        lines, cell_groups = np.divmod(cells, n_groups)
        columns = self.line_columns[lines]
        np.add.at(sums, columns, terms[counts])

        lines, moved = sums_by_key(lines, counts)
        before = self.line_sizes[lines]
        np.add.at(sums, self.line_columns[lines], terms[before - moved] - terms[before])
        pairs, moved = sums_by_key(columns * n_groups + cell_groups, counts)
        before = sizes[pairs % n_groups]
        np.add.at(sums, pairs // n_groups, terms[before - moved] - terms[before])

        in_neither = self.n_usual - len(rows)
        np.add.at(in_neither, columns, counts)
        return sums + terms[in_neither], int(terms[sizes].sum() + terms[self.n_rows - len(rows)])
