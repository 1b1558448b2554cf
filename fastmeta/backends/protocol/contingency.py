"""The contingency tables of many columns against one grouping of the rows, summed up.

``codes`` is uint8 or int32 (columns, rows), each code under ``n_codes``. ``rows`` (int32) lists
some rows in runs, which ``starts`` (int64, runs + 1) bounds. No table is formed, so that the memory
grows with ``n_codes`` alone. The results are int64 (columns,), and equal on every back end.
"""

from typing import Protocol

from fastmeta.backends.protocol import Array


class ContingencyKernels(Protocol):
    def sum_terms(
        self, codes: Array, n_codes: int, rows: Array, starts: Array, terms: Array
    ) -> Array:
        """The sum of ``terms[count]`` over the counts of every code in every run.

        ``terms`` is int64, longer than any run, and starts with 0.
        """

    def sum_majorities(
        self, codes: Array, n_codes: int, rows: Array, starts: Array, groups: Array
    ) -> Array:
        """Over every code in every group, the sum of its greatest count in one run of the group.

        ``groups`` (int64, groups + 1) bounds the runs that make each group.
        """

    def sum_weighted_terms(
        self, codes: Array, n_codes: int, rows: Array, starts: Array, weights: Array, scale: float
    ) -> Array:
        """``sum_terms`` where row r counts ``weights[r]`` (int64) times.

        The term is ``rint(count * log2(count) * scale)``, whose last bits vary with the back end.
        """

    def sum_weighted_majorities(
        self, codes: Array, n_codes: int, rows: Array, starts: Array, groups: Array, weights: Array
    ) -> Array:
        """``sum_majorities`` where row r counts ``weights[r]`` (int64) times."""
