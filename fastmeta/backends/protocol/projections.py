"""Box counting of a table with one column left out, for many such columns at once.

``positions`` is uint64 (columns, rows), and a value's cell is ``position >> shifts[column]``.
A column adds ``(cell ^ cell >> 29) * salts[column]`` to its row's key, which wraps around.
``shifts``, the odd ``salts`` and ``keys`` are uint64; ``columns`` is int64.
"""

from typing import Protocol

from fastmeta.backends.protocol import Array


class ProjectionKernels(Protocol):
    def add_columns(
        self, positions: Array, shifts: Array, salts: Array, columns: Array, keys: Array
    ) -> None:
        """Add these columns to each row's key. Negated salts take them out again."""

    def squared_counts_without(
        self, positions: Array, shifts: Array, salts: Array, columns: Array, keys: Array
    ) -> Array:
        """For each column, the sum of squared counts of equal keys once it is taken out (int64)."""
