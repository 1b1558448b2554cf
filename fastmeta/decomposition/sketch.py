"""A rough low-rank copy of a centred Gram matrix, which guides the exact solver.

It halves the passes over the matrix, and has no say in the answer.
"""

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.decomposition import eigen
from fastmeta.engine.block import spans
from fastmeta.ops.kernel_functions import Kernel
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.reader import rows_per_step

COLUMNS = 192
MIN_ROWS = 3000  # Below, a pass costs less than the sketch does.
_WEAKEST = 1e-9  # Of the strongest axis. Dividing by less would only amplify rounding.


def nystrom_features(backend: Backend, among: Array) -> Floats:
    """``k(L, L)^(-1/2)`` without its null and negative parts, from the landmarks' Gram matrix."""
    strengths, bases = eigen.all_eigenpairs(backend, among)
    kept = strengths > _WEAKEST * abs(strengths).max()
    return np.asarray(bases[kept] / np.sqrt(strengths[kept, None]))


class Sketch:
    """Its eigenvectors are ``mixes @ columns``, and are never formed."""

    def __init__(self, backend: Backend, columns: Array, mixes: Floats, values: Floats) -> None:
        self.backend, self.columns, self.values = backend, columns, values
        self.mixes = backend.xp.asarray(mixes)

    @classmethod
    def of(cls, backend: Backend, kernel: Kernel, points: Array, width: int) -> "Sketch | None":
        """None if it has too few axes to start a block of that width."""
        xp = backend.xp
        chosen = points[xp.asarray(np.linspace(0, len(points) - 1, COLUMNS).astype(np.intp))]
        among = kernel.between(backend, chosen, chosen)
        if not 0 < float(abs(among).max()) < 1e100:
            return None
        columns, shift = xp.empty((COLUMNS, len(points))), among.mean(axis=1, keepdims=True)

        def fill(band: slice) -> Array:
            columns[:, band] = tile = kernel.between(backend, chosen, points[band]) - shift
            return tile @ tile.T

        bands = spans(len(points), rows_per_step(backend, 2 * COLUMNS))
        products = sum(backend.map(fill, bands))
        means = columns.mean(axis=1, keepdims=True)
        columns -= means
        scatter = backend.to_host(products - len(points) * means * means.T)
        features = nystrom_features(backend, among)
        if len(features) <= width or not np.isfinite(scatter).all():
            return None
        values, turns = np.linalg.eigh(features @ scatter @ features.T)
        kept = np.flatnonzero(values > _WEAKEST * abs(values).max())[::-1]
        mixes = (turns[:, kept] / np.sqrt(values[kept])).T @ features
        return cls(backend, columns, mixes, values[kept]) if len(kept) > width else None

    def start(self, random: Array) -> Array:
        """Some of the random block stays: an axis that the sketch has missed must be found too."""
        return self.mixes[: len(random)] @ self.columns + random * (0.03 / random.shape[1] ** 0.5)

    def steer(self, residuals: Array, values: Floats, width: int) -> Array:
        """Davidson's correction, ``(value - sketch)^-1 residual``, on the axes past the block."""
        mixes, own, values = self.mixes[width:], self.values[width:], abs(values[:, None])
        gains = own / np.maximum(values - own, 0.02 * np.maximum(values, own))
        along = (self.columns @ residuals.T).T @ mixes.T
        return residuals + (along * self.backend.xp.asarray(gains)) @ mixes @ self.columns
