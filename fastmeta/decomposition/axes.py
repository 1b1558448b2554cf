"""The principal axes of a table, by the cheapest exact route for its shape."""

from typing import Any, NamedTuple

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.correlation import CorrelationKernels
from fastmeta.backends.protocol.rescale import RescaleKernels
from fastmeta.data.source import MemorySource
from fastmeta.decomposition import eigen
from fastmeta.decomposition.eigen import Eigenpairs, Operator
from fastmeta.decomposition.scatter import Scatter, spreads_of
from fastmeta.engine.block import spans
from fastmeta.engine.memory import check_memory, fits
from fastmeta.summaries.moments import Floats, Moments
from fastmeta.summaries.rows.reader import RowReader, RowSpan, affine_map, rows_per_step
from fastmeta.summaries.sparse import column_moments, sparse_matrix_of

SQUARES_HELD = 5  # Square matrices alive while one is decomposed.
NARROW = 256  # So few columns are quickest as a covariance matrix, however few the rows.
_EPSILON = float(np.finfo(float).eps)
_GRADED = 1e-7  # Under this share of the largest, an eigenvalue has lost half its digits.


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


def principal_axes(reader: RowReader, count: int, correlation: bool) -> Axes:
    moments = reader.check(column_moments(reader.data))
    spreads = spreads_of(reader, moments, correlation)
    backend, n_rows, n_columns = reader.backend, reader.n_rows, reader.n_columns
    affine = affine_map(n_columns, moments.mean, spreads, moments.scale)
    matrix = sparse_matrix_of(reader.data.source)
    wide = n_columns > max(n_rows, NARROW) and isinstance(reader.data.source, MemorySource)
    side = n_rows if wide else n_columns
    size = 8 * SQUARES_HELD * side**2
    workspace = eigen.workspace_bytes(n_columns, eigen.block_width(count))
    is_thin = matrix is not None and side > NARROW and 10 * count < side
    if (is_thin or not fits(backend, size)) and fits(backend, workspace):
        complete = matrix is not None and (moments.count == n_rows).all()
        multiply = _by_sparse(backend, matrix, affine) if complete else _by_rows(reader, affine)
        pairs = eigen.leading_eigenpairs(backend, multiply, n_columns, count)
        return Axes.of(_without_noise(pairs), moments, spreads)
    what = f"Finding {count:,} components of {n_rows:,} x {n_columns:,} values"
    check_memory(backend, what, size + 24 * count * n_columns * wide, "Ask for fewer.")
    if wide:
        return Axes.of(_of_wide_table(reader, affine, count), moments, spreads)
    return axes_of_scatter(backend, Scatter.of(reader, moments), spreads, count)


def axes_of_scatter(backend: Backend, scatter: Scatter, spreads: Floats, count: int) -> Axes:
    matrix = scatter.products / spreads
    matrix /= spreads[:, None]
    pairs = _of_matrix(backend, backend.xp.asarray(matrix), count)
    if pairs.values[-1] <= _GRADED * pairs.values[0]:
        own = np.sqrt(matrix.diagonal())
        uneven = own.any() and own.max() > 100 * own[own > 0].min()
        pairs = _of_graded_matrix(backend, matrix, own, count) if uneven else _without_noise(pairs)
    return Axes.of(pairs, scatter.moments, spreads, scatter)


def _of_matrix(backend: Backend, matrix: Array, count: int) -> Eigenpairs:
    if not eigen.worth_iterating(len(matrix), count):
        return eigen.all_eigenpairs(backend, matrix, count)

    def multiply(vectors: Array) -> Array:
        bands = spans(len(matrix), rows_per_step(backend, len(matrix)))
        return backend.xp.concatenate([*backend.map(lambda b: matrix[b] @ vectors.T, bands)]).T

    return eigen.leading_eigenpairs(backend, multiply, len(matrix), count)


def _without_noise(pairs: Eigenpairs) -> Eigenpairs:
    noise = _EPSILON * max(pairs.values[0], 0) * (16 + 4 * np.sqrt(pairs.vectors.shape[1]))
    return pairs._replace(values=np.where(pairs.values > noise, pairs.values, 0.0))


def _of_graded_matrix(backend: Backend, matrix: Floats, own: Floats, count: int) -> Eigenpairs:
    """Columns of very different scales: the SVD of a square root keeps the small axes' digits."""
    xp, unit = backend.xp, np.where(own > 0, own, 1.0)
    shape = _without_noise(eigen.all_eigenpairs(backend, xp.asarray(matrix / unit / unit[:, None])))
    root = np.sqrt(shape.values)[:, None] * shape.vectors * own
    order = np.argsort(-own, kind="stable")
    _, lengths, turned = map(backend.to_host, xp.linalg.svd(xp.asarray(root[:, order])))
    squares = lengths**2 * (shape.values > 0)
    return Eigenpairs(squares[:count], turned[:count, np.argsort(order)])


def _of_wide_table(reader: RowReader, affine: Floats, count: int) -> Eigenpairs:
    """The products of the rows have the same eigenvalues, and give the axes as mixes of rows."""
    backend, xp, n_rows = reader.backend, reader.backend.xp, reader.n_rows
    (chunk,) = reader.data.source.chunks()
    values = chunk.values.rows(0, n_rows)
    step = max(rows_per_step(backend, n_rows), min(n_rows, backend.block_rows))
    strips = list(spans(reader.n_columns, step))

    def centred(columns: slice) -> Array:
        out, own = xp.empty((n_rows, columns.stop - columns.start)), affine[:, columns].copy()
        rescale = backend.kernels(RescaleKernels).rescale
        rescale(values.strip(columns), xp.asarray(own), -np.inf, np.inf, out)
        return _without_gaps(reader, out)

    def products_of(columns: slice) -> Array:
        strip, products = centred(columns), xp.zeros((n_rows, n_rows))
        backend.kernels(CorrelationKernels).add_products(strip, strip, products)
        return products

    # Many rows have threads share one product instead, which holds fewer matrices at a time.
    total = xp.zeros((n_rows, n_rows))
    for done, part in enumerate((map if n_rows > 1024 else backend.map)(products_of, strips), 1):
        total += part
        reader.data.report(done, len(strips))
    pairs = _without_noise(_of_matrix(backend, total, count))
    mixes = xp.asarray(pairs.vectors)
    axes = xp.concatenate([*backend.map(lambda columns: mixes @ centred(columns), strips)], axis=1)
    return Eigenpairs(pairs.values, _completed(backend, axes, pairs.values))


def _completed(backend: Backend, axes: Array, squares: Floats) -> Floats:
    """Unit axes. Those past the rank hold only rounding, and are replaced by any that fit."""
    xp, rank = backend.xp, int((squares > 0).sum())
    axes[:rank] /= xp.asarray(np.sqrt(squares[:rank, None]))
    if rank and squares[rank - 1] < _GRADED * squares[0]:
        axes[:rank] = xp.linalg.qr(axes[:rank].T)[0].T
    if rank < len(axes):
        spare = np.random.default_rng(0).standard_normal((len(axes) - rank, axes.shape[1]))
        axes[rank:] = eigen.orthonormal(backend, xp.asarray(spare), axes[:rank])
    return backend.to_host(axes)


def _without_gaps(reader: RowReader, centred: Array) -> Array:
    xp = reader.backend.xp
    return xp.where(xp.isnan(centred), 0.0, centred) if reader.allow_nan else centred


def _by_rows(reader: RowReader, affine: Floats) -> Operator:
    """A pass over the table for each product."""
    backend, mapping = reader.backend, reader.backend.xp.asarray(affine)

    def multiply(vectors: Array) -> Array:
        def of_block(rows: RowSpan) -> Array:
            block = _without_gaps(reader, reader.read(rows, mapping))
            return (vectors @ block.T) @ block

        return sum(backend.map(of_block, reader.blocks()))

    return multiply


def _by_sparse(backend: Backend, matrix: Any, affine: Floats) -> Operator:
    """SciPy's products, on the host. The mean is taken off each product, not off the matrix."""
    scale, mean, spread = affine
    factor, offset = (scale / spread)[:, None], mean / spread
    matrix = matrix.astype(np.float64, copy=False)
    n_bands = int(np.clip(matrix.nnz // (10 * matrix.shape[1] + 10**5), 1, 16))
    bands = [matrix[rows] for rows in spans(matrix.shape[0], -(-matrix.shape[0] // n_bands))]

    def multiply(vectors: Array) -> Array:
        columns = np.ascontiguousarray(backend.to_host(vectors).T)
        weights, shift = columns * factor, offset @ columns

        def of_band(band: Any) -> Any:
            scores = band @ weights - shift
            return (band.T @ scores) * factor - np.outer(offset, scores.sum(axis=0))

        return backend.xp.asarray(sum(backend.map(of_band, bands))).T

    return multiply
