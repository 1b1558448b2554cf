"""Sparse matrices, for the calls whose time must follow the stored values and not the shape."""

from typing import Any

import numpy as np

from fastmeta.backends.protocol import moments as fields
from fastmeta.data.source import MemorySource, Source
from fastmeta.engine.scheduler import Summaries
from fastmeta.summaries.moments import Floats, Moments, empty_state, moments, safe_scale
from fastmeta.summaries.pooling import pooled


def sparse_matrix_of(source: Source) -> Any:
    """The quantitative attributes as canonical CSR floats; None unless the input is sparse."""
    values: Any = source.chunk.values if isinstance(source, MemorySource) else None
    if not hasattr(getattr(values, "array", None), "tocsr"):
        return None
    matrix = values.array
    if values.n_columns != matrix.shape[1]:
        matrix = matrix[:, values.columns]
    return canonical(matrix)


def canonical(matrix: Any) -> Any:
    """A CSR matrix of floats with no entry stored twice. It may be the matrix itself."""
    matrix = matrix if matrix.dtype in (np.float32, np.float64) else matrix.astype(np.float64)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def column_moments(data: Summaries) -> Moments:
    """Counts, means, squared deviations and extremes, with all classes as one."""
    matrix = sparse_matrix_of(data.source)
    return pooled(data[moments] if matrix is None else _sparse_moments(matrix))


def _sparse_moments(matrix: Any) -> Moments:
    """The stored values are one class, and the zeros another."""
    n_rows, n_columns = matrix.shape
    finite = np.isfinite(matrix.data)
    columns, values = matrix.indices[finite], matrix.data[finite].astype(np.float64)

    def by_column(weights: Floats | None, places: Any = columns) -> Any:
        return np.bincount(places, weights, n_columns)

    state = empty_state(n_columns, 2)
    stored, zeros = state[:, 0].T, state[:, 1].T
    zeros[fields.COUNT] = n_rows - by_column(None, matrix.indices)
    zeros[fields.MINIMUM : fields.MAXIMUM + 1, zeros[fields.COUNT] > 0] = 0
    stored[fields.COUNT] = by_column(None)
    stored[fields.INFINITE] = by_column(None, matrix.indices[np.isinf(matrix.data)])
    np.minimum.at(stored[fields.MINIMUM], columns, values)
    np.maximum.at(stored[fields.MAXIMUM], columns, values)
    scale = safe_scale(Moments(state, np.ones(n_columns)))
    values *= scale[columns]
    stored[fields.MEAN] = by_column(values) / np.maximum(stored[fields.COUNT], 1)
    stored[fields.M2] = by_column((values - stored[fields.MEAN][columns]) ** 2)
    return Moments(state, scale)
