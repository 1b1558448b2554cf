"""Sparse matrices, for the transformers whose time must follow the stored values."""

from typing import Any

from fastmeta.data.source import MemorySource, Source
from fastmeta.data.values import SparseMatrix
from fastmeta.engine.scheduler import Summaries
from fastmeta.summaries.entries.table import Entries, canonical, matrix_of
from fastmeta.summaries.moments import Moments, moments, moments_of_entries
from fastmeta.summaries.pooling import pooled

__all__ = ["canonical", "column_moments", "sparse_matrix_of"]


def sparse_matrix_of(source: Source) -> Any:
    """The quantitative attributes as canonical CSR floats; None unless the input is sparse."""
    values = source.chunk.values if isinstance(source, MemorySource) else None
    return matrix_of(values) if isinstance(values, SparseMatrix) else None


def column_moments(data: Summaries) -> Moments:
    """Counts, means, squared deviations and extremes, with all classes as one."""
    matrix = sparse_matrix_of(data.source)
    return pooled(data[moments] if matrix is None else moments_of_entries(Entries.of(matrix)))
