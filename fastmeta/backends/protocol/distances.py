"""The distances between rows, and the nearest rows among them.

Two values differ by ``min(abs(a - b), 1)``: numbers are scaled to [0, 1], and levels are whole
numbers. NaN is missing.
"""

from typing import Final, NamedTuple, Protocol

from fastmeta.backends.protocol import Array

PANEL_ROWS: Final = 16


class Terms(NamedTuple):
    """What is summed, and what the caller promises about it."""

    squared: bool = False
    plain: bool = False
    """All values lie in [0, 1]."""
    exact: bool = False
    """The values have so few bits that no sum over two rows rounds."""


class DistanceKernels(Protocol):
    def sum_differences(self, panels: Array, n_rows: int, queries: Array, terms: Terms) -> Array:
        """float64 (queries, rows): the differences, summed over the columns that both have.

        ``queries`` is float64 (queries, columns). ``panels`` is float64 (panels, columns,
        PANEL_ROWS): the rows side by side, and anything after the last.
        """

    def nearest_outside(
        self, distances: Array, queries: Array, groups: Array, k: int
    ) -> tuple[Array, Array]:
        """Each query's k nearest rows (int32) outside its own group, and their distances.

        ``groups`` is int32, for each row, and ``queries`` (int64) are places in it. Distances are
        compared in single precision, so that rounding parts no ties, and of equals the earlier row
        comes first. Where there are fewer than k such rows, the rest is -1 and infinity.
        """
