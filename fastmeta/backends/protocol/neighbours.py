"""Nearest neighbours, for many subsets of the columns at once."""

from typing import Protocol

from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.subsets import Subsets


class NeighbourKernels(Protocol):
    def nearest(
        self, table: Array, rows: Array, queries: Array, subsets: Subsets, n_neighbors: int
    ) -> Array:
        """int32 (subsets, n_neighbors, queries): the places in ``rows`` of the nearest, in order.

        ``table`` and ``queries`` are float64 (columns, rows). ``rows`` (int64, at least
        ``n_neighbors``) are the candidates in the table. The distance is Euclidean, its squares
        are summed in column order without fusing, and of equals the earlier place wins.
        """
