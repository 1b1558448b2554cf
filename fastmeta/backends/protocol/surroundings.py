"""What lies around each query, read from a tile of distances.

``distances`` is float64 (queries, rows), ``queries`` (int64) are rows, and ``labels`` is int32, for
each row. A row's friends are the other rows of its class, and its enemies those of other classes.
"""

from typing import Final, Protocol

from fastmeta.backends.protocol import Array

ROUNDING: Final = 1e-10
"""A distance that is this share above a whole number is that number."""


class SurroundingKernels(Protocol):
    def local_sets(self, distances: Array, queries: Array, labels: Array) -> Array:
        """float64 (queries, 5), given two classes or more.

        The distances to the nearest friend (or infinity), to the farthest (or 0) and to the nearest
        enemy; that enemy's row; and how many rows are nearer than it, the query included. The last
        two compare as ``nearest_outside`` does.
        """

    def reduce_runs(self, distances: Array, starts: Array) -> Array:
        """float64 (4, queries, runs): the sum, the sum of squares, the least and the greatest.

        ``starts`` (int64) are the first rows of the runs, none empty, and then the number of rows.
        """

    def weigh(
        self,
        distances: Array,
        queries: Array,
        labels: Array,
        diameter: float,
        alpha: float,
        ring_alpha: float,
    ) -> Array:
        """float64 (queries, 5): sums over the other rows of w, w d, w e, v and v e.

        At distance d, w = 2^(-alpha d / (diameter - d)), or 0 from the diameter on, and
        v = 2^(-ring_alpha max(ceil(d), 1)). e is 1 for an enemy and 0 for a friend. No distance
        exceeds the diameter, but for rounding.
        """
