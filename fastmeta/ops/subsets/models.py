"""The built-in models. One is trained for each fold, and then fits any batch of subsets."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.subsets import Terms
from fastmeta.ops.subsets.predictors import Coefficients, Output, Predictor, Votes
from fastmeta.ops.subsets.systems import Batch, Residuals, Scatter
from fastmeta.summaries.moments import Floats, Moments

JITTER = 1e-12  # Of a column's own scatter: enough to keep a Cholesky factor of collinear columns.
SEPARATOR = 1e-6  # The within-class share of the scatter, for a column that has none.
VAR_SMOOTHING = 1e-9  # As in scikit-learn.
IMPOSSIBLE = -1e300  # The log prior of a class without training rows. Infinity would give NaN.


class Model(Protocol):
    def fit(self, backend: Backend, batch: Batch) -> Predictor: ...


def varies_within(moments: Moments) -> Array:
    # Compare extremes: rounding can leave a class that is constant with a tiny scatter.
    return (moments.class_minimum < moments.class_maximum).any(axis=1)


def _log_priors(counts: Floats) -> Floats:
    return np.where(counts > 0, np.log(np.maximum(counts, 1) / counts.sum()), IMPOSSIBLE)


class Discriminant:
    """LDA, with each class's score taken relative to the first's."""

    def __init__(self, backend: Backend, moments: Moments, system: Scatter | Residuals) -> None:
        counts, upload = moments.class_count[0], backend.xp.asarray
        offsets = moments.class_offset * moments.varies[:, None]
        diagonal = np.where(varies_within(moments), moments.class_m2.sum(axis=1), 0.0)
        self.system, self.n_rows = system, float(counts.sum())
        self.freedom = max(self.n_rows - np.count_nonzero(counts), 1)
        self.diagonal = upload(diagonal)
        self.stand_in = upload(
            np.where(diagonal > 0, 0, np.where(moments.m2 > 0, SEPARATOR * moments.m2, 1))
        )
        self.gaps = upload(np.ascontiguousarray(offsets[:, 1:] - offsets[:, :1]))
        self.midpoints = upload(moments.mean[:, None] + (offsets[:, 1:] + offsets[:, :1]) / 2)
        self.log_priors = upload(_log_priors(counts))

    def fit(self, backend: Backend, batch: Batch) -> Coefficients:
        xp, sizes = backend.xp, batch.sizes[:, None]
        # Past the degrees of freedom the scatter is singular, and is shrunk toward its diagonal.
        shrinkage = xp.where(sizes > self.freedom, sizes / self.freedom, JITTER)
        ridge = shrinkage * batch.pick(self.diagonal) + batch.pick(self.stand_in)
        weights = self.system.solve(backend, batch, ridge, batch.pick(self.gaps))
        weights *= (self.n_rows * (1 + shrinkage))[:, :, None]
        bias = xp.zeros((len(sizes), 1)) + self.log_priors
        bias[:, 1:] -= xp.einsum("swk,swk->sk", weights, batch.pick(self.midpoints))
        return Coefficients(Terms(*batch.subsets, weights, None, bias), Output.DECISIONS)


class NaiveBayes:
    def __init__(self, backend: Backend, moments: Moments) -> None:
        counts, upload = moments.class_count[0], backend.xp.asarray
        self.means = upload(np.ascontiguousarray(moments.class_mean))
        self.variances = upload(moments.class_m2 / np.maximum(counts, 1))
        self.smoothing = upload(VAR_SMOOTHING * moments.varies * moments.m2 / counts.sum())
        self.log_priors = upload(_log_priors(counts))

    def fit(self, backend: Backend, batch: Batch) -> Coefficients:
        xp = backend.xp
        smoothing = (batch.pick(self.smoothing) * batch.counted)[:, :, None]
        informative = smoothing > 0  # A constant column says the same of every class.
        variances = batch.pick(self.variances) + smoothing.max(axis=1, keepdims=True)
        variances = xp.where(informative, variances, 1 / (2 * np.pi))
        slopes = informative / xp.sqrt(2 * variances)
        bias = self.log_priors - xp.log(2 * np.pi * variances).sum(axis=1) / 2
        terms = Terms(*batch.subsets, slopes, -slopes * batch.pick(self.means), bias)
        return Coefficients(terms, Output.LOG_LIKELIHOODS)


class Ridge:
    """The last column of ``found`` is the response, and ``products`` are the others' with it."""

    def __init__(
        self,
        backend: Backend,
        moments: Moments,
        system: Scatter | Residuals,
        products: Array,
        alpha: float,
    ) -> None:
        upload, self.system = backend.xp.asarray, system
        ridge = np.maximum(alpha, JITTER * moments.m2)
        self.ridge = upload(np.where(moments.varies & (ridge > 0), ridge, 1.0))
        self.products = (products * upload(moments.varies[:-1]))[:, None]
        self.means, self.mean_response = upload(moments.mean[:, None]), float(moments.mean[-1])

    def fit(self, backend: Backend, batch: Batch) -> Coefficients:
        weights = self.system.solve(
            backend, batch, batch.pick(self.ridge), batch.pick(self.products)
        )
        bias = self.mean_response - (weights * batch.pick(self.means)).sum(axis=1)
        return Coefficients(Terms(*batch.subsets, weights, None, bias), Output.VALUES)


@dataclass(frozen=True)
class Neighbours:
    table: Array
    rows: Array
    labels: Array
    n_classes: int
    n_neighbors: int

    def fit(self, backend: Backend, batch: Batch) -> Votes:
        n_neighbors = min(self.n_neighbors, len(self.rows))
        return Votes(self.table, self.rows, self.labels, self.n_classes, n_neighbors, batch.subsets)
