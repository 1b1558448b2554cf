"""The principal axes in a kernel's feature space: exactly, or through landmarks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.correlation import CorrelationKernels
from fastmeta.decomposition import eigen, sketch
from fastmeta.decomposition.axes import SQUARES_HELD
from fastmeta.decomposition.eigen import Eigenpairs
from fastmeta.decomposition.gram_products import Gram
from fastmeta.engine.memory import check_memory, fits
from fastmeta.ops.kernel_functions import TOO_LARGE, Kernel
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.reader import RowReader, RowSpan, rows_per_step

USE_LANDMARKS = "Pass landmarks=2000, or ask for fewer components."
_LONG = 20_000  # From here tiles are often computed again, and a wider block saves passes.


class KernelAxes(NamedTuple):
    """A row's scores are ``k(row, points) @ weights - offset``."""

    eigenvalues: Floats
    total: float
    weights: Floats
    offset: Floats


def exact_axes(
    reader: RowReader, count: int | None, threshold: float, open_gram: Callable[[int], Gram]
) -> KernelAxes:
    """``open_gram`` hears how many bytes are left for the matrix."""
    backend, xp, size = reader.backend, reader.backend.xp, reader.n_rows
    whole_bytes = 8 * SQUARES_HELD * size**2
    what = f"Kernel PCA of {size:,} rows"
    if count is None or (fits(backend, whole_bytes) and not eigen.worth_iterating(size, count)):
        check_memory(backend, what, whole_bytes, USE_LANDMARKS)
        gram = open_gram(0)
        matrix = gram.whole()
        means = _finite(backend, matrix.mean(axis=0))
        matrix -= xp.asarray(means)
        matrix -= xp.asarray(means - means.mean())[:, None]
        pairs = eigen.all_eigenpairs(backend, matrix, count)
    else:
        width = eigen.block_width(max(count, 5) if size > _LONG else count)
        workspace = eigen.workspace_bytes(size, width)
        check_memory(backend, what, workspace, USE_LANDMARKS)
        gram = open_gram(max(backend.memory_budget() - workspace, 0))
        pairs, means = _iterated(reader, gram, count, width, threshold * size)
    trace = float(gram.diagonal.sum())
    scale = max(abs(trace), size * abs(means).max())
    values, vectors = _above(pairs, threshold, size, scale)
    vectors = (vectors - vectors.mean(axis=1, keepdims=True)) * eigen.signs_of(vectors)[:, None]
    weights = vectors.T / np.sqrt(values)
    return KernelAxes(values, trace - means.sum(), weights, means @ weights)


def _iterated(
    reader: RowReader, gram: Gram, count: int, width: int, floor: float
) -> tuple[Eigenpairs, Floats]:
    """Centring the matrix is centring the vectors, before and after the product."""
    backend, xp, size = reader.backend, reader.backend.xp, reader.n_rows
    means: list[Floats] = []

    def multiply(vectors: Array) -> Array:
        vectors = vectors - vectors.mean(axis=1, keepdims=True)
        if means:
            images = gram.multiply(vectors)
        else:  # The column means ride along on the first pass.
            images = gram.multiply(xp.concatenate([vectors, xp.full((1, size), 1 / size)]))
            means.append(_finite(backend, images[-1]))
            images = images[:-1]
        return images - images.mean(axis=1, keepdims=True)

    pairs = eigen.leading_eigenpairs(
        backend,
        multiply,
        size,
        count,
        width=width,
        floor=floor,
        guide=gram.guide(width),
        report=reader.data.report,
    )
    return pairs, means[0]


def landmark_axes(
    reader: RowReader, kernel: Kernel, landmarks: Floats, count: int | None, threshold: float
) -> KernelAxes:
    """PCA of the Nystrom features ``k(x, L) k(L, L)^(-1/2)``, which are never stored."""
    backend, xp, size = reader.backend, reader.backend.xp, len(landmarks)
    points, affine = xp.asarray(landmarks), xp.asarray(kernel.affine)
    among = kernel.between(backend, points, points)
    shift = xp.asarray(_finite(backend, among.mean(axis=0)))  # Near the mean: little will cancel.

    def of_block(rows: RowSpan) -> tuple[Array, Array, int]:
        tile = kernel.between(backend, points, kernel.points(backend, reader.read(rows, affine)))
        tile -= shift[:, None]
        products = xp.zeros((size, size))
        backend.kernels(CorrelationKernels).add_products(tile, tile, products)
        return tile.sum(axis=1), products, rows.span.stop

    sums, scatter = xp.zeros(size), xp.zeros((size, size))
    step = max(rows_per_step(backend, max(size, reader.n_columns)), min(size, backend.block_rows))
    for own_sums, products, done in backend.map(of_block, reader.blocks(step)):
        sums += own_sums
        scatter += products
        reader.data.report(done, reader.n_rows)
    means = _finite(backend, shift + sums / reader.n_rows)
    scatter -= sums[:, None] * (sums / reader.n_rows)

    if not len(features := sketch.nystrom_features(backend, among)):
        raise _nothing_above(threshold, 0.0)
    scatter = xp.asarray(features) @ scatter @ xp.asarray(features.T)
    pairs = eigen.all_eigenpairs(backend, scatter, count and min(count, len(features)))
    scale = reader.n_rows * abs(means).max()
    values, vectors = _above(pairs, threshold, reader.n_rows, scale)
    weights = (vectors @ features).T
    weights = weights * eigen.signs_of(((backend.to_host(among) - means) @ weights).T)
    return KernelAxes(values, float(scatter.trace()), weights, means @ weights)


def _finite(backend: Backend, means: Array) -> Floats:
    if not (abs(found := backend.to_host(means)) < 1e140).all():
        raise ValueError(TOO_LARGE)
    return found


def _above(pairs: Eigenpairs, threshold: float, n_rows: int, scale: float) -> Eigenpairs:
    """Whatever the threshold, not those that rounding alone could have made."""
    kept = pairs.values > max(threshold * n_rows, 1e-13 * scale)
    if not kept.any():
        raise _nothing_above(threshold, max(pairs.values[0], 0) / n_rows)
    return Eigenpairs(pairs.values[kept], pairs.vectors[kept])


def _nothing_above(threshold: float, largest: float) -> ValueError:
    return ValueError(
        f"No eigenvalue over N is above threshold={threshold:g}; the largest is {largest:.3g}. "
        "The kernel finds the rows all alike: lower sigma or the threshold, or scale X."
    )
