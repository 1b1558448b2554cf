"""``(scatter[subset, subset] + diag(ridge)) @ x = right``, for a batch of subsets."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.subsets import SubsetKernels, Subsets


class Batch(NamedTuple):
    """Subsets on the back end."""

    columns: Array
    sizes: Array
    counted: Array
    """(subsets, width): false past a subset's size."""

    @classmethod
    def of(cls, backend: Backend, masks: NDArray[np.bool_]) -> "Batch":
        sizes = np.count_nonzero(masks, axis=1).astype(np.int32)
        counted = np.arange(sizes.max()) < sizes[:, None]
        columns = np.zeros(counted.shape, np.int32)
        columns[counted] = np.flatnonzero(masks) % masks.shape[1]
        return cls(*map(backend.xp.asarray, (columns, sizes, counted)))

    def pick(self, values: Array) -> Array:
        """``values[columns]``, several times as fast."""
        return values.take(self.columns, axis=0)

    @property
    def subsets(self) -> Subsets:
        return Subsets(self.columns, self.sizes)


@dataclass(frozen=True)
class Scatter:
    """The whole matrix, of which each subset picks its part."""

    matrix: Array

    def solve(self, backend: Backend, batch: Batch, ridge: Array, right: Array) -> Array:
        solve = backend.kernels(SubsetKernels).solve
        return solve(self.matrix[None], batch.subsets, ridge, ridge, right)


@dataclass(frozen=True)
class Residuals:
    """For a table too wide for that: each subset's scatter is computed from its own columns."""

    table: Array
    """(columns, all rows)."""
    rows: Array
    labels: Array
    means: Array
    """(columns, classes)."""
    varies: Array
    responses: Array | None
    """Centred. If there are any, the right sides are their products with the columns."""

    def solve(self, backend: Backend, batch: Batch, ridge: Array, right: Array) -> Array:
        xp, columns = backend.xp, batch.columns
        # A population's subsets share most of their columns, so each is centred once.
        distinct, places = xp.unique(columns.ravel(), return_inverse=True)
        residuals = xp.take(self.table[distinct], self.rows, axis=1)
        residuals -= xp.take(self.means[distinct], self.labels, axis=1)
        residuals = xp.take(residuals, places.reshape(columns.shape), axis=0)
        scale = ((batch.counted & batch.pick(self.varies)) / xp.sqrt(ridge))[:, :, None]
        residuals *= scale  # Now the ridge is 1.
        root, transposed = xp.sqrt(ridge)[:, :, None], residuals.transpose(0, 2, 1)
        right = right * batch.counted[:, :, None] / root
        if columns.shape[1] <= len(self.rows):
            return _solve_plus_one(backend, residuals @ transposed, batch.sizes, right) / root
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
    matrices, right, ones = (
        xp.ascontiguousarray(matrices),
        xp.ascontiguousarray(right),
        xp.ones(shape),
    )
    return backend.kernels(SubsetKernels).solve(matrices, whole, ones, ones, right)
