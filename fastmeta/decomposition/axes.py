"""The principal axes of a table, by the cheapest exact route for its shape."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.correlation import CorrelationKernels
from fastmeta.backends.protocol.rescale import RescaleKernels
from fastmeta.data.source import MemorySource
from fastmeta.decomposition import eigen, graded
from fastmeta.decomposition.eigen import Eigenpairs, Operator
from fastmeta.decomposition.scatter import Scatter, moments_of, spreads_of
from fastmeta.engine.block import spans
from fastmeta.engine.memory import check_memory, fits
from fastmeta.summaries.moments import Floats, Moments
from fastmeta.summaries.rows.reader import RowReader, RowSpan, affine_map, rows_per_step
from fastmeta.summaries.sparse import sparse_matrix_of
from fastmeta.summaries.weighted.weights import Weights

SQUARES_HELD = 5  # Square matrices alive while one is decomposed.
NARROW = 256  # So few columns are quickest as a covariance matrix, however few the rows.


class Axes(NamedTuple):
    squares: Floats
    """The sum of squared scores along each axis, descending. Exactly 0 past the table's rank."""
    directions: Floats
    total: float
    """The same over all axes."""
    moments: Moments
    spreads: Floats
    scatter: Scatter | None

    @classmethod
    def of(
        cls, pairs: Eigenpairs, moments: Moments, spreads: Floats, scatter: Any = None
    ) -> "Axes":
        directions = pairs.vectors * eigen.signs_of(pairs.vectors)[:, None]
        total = float((moments.m2 / spreads / spreads).sum())
        return cls(pairs.values, directions, total, moments, spreads, scatter)

    def left_over(self, count: int) -> float:
        """The sum of squared scores along all axes but the first so many."""
        kept = Eigenpairs(self.squares[:count], self.directions[:count])
        return graded.left_over(kept, np.sqrt(self.moments.m2) / self.spreads)


def principal_axes(
    reader: RowReader, count: int, correlation: bool, weights: Weights | None = None
) -> Axes:
    moments = moments_of(reader, weights)
    # Rows that are times these have the weighted products.
    roots = None if weights is None else np.sqrt(weights.in_rows)
    spreads = spreads_of(reader, moments, correlation)
    backend, n_rows, n_columns = reader.backend, reader.n_rows, reader.n_columns
    affine = affine_map(n_columns, moments.mean, spreads, moments.scale)
    matrix = sparse_matrix_of(reader.data.source)
    wide = n_columns > max(n_rows, NARROW) and isinstance(reader.data.source, MemorySource)
    side = n_rows if wide else n_columns
    size = 8 * SQUARES_HELD * side**2
    workspace = eigen.workspace_bytes(n_columns, eigen.block_width(count))
    n_counted = n_rows if weights is None else weights.n_rows
    lengths = np.sqrt(moments.m2) / spreads, abs(moments.mean) * n_counted**0.5 / spreads
    is_thin = matrix is not None and side > NARROW and 10 * count < side
    if (is_thin or not fits(backend, size)) and fits(backend, workspace):
        if matrix is not None and np.isfinite(matrix.data).all():
            multiply = _by_sparse(backend, matrix, affine, roots)
        else:
            multiply = _by_rows(reader, affine, roots)
        solve = graded.by_lanczos(backend, multiply, lengths[0])
        return Axes.of(graded.by_deflation(backend, solve, *lengths, count), moments, spreads)
    what = f"Finding {count:,} components of {n_rows:,} x {n_columns:,} values"
    check_memory(backend, what, size + 24 * count * n_columns * wide, "Ask for fewer.")
    if wide:
        solve = partial(_of_wide_table, reader, affine, roots)
        return Axes.of(graded.by_deflation(backend, solve, *lengths, count), moments, spreads)
    return axes_of_scatter(backend, Scatter.of(reader, moments, weights), spreads, count)


def axes_of_scatter(backend: Backend, scatter: Scatter, spreads: Floats, count: int) -> Axes:
    matrix = scatter.products / spreads
    matrix /= spreads[:, None]
    pairs = _of_matrix(backend, backend.xp.asarray(matrix), count)
    norms = np.sqrt(matrix.diagonal())
    if graded.is_graded(pairs.values, norms):
        pairs = graded.of_graded_matrix(backend, matrix, norms, count)
    else:
        pairs = graded.without_noise(pairs)
    pairs = graded.sharpened(backend, lambda axes: axes @ backend.xp.asarray(matrix), pairs, norms)
    return Axes.of(_with_fixed_null_axes(pairs, norms), scatter.moments, spreads, scatter)


def _with_fixed_null_axes(pairs: Eigenpairs, norms: Floats) -> Eigenpairs:
    """Where several axes past the rank would fit, the order of the rows must not choose them."""
    (values, axes), rank = pairs, np.count_nonzero(pairs.values)
    if rank == len(values) or np.count_nonzero(norms) - rank < 2:
        return pairs
    spare = np.random.default_rng(0).standard_normal(axes[rank:].shape)
    null = np.linalg.qr(graded.outside(spare, axes[:rank]).T)[0].T
    return Eigenpairs(values, np.r_[axes[:rank], null])


def _of_matrix(backend: Backend, matrix: Array, count: int) -> Eigenpairs:
    if not eigen.worth_iterating(len(matrix), count):
        return eigen.all_eigenpairs(backend, matrix, count)

    def multiply(vectors: Array) -> Array:
        bands = spans(len(matrix), rows_per_step(backend, len(matrix)))
        return backend.xp.concatenate([*backend.map(lambda b: matrix[b] @ vectors.T, bands)]).T

    return eigen.leading_eigenpairs(backend, multiply, len(matrix), count)


def _of_wide_table(
    reader: RowReader,
    affine: Floats,
    roots: Floats | None,
    count: int,
    known: Array,
    rounding: float,
) -> Eigenpairs:
    """The products of the rows have the same eigenvalues, and give the axes as mixes of rows."""
    backend, xp, n_rows = reader.backend, reader.backend.xp, reader.n_rows
    (chunk,) = reader.data.source.chunks()
    values = chunk.values.rows(0, n_rows)
    step = max(rows_per_step(backend, n_rows), min(n_rows, backend.block_rows))
    strips = list(spans(reader.n_columns, step))
    taken_off: list[Array] = []

    def centred(columns: slice) -> Array:
        out, own = xp.empty((n_rows, columns.stop - columns.start)), affine[:, columns].copy()
        rescale = backend.kernels(RescaleKernels).rescale
        rescale(values.strip(columns), xp.asarray(own), -np.inf, np.inf, out)
        out = _weighted(xp, _without_gaps(reader, out), roots)
        for scores in taken_off:
            out -= scores @ known[:, columns]
        return out

    def products_of(columns: slice) -> Array:
        strip, products = centred(columns), xp.zeros((n_rows, n_rows))
        backend.kernels(CorrelationKernels).add_products(strip, strip, products)
        return products

    for _ in range(2 if len(known) else 0):  # As in graded.outside.
        taken_off.append(sum(backend.map(lambda own: centred(own) @ known[:, own].T, strips)))
    # Many rows have threads share one product instead, which holds fewer matrices at a time.
    total = xp.zeros((n_rows, n_rows))
    for done, part in enumerate((map if n_rows > 1024 else backend.map)(products_of, strips), 1):
        total += part
        if not len(known):
            reader.data.report(done, len(strips))
    squares, mixes = graded.without_noise(
        _of_matrix(backend, total, min(count, n_rows)), rounding**2
    )
    mixes = xp.asarray(mixes / np.sqrt(np.where(squares > 0, squares, np.inf))[:, None])
    axes = xp.concatenate([*backend.map(lambda columns: mixes @ centred(columns), strips)], axis=1)
    axes, rank = graded.outside(axes, known), np.count_nonzero(squares)
    if rank and squares[rank - 1] < graded.GRADED * squares[0]:
        axes[:rank] = graded.straightened(backend, axes[:rank])
    return Eigenpairs(squares, backend.to_host(axes))


def _without_gaps(reader: RowReader, centred: Array) -> Array:
    xp = reader.backend.xp
    return xp.where(xp.isnan(centred), 0.0, centred) if reader.allow_nan else centred


def _weighted(xp: Any, centred: Array, roots: Floats | None) -> Array:
    if roots is None:
        return centred
    factors = xp.asarray(roots)[:, None]
    return xp.where(factors > 0, centred, 0.0) * factors


def _by_rows(reader: RowReader, affine: Floats, roots: Floats | None) -> Operator:
    """A pass over the table for each product."""
    backend, mapping = reader.backend, reader.backend.xp.asarray(affine)

    def multiply(vectors: Array) -> Array:
        def of_block(rows: RowSpan) -> Array:
            block = _without_gaps(reader, reader.read(rows, mapping))
            block = _weighted(backend.xp, block, None if roots is None else roots[rows.span])
            return (vectors @ block.T) @ block

        return sum(backend.map(of_block, reader.blocks()))

    return multiply


def _by_sparse(backend: Backend, matrix: Any, affine: Floats, roots: Floats | None) -> Operator:
    """SciPy's products, on the host. The mean is taken off each product, not off the matrix."""
    scale, mean, spread = affine
    factor, offset = (scale / spread)[:, None], mean / spread
    matrix = matrix.astype(np.float64, copy=False)
    n_bands = int(np.clip(matrix.nnz // (10 * matrix.shape[1] + 10**5), 1, 16))
    bands = [
        (rows, matrix[rows]) for rows in spans(matrix.shape[0], -(-matrix.shape[0] // n_bands))
    ]

    def multiply(vectors: Array) -> Array:
        columns = np.ascontiguousarray(backend.to_host(vectors).T)
        weights, shift = columns * factor, offset @ columns

        def of_band(part: tuple[slice, Any]) -> Any:
            rows, band = part
            scores = band @ weights - shift
            if roots is not None:
                scores *= roots[rows, None] ** 2
            return (band.T @ scores) * factor - np.outer(offset, scores.sum(axis=0))

        return backend.xp.asarray(sum(backend.map(of_band, bands))).T

    return multiply
