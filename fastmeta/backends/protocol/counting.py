"""Contingency tables, and the row-wise search that turns values into codes."""

from typing import Protocol

from fastmeta.backends.protocol import Array


class CountingKernels(Protocol):
    def search_rows(self, edges: Array, values: Array) -> Array:
        """For each value, how many of its row's edges lie strictly below it (int32).

        ``edges`` is float64 (rows, E), each row ascending; ``values`` is float (rows, n).
        NaN gives E + 1.
        """

    def add_codes(self, codes: Array, starts: Array, offsets: Array, counts: Array) -> None:
        """``counts[offsets[column] + code, class] += 1``.

        ``codes`` is an int32 tile without negative codes. ``offsets`` (int64, columns + 1) bounds
        each column's lines of the int64 ``counts``.
        """
