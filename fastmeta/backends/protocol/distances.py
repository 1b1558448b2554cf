"""The distances between rows, and the nearest rows among them.

``points`` is float64 (rows, columns). Two values differ by ``min(abs(a - b), 1)``: numbers are
scaled to [0, 1], and levels are whole numbers. NaN is missing.
"""

from typing import Protocol

from fastmeta.backends.protocol import Array


class DistanceKernels(Protocol):
    def sum_differences(self, points: Array, queries: Array, plain: bool) -> Array:
        """float64 (queries, rows): the differences, summed over the columns that both rows have.

        ``queries`` (int64) are rows of ``points``. ``plain`` promises that all lie in [0, 1].
        """

    def nearest_outside(
        self, distances: Array, queries: Array, groups: Array, k: int
    ) -> tuple[Array, Array]:
        """Each query's k nearest rows (int32) outside its own group, and their distances.

        ``groups`` is int32, for each row. Distances are compared in single precision, so that
        rounding parts no ties, and of equals the earlier row comes first. Where there are fewer
        than k such rows, the rest is -1 and infinity.
        """
