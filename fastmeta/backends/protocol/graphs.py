"""Graphs of near rows, held as bits.

A key (int64) is a distance in single precision above a row's number, so that keys sort as
``nearest_outside`` sorts neighbours. ``edges`` is uint64 (rows, words): bit j % 64 of word j // 64
joins a row to row j. ``distances`` is float64 (queries, rows), and ``queries`` (int64) are rows.
"""

from typing import Protocol

from fastmeta.backends.protocol import Array


class GraphKernels(Protocol):
    def kth_key(self, distances: Array, queries: Array, k: int) -> Array:
        """The key of each query's k-th nearest other row, for k from 1 to the rows less one."""

    def mark_edges(self, distances: Array, queries: Array, limits: Array) -> Array:
        """The queries' edges. Two rows are joined if either's key is within the other's limit."""

    def count_triangles(self, edges: Array, start: int, stop: int) -> Array:
        """int64, for each of these rows: the triangles of which it is the last row."""

    def sum_neighbours(self, edges: Array, values: Array) -> Array:
        """For each row, the sum of its neighbours' values: float64, 64 for each word of a row."""
