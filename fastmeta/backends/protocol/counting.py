"""Contingency tables, and the row-wise search that turns values into codes."""

from typing import Final, Protocol

from fastmeta.backends.protocol import Array

N_SMALL_NUMBERS: Final = 127


class CountingKernels(Protocol):
    def search_rows(self, edges: Array, values: Array) -> Array:
        """For each value, how many of its row's edges lie strictly below it (int32).

        ``edges`` is float64 (rows, E), each row ascending; ``values`` is float (rows, n).
        NaN gives E + 1.
        """

    def code_small_numbers(self, values: Array) -> tuple[Array, Array]:
        """A column of real numbers as int8, and how often each of 0 to 126 occurs (int64).

        A last count is not 0 if there is any other value. The rest then means nothing.
        """

    def add_codes(self, codes: Array, starts: Array, offsets: Array, counts: Array) -> None:
        """``counts[offsets[column] + code, class] += 1``.

        ``codes`` is an int32 tile without negative codes. ``offsets`` (int64, columns + 1) bounds
        each column's lines of the int64 ``counts``.
        """
