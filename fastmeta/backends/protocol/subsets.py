"""Linear and Gaussian models, for many subsets of the columns at once."""

from typing import NamedTuple, Protocol

from fastmeta.backends.protocol import Array


class Subsets(NamedTuple):
    columns: Array
    """int32 (subsets, width): each subset's columns in ascending order, then zeros."""
    sizes: Array
    """int32 (subsets,): how many of them count. At least one."""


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

    def linear_scores(
        self, packed: Array, n_rows: int, subsets: Subsets, weights: Array, bias: Array
    ) -> Array:
        """(subsets, outputs, rows): ``bias + sum of weights * values`` over each subset.

        ``bias`` is (subsets, outputs). ``weights`` is (subsets, width, outputs or fewer), and
        belongs to the last outputs: the others are their bias alone.
        """

    def gaussian_scores(
        self,
        packed: Array,
        n_rows: int,
        subsets: Subsets,
        slopes: Array,
        shifts: Array,
        bias: Array,
    ) -> Array:
        """Like ``linear_scores``, for ``bias - sum of (slopes * values + shifts) ** 2``."""

    def count_hits(self, scores: Array, labels: Array) -> Array:
        """int64 (subsets, classes): the rows of each class whose first greatest score is its own.

        ``scores`` is (subsets, classes, rows), and ``labels`` is int32.
        """
