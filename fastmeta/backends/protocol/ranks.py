"""Ranks, and the rank correlation of columns with gaps.

``ranks`` is int32 (columns, rows), for under 2**30 rows. It holds twice each value's rank among its
column's present values, from 2 up, so that the mean rank of tied values is whole. 0 is missing.
"""

from typing import Protocol

from fastmeta.backends.protocol import Array


class RankKernels(Protocol):
    def rank(self, lines: Array, ranks: Array) -> None:
        """Write the ranks of the float64 (columns, rows) ``lines``."""

    def correlate_shared(self, line: Array, ranks: Array) -> Array:
        """Spearman's correlation of one line of ranks with each of the others (float64).

        Each pair is ranked anew on the rows that it shares. NaN if either is constant there.
        """
