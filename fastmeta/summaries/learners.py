"""Three simple classifiers. Each gives the labels that it predicts for the rows it did not see."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.neighbours import NeighbourKernels
from fastmeta.backends.protocol.subsets import SubsetKernels, Subsets, Terms
from fastmeta.data.values import Indices
from fastmeta.summaries.design import Design
from fastmeta.summaries.moments import Floats

Mask = NDArray[np.bool_]

# Both as in scikit-learn.
VAR_SMOOTHING = 1e-9
MIN_VARIANCE = 1e-8  # Of an axis of the standardised residuals.

TIE = 1e-9  # Distances that differ by less than this share are equal.
TIED_NEIGHBOURS = 16


class _Classes(NamedTuple):
    """Of the training rows."""

    labels: Indices
    counts: Indices
    origin: Floats
    """(columns, 1): the overall mean, from which the next are measured."""
    means: Floats
    """(columns, classes)."""
    residuals: Floats
    """(columns, rows), grouped by class."""

    @classmethod
    def of(cls, table: Design, trains: Mask) -> "_Classes":
        rows = np.flatnonzero(trains)
        counts = np.bincount(table.labels[rows])
        labels, counts = np.flatnonzero(counts), counts[counts > 0]
        starts = np.cumsum(counts) - counts
        residuals = table.values.take(rows[np.argsort(table.labels[rows], kind="stable")], axis=1)
        # Measured from one of its own values, a constant comes out as exactly 0.
        firsts = residuals[:, starts]
        residuals -= np.repeat(firsts, counts, axis=1)
        shifts = np.add.reduceat(residuals, starts, axis=1) / counts
        residuals -= np.repeat(shifts, counts, axis=1)
        means = firsts - firsts[:, :1] + shifts
        centre = (means @ counts / len(rows))[:, None]
        return cls(labels, counts, firsts[:, :1] + centre, means - centre, residuals)


def _all_columns(backend: Backend, width: int) -> Subsets:
    xp = backend.xp
    return Subsets(xp.arange(width, dtype=np.int32)[None], xp.full(1, width, np.int32))


def _best(backend: Backend, rows: Floats, *terms: Floats | None) -> Indices:
    """The first output with the greatest score, given the weights, shifts and bias of ``Terms``."""
    xp, kernels = backend.xp, backend.kernels(SubsetKernels)
    given = [None if one is None else xp.asarray(np.ascontiguousarray(one[None])) for one in terms]
    packed = kernels.pack(xp.asarray(np.ascontiguousarray(rows)))
    scores = kernels.scores(packed, rows.shape[1], Terms(*_all_columns(backend, len(rows)), *given))
    return np.asarray(backend.to_host(scores)[0].argmax(axis=0))


def discriminant(backend: Backend, table: Design, trains: Mask) -> Indices:
    """LDA. Directions in which no class varies are left out."""
    labels, counts, origin, means, residuals = _Classes.of(table, trains)
    width, n_rows = residuals.shape
    spread = np.sqrt(np.einsum("ij,ij->i", residuals, residuals))
    factor = (1 / np.where(spread > 0, spread, np.inf))[:, None]
    residuals *= factor
    is_wide = width > n_rows
    products = residuals.T @ residuals if is_wide else residuals @ residuals.T
    variances, axes = np.linalg.eigh(products)
    variances, axes = variances[variances > MIN_VARIANCE], axes[:, variances > MIN_VARIANCE]
    if is_wide:
        axes = residuals @ (axes / np.sqrt(variances))
    inverse = (n_rows / variances)[:, None]
    weights = factor * (axes @ (inverse * (axes.T @ (factor * means))))
    bias = np.log(counts) - (weights * means).sum(axis=0) / 2
    return labels[_best(backend, table.values[:, ~trains] - origin, weights, None, bias)]


def naive_bayes(backend: Backend, table: Design, trains: Mask) -> Indices:
    """With Gaussian densities."""
    labels, counts, origin, means, residuals = _Classes.of(table, trains)
    residuals *= residuals
    variances = np.add.reduceat(residuals, np.cumsum(counts) - counts, axis=1) / counts
    overall = (variances + means**2) @ counts / counts.sum()
    variances += VAR_SMOOTHING * overall.max() or 1.0
    slopes = (overall > 0)[:, None] / np.sqrt(2 * variances)
    bias = np.log(counts) - np.log(variances[overall > 0]).sum(axis=0) / 2
    return labels[_best(backend, table.values[:, ~trains] - origin, slopes, -slopes * means, bias)]


def nearest_row(
    backend: Backend, on_backend: Array, values: Floats, trains: Mask
) -> tuple[Indices, Mask]:
    """For each other row, the first of the nearest training rows, and whether there are several."""
    xp, rows, queries = backend.xp, np.flatnonzero(trains), np.flatnonzero(~trains)

    def search(own: Indices, k: int) -> tuple[Indices, Mask]:
        points = values.take(own, axis=1)
        columns, k = _all_columns(backend, len(values)), min(k, len(rows))
        nearest = backend.kernels(NeighbourKernels).nearest
        places = nearest(on_backend, xp.asarray(rows), xp.asarray(points), columns, k)
        found = rows[backend.to_host(places)[0]]
        squares = np.array([((values[:, line] - points) ** 2).sum(axis=0) for line in found])
        tied = squares <= squares[0] * (1 + TIE)
        return np.where(tied, found, len(trains)).min(axis=0), tied[1:].any(axis=0)

    found, tied = search(queries, 2)
    if tied.any():
        found[tied] = search(queries[tied], TIED_NEIGHBOURS)[0]
    return found, tied


def nearest_in_other_folds(values: Floats, folds: Indices) -> tuple[Indices, Mask]:
    """``nearest_row`` for all folds of a small table, from its whole matrix of distances."""
    from scipy.spatial.distance import pdist, squareform

    squares = squareform(pdist(values.T, "sqeuclidean"))
    squares[folds[:, None] == folds] = np.inf
    near = squares <= squares.min(axis=1, keepdims=True) * (1 + TIE)
    return near.argmax(axis=1), np.count_nonzero(near, axis=1) > 1


def nearest_value(column: Floats, trains: Mask) -> tuple[Indices, Mask]:
    """``nearest_row`` for one column."""
    rows, queries = np.flatnonzero(trains), column[~trains]
    distinct, firsts, copies = np.unique(column[rows], return_index=True, return_counts=True)
    above = np.searchsorted(distinct, queries)
    sides = np.stack([np.maximum(above - 1, 0), np.minimum(above, len(distinct) - 1)])
    gaps = abs(distinct[sides] - queries)
    near = gaps <= gaps.min(axis=0) * (1 + TIE)
    found = rows[np.where(near, firsts[sides], len(rows)).min(axis=0)]
    return found, (near & (copies[sides] > 1)).any(axis=0) | (
        near.all(axis=0) & (sides[0] < sides[1])
    )
