"""Linear and Gaussian models, for many subsets of the columns and many folds at once.

A task is one subset in one fold. Tasks are in the order of the folds, and then of the subsets.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, Final, NamedTuple, Protocol

from fastmeta.backends.protocol import Array

JITTER: Final = 1e-12  # Of a column's scatter: enough for a Cholesky factor of collinear columns.
LEAST_CHANCE: Final = 2.0**-52  # As in scikit-learn's log loss.


class Subsets(NamedTuple):
    columns: Array
    """int32 (subsets, width): each subset's columns in ascending order, then zeros."""
    sizes: Array
    """int32 (subsets,): how many of them count. At least one."""


class Terms(NamedTuple):
    """A model for each task. An output is a sum over the subset's columns:

    ``bias + sum of weights * values``, or ``bias - sum of (weights * values + shifts) ** 2``.
    """

    columns: Array
    sizes: Array
    """As in ``Subsets``."""
    weights: Array
    """(tasks, width, outputs or fewer), for the last outputs. The others are their bias alone."""
    shifts: Array | None
    """Like ``weights``; None for a linear model."""
    bias: Array
    """(tasks, outputs)."""


class LinearModels(NamedTuple):
    """What LDA or ridge regression needs besides the scatter. Each first axis is the folds'."""

    ridge: Array
    diagonal: Array
    """(folds, M). The scatter's diagonal grows by ``ridge + shrinkage * diagonal``."""
    freedom: Array
    """(folds,). The scatter of a subset with more columns is singular, and is shrunk."""
    right: Array
    centres: Array
    """(folds, M, outputs or fewer): the right sides, and where each output is its intercept."""
    intercepts: Array
    """(folds, outputs)."""

    def fit(self, xp: Any, subsets: Subsets, solve: Callable[[Array, Array], Array]) -> Terms:
        """In array operations, given ``solve(ridge, right)`` for the tasks."""
        columns = subsets.columns.astype("int64")  # Or each take would convert them.

        def pick(values: Array) -> Array:
            picked = values.take(columns, axis=1)
            return picked.reshape(-1, *picked.shape[2:])

        excess = (subsets.sizes / self.freedom[:, None]).reshape(-1, 1)
        ridge = pick(self.ridge) + xp.where(excess > 1, excess, JITTER) * pick(self.diagonal)
        weights = solve(ridge, pick(self.right))
        if excess.max() > 1:
            weights *= xp.where(excess > 1, 1 + excess, 1.0)[:, :, None]
        bias = self.intercepts.repeat(len(subsets.sizes), axis=0)
        bias[:, -weights.shape[2] :] -= xp.einsum("twk,twk->tk", weights, pick(self.centres))
        return Terms(*subsets, weights, None, bias)


class GaussianModels(NamedTuple):
    """Naive Bayes. Each first axis is the folds'."""

    means: Array
    variances: Array
    """(folds, M, classes)."""
    smoothing: Array
    """(folds, M). A subset's greatest is added to its variances. A column with 0 is ignored."""
    log_priors: Array
    """(folds, classes)."""


class HeldOut(NamedTuple):
    """Some test rows, in the order of their folds."""

    packed: Array
    truth: Array
    """int32 labels, or float64 responses."""
    weights: Array | None
    starts: Array
    """int64 (folds + 1): where each fold's rows start. Each has some."""


class Loss(IntEnum):
    SQUARED = 0
    ABSOLUTE = 1
    LOG = 2
    """Of the softmax of the outputs, kept LEAST_CHANCE away from 0 and 1."""


class SubsetKernels(Protocol):
    """All floats are float64. An axis of length ``width`` follows ``Subsets.columns``."""

    def solve(
        self, matrices: Array, subsets: Subsets, ridge: Array, floors: Array, right: Array
    ) -> Array:
        """Solve ``(matrix[columns][:, columns] + diag(ridge)) @ x = right`` by Cholesky's method.

        ``matrices`` is (any, M, M), symmetric, and each serves an equal run of the subsets.
        ``ridge`` and ``floors`` are (subsets, width): a pivot below its floor is raised to it.
        ``right`` and the result are (subsets, width, outputs), 0 past a subset's size.
        """

    def fit_linear(self, scatters: Array, models: LinearModels, subsets: Subsets) -> Terms:
        """``models.fit`` by ``solve`` on (folds, M, M) scatters, with the ridge as the floor."""

    def fit_gaussian(self, models: GaussianModels, subsets: Subsets) -> Terms:
        """The outputs are the joint log likelihoods. Terms past a subset's size are 0."""

    def pack(self, tile: Array) -> Array:
        """A (columns, rows) matrix in the layout that this back end scores fastest."""

    def scores(self, packed: Array, n_rows: int, terms: Terms) -> Array:
        """(subsets, outputs, rows), for terms of one fold."""

    def count_choices(self, rows: HeldOut, terms: Terms) -> Array:
        """(tasks, 2, classes): the weight of the fold's rows given each class rightly, and at all.

        The outputs are the classes, and a row is given the first with the greatest score.
        """

    def sum_losses(self, rows: HeldOut, terms: Terms, loss: Loss) -> Array:
        """(tasks,): the weighted sum over the fold's rows."""
