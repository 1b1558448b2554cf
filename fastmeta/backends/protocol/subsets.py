"""Linear and Gaussian models, for many subsets of the columns at once."""

from typing import NamedTuple, Protocol

from fastmeta.backends.protocol import Array


class Subsets(NamedTuple):
    columns: Array
    """int32 (subsets, width): each subset's columns in ascending order, then zeros."""
    sizes: Array
    """int32 (subsets,): how many of them count. At least one."""


class Terms(NamedTuple):
    """A model for each subset. An output is a sum over the subset's columns:

    ``bias + sum of weights * values``, or ``bias - sum of (weights * values + shifts) ** 2``.
    """

    columns: Array
    sizes: Array
    """As in ``Subsets``."""
    weights: Array
    """(subsets, width, outputs or fewer), for the last outputs. The others are their bias alone."""
    shifts: Array | None
    """Like ``weights``; None for a linear model."""
    bias: Array
    """(subsets, outputs)."""


class SubsetKernels(Protocol):
    """All floats are float64. An axis of length ``width`` follows ``Subsets.columns``."""

    def solve(
        self, matrices: Array, subsets: Subsets, ridge: Array, floors: Array, right: Array
    ) -> Array:
        """Solve ``(matrix[columns][:, columns] + diag(ridge)) @ x = right`` by Cholesky's method.

        ``matrices`` is (1 or subsets, M, M), symmetric. ``ridge`` and ``floors`` are (subsets,
        width): a pivot below its floor is raised to it. ``right`` and the result are (subsets,
        width, outputs); the result is 0 past a subset's size.
        """

    def pack(self, tile: Array) -> Array:
        """A (columns, rows) matrix in the layout that this back end scores fastest."""

    def scores(self, packed: Array, n_rows: int, terms: Terms) -> Array:
        """(subsets, outputs, rows)."""

    def count_hits(self, packed: Array, labels: Array, terms: Terms) -> Array:
        """int64 (subsets, classes): the rows of each class whose first greatest score is its own.

        The outputs are the classes, and ``labels`` is int32.
        """
