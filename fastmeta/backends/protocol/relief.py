"""ReliefF: what the nearest rows say of each column.

``points`` is as in ``distances.py``, with the rows grouped by class.
"""

from typing import Final, Protocol

from fastmeta.backends.protocol import Array

TIE: Final = 1e-11
"""Distances within this share of each other are equal: only rounding parts them."""


class ReliefKernels(Protocol):
    def contrast_neighbours(
        self, points: Array, starts: Array, queries: Array, distances: Array, n_neighbors: int
    ) -> Array:
        """float64 (queries, columns): the mean difference to near misses less that to near hits.

        ``distances`` is (queries, rows), and ``starts`` bounds the classes. Each class gives its
        nearest rows other than the query; those that tie for the last places share them equally.
        A mean is over the neighbours that have the value, and is 0 if there is none. The other
        classes are weighted by their shares of the rows that are not of the query's class.
        """
