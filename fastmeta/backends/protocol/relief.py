"""ReliefF's two halves: the distances between rows, and what the nearest rows say of each column.

``points`` is float64 (rows, columns), the rows grouped by class. Two values differ by
``min(abs(a - b), 1)``: numbers are scaled to [0, 1], and levels are whole numbers. NaN is missing.
"""

from typing import Final, Protocol

from fastmeta.backends.protocol import Array

TIE: Final = 1e-11
"""Distances within this share of each other are equal: only rounding parts them."""


class ReliefKernels(Protocol):
    def sum_differences(self, points: Array, queries: Array, plain: bool) -> Array:
        """float64 (queries, rows): the differences, summed over the columns that both rows have.

        ``queries`` (int64) are rows of ``points``. ``plain`` promises that all lie in [0, 1].
        """

    def contrast_neighbours(
        self, points: Array, starts: Array, queries: Array, distances: Array, n_neighbors: int
    ) -> Array:
        """float64 (queries, columns): the mean difference to near misses less that to near hits.

        ``distances`` is (queries, rows), and ``starts`` bounds the classes. Each class gives its
        nearest rows other than the query; those that tie for the last places share them equally.
        A mean is over the neighbours that have the value, and is 0 if there is none. The other
        classes are weighted by their shares of the rows that are not of the query's class.
        """
