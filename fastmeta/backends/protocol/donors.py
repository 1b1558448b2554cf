"""For each gap of some rows, the nearest rows that have a value in its place."""

from typing import Final, Protocol

from fastmeta.backends.protocol import Array

DROPPED_BITS: Final = 12


class DonorKernels(Protocol):
    def nearest_donors(
        self, table: Array, scales: Array, n_numeric: int, queries: Array, gaps: Array, k: int
    ) -> tuple[Array, Array]:
        """(gaps, k): the rows (int32) that are nearest to each gap's query, and their distances.

        ``table`` is float64 (columns, rows), and ``queries`` is float64 (queries, columns). NaN is
        a gap. ``gaps`` is ``flatnonzero(isnan(queries))``, for which a GPU would have to wait.

        In the first ``n_numeric`` columns two values differ by their difference, in the others by 0
        or 1; each is then multiplied by the column's scale. The distance is the mean square over
        the columns that both rows have.

        Distances are rounded to lose DROPPED_BITS, so that rounding parts no ties, and of equals
        the earlier row comes first. A row that shares no column with the query is no donor. Where
        there are fewer than k, the rest is -1 and infinity.
        """
