"""``(scatter[subset, subset] + diag(ridge)) @ x = right``, for a batch of subsets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.subsets import SubsetKernels, Subsets


def subsets_of(backend: Backend, masks: NDArray[np.bool_]) -> Subsets:
    sizes = np.count_nonzero(masks, axis=1).astype(np.int32)
    counted = np.arange(sizes.max()) < sizes[:, None]
    columns = np.zeros(counted.shape, np.int32)
    columns[counted] = np.flatnonzero(masks) % masks.shape[1]
    return Subsets(backend.xp.asarray(columns), backend.xp.asarray(sizes))


@dataclass(frozen=True)
class Residuals:
    """For a table too wide for its scatter: each subset's is computed from its own columns."""

    table: Array
    """(columns, all rows)."""
    rows: Array
    labels: Array
    means: Array
    """(columns, classes)."""
    varies: Array
    roots: Array
    """Of the rows' weights."""
    responses: Array | None
    """Centred, and times the roots. If there are any, the right sides are products with them."""

    def products(self) -> Array:
        """Of each column with the responses."""
        return (self.table[:, self.rows] - self.means[:-1]) @ (self.roots * self.responses)

    def solve(self, backend: Backend, subsets: Subsets, ridge: Array, right: Array) -> Array:
        xp, columns = backend.xp, subsets.columns
        counted = xp.arange(columns.shape[1]) < subsets.sizes[:, None]
        # A population's subsets share most of their columns, so each is centred once.
        distinct, places = xp.unique(columns.ravel(), return_inverse=True)
        residuals = xp.take(self.table[distinct], self.rows, axis=1)
        residuals -= xp.take(self.means[distinct], self.labels, axis=1)
        residuals *= self.roots
        residuals = xp.take(residuals, places.reshape(columns.shape), axis=0)
        scale = ((counted & self.varies.take(columns)) / xp.sqrt(ridge))[:, :, None]
        residuals *= scale  # Now the ridge is 1.
        root, transposed = xp.sqrt(ridge)[:, :, None], residuals.transpose(0, 2, 1)
        right = right * counted[:, :, None] / root
        if columns.shape[1] <= len(self.rows):
            return _solve_plus_one(backend, residuals @ transposed, subsets.sizes, right) / root
        # With more columns than rows, the system of the rows is the smaller (Woodbury's identity).
        products = transposed @ residuals
        sizes = xp.full(len(columns), len(self.rows), np.int32)
        if self.responses is not None:
            responses = xp.zeros((len(columns), 1, 1)) + self.responses[:, None]
            return residuals @ _solve_plus_one(backend, products, sizes, responses) / root
        dual = _solve_plus_one(backend, products, sizes, transposed @ right)
        return (right - residuals @ dual) / root


def _solve_plus_one(backend: Backend, matrices: Array, sizes: Array, right: Array) -> Array:
    xp, shape = backend.xp, matrices.shape[:2]
    whole = Subsets(xp.zeros(shape, np.int32) + xp.arange(shape[1], dtype=np.int32), sizes)
    matrices, right = xp.ascontiguousarray(matrices), xp.ascontiguousarray(right)
    ones = xp.ones(shape)
    return backend.kernels(SubsetKernels).solve(matrices, whole, ones, ones, right)
