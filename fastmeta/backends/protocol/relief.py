"""ReliefF and RReliefF: what the nearest rows say of each column.

``points`` is as in ``distances.py``, with the rows grouped by class.
"""

from typing import Any, Final, NamedTuple, Protocol

import numpy as np

from fastmeta.backends.protocol import Array, Backend

TIE: Final = 1e-11
"""Distances within this share of each other are equal: only rounding parts them."""


class WeightedRows(NamedTuple):
    """Row r stands for ``copies[r]`` equal rows, each of the weight ``weights[r]``."""

    points: Array
    copies: Array
    """int64, from 1 up."""
    weights: Array
    """float64, above 0."""
    starts: Array
    """int64; bounds the classes."""
    class_copies: Array
    class_weights: Array
    """Of all the copies in each class."""

    @classmethod
    def of(
        cls, backend: Backend, points: Array, starts: Any, copies: Any, weights: Any
    ) -> "WeightedRows":
        """All but the points are host arrays. No class is empty."""
        totals = (np.add.reduceat(own, starts[:-1]) for own in (copies, copies * weights))
        return cls(points, *map(backend.xp.asarray, (copies, weights, starts, *totals)))


class ReliefKernels(Protocol):
    """``distances`` is (queries, rows). The results are sums over the queries, by their weights.

    A query's neighbours are the nearest copies but itself. Those that tie for the last places share
    them equally.
    """

    def contrast_neighbours(
        self, rows: WeightedRows, queries: Array, distances: Array, n_neighbors: int
    ) -> Array:
        """float64 (columns,): the mean difference to near misses less that to near hits.

        Each class gives its own neighbours. A mean is over those that have the value, and is 0 if
        there is none. The other classes count by their shares of the weight outside the query's.
        """

    def weigh_by_response(
        self,
        rows: WeightedRows,
        responses: Array,
        queries: Array,
        distances: Array,
        n_neighbors: int,
    ) -> Array:
        """float64 (4, columns), for rows of one class: the sums of d g x, d g, d x and d.

        They run over the pairs of a query and a neighbour that both have the value. x and g are
        their differences in it and in the response, and d is the neighbour's share of the query.
        """
