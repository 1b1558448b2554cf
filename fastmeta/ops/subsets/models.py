"""The built-in models. One is trained for each fold, and then fits any batch of subsets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.subsets import (
    JITTER,
    GaussianModels,
    LinearModels,
    SubsetKernels,
    Subsets,
)
from fastmeta.ops.subsets.predictors import Coefficients, Predictor, Voters, Votes
from fastmeta.ops.subsets.systems import Residuals
from fastmeta.summaries.moments import Floats, Moments

SEPARATOR = 1e-6  # The within-class share of the scatter, for a column that has none.
VAR_SMOOTHING = 1e-9  # As in scikit-learn.
IMPOSSIBLE = -1e300  # The log prior of a class without training rows. Infinity would give NaN.


class Model(Protocol):
    def fit(self, backend: Backend, subsets: Subsets) -> Predictor: ...


def varies_within(moments: Moments) -> Array:
    # Compare extremes: rounding can leave a class that is constant with a tiny scatter.
    return (moments.class_minimum < moments.class_maximum).any(axis=1)


def _log_priors(counts: Floats) -> Floats:
    return np.where(counts > 0, np.log(np.maximum(counts, 1) / counts.sum()), IMPOSSIBLE)


def _as_one_fold(backend: Backend, *arrays: Any) -> list[Array]:
    return [
        backend.xp.asarray(np.ascontiguousarray(np.asarray(own, float)[None])) for own in arrays
    ]


def _joined(backend: Backend, by_fold: Sequence[Sequence[Array]]) -> list[Array]:
    return [backend.xp.concatenate(own) for own in zip(*by_fold, strict=True)]


@dataclass(frozen=True)
class Linear:
    system: Array | Residuals
    """The (folds, M, M) scatters, unless the table is too wide for them."""
    models: LinearModels
    priors: Array | None = None

    @classmethod
    def discriminant(cls, backend: Backend, moments: Moments, system: Any, n_rows: float) -> Self:
        """LDA, with each class's score taken relative to the first's."""
        counts, offsets = moments.class_count[0], moments.class_offset * moments.varies[:, None]
        diagonal = np.where(varies_within(moments), moments.class_m2.sum(axis=1), 0.0)
        stand_in = np.where(diagonal > 0, 0, np.where(moments.m2 > 0, SEPARATOR * moments.m2, 1))
        freedom = max(n_rows - np.count_nonzero(counts), 1)
        gaps = counts.sum() * (offsets[:, 1:] - offsets[:, :1])
        midpoints = moments.mean[:, None] + (offsets[:, 1:] + offsets[:, :1]) / 2
        parts = stand_in, diagonal, freedom, gaps, midpoints, _log_priors(counts)
        *uploaded, priors = _as_one_fold(backend, *parts, counts / counts.sum())
        return cls(system, LinearModels(*uploaded), priors)

    @classmethod
    def ridge(
        cls, backend: Backend, moments: Moments, system: Any, products: Floats, alpha: float
    ) -> Self:
        """The moments' last column is the response, and ``products`` are each column's with it."""
        ridge = np.maximum(alpha, JITTER * moments.m2)
        ridge = np.where(moments.varies & (ridge > 0), ridge, 1.0)
        right, means = (products * moments.varies)[:, None], moments.mean[:, None]
        parts = ridge, np.zeros_like(ridge), np.inf, right, means, means[-1]
        return cls(system, LinearModels(*_as_one_fold(backend, *parts)))

    @classmethod
    def of_folds(cls, backend: Backend, folds: Sequence[Self]) -> Self:
        scatters, *parts = _joined(backend, [(own.system, *own.models) for own in folds])
        return cls(scatters, LinearModels(*parts))

    def fit(self, backend: Backend, subsets: Subsets) -> Coefficients:
        if isinstance(system := self.system, Residuals):
            terms = self.models.fit(
                backend.xp, subsets, lambda *given: system.solve(backend, subsets, *given)
            )
        else:
            terms = backend.kernels(SubsetKernels).fit_linear(system, self.models, subsets)
        return Coefficients(terms, self.priors)


@dataclass(frozen=True)
class NaiveBayes:
    models: GaussianModels

    @classmethod
    def of(cls, backend: Backend, moments: Moments) -> Self:
        counts = moments.class_count[0]
        variances = moments.class_m2 / np.maximum(counts, 1)
        # A constant column says the same of every class.
        smoothing = VAR_SMOOTHING * moments.varies * moments.m2 / counts.sum()
        parts = moments.class_mean, variances, smoothing, _log_priors(counts)
        return cls(GaussianModels(*_as_one_fold(backend, *parts)))

    @classmethod
    def of_folds(cls, backend: Backend, folds: Sequence[Self]) -> Self:
        return cls(GaussianModels(*_joined(backend, [own.models for own in folds])))

    def fit(self, backend: Backend, subsets: Subsets) -> Coefficients:
        return Coefficients(backend.kernels(SubsetKernels).fit_gaussian(self.models, subsets))


@dataclass(frozen=True)
class Neighbours:
    table: Array
    rows: Array
    voters: Voters

    def fit(self, backend: Backend, subsets: Subsets) -> Votes:
        return Votes(self.table, self.rows, self.voters, subsets)
