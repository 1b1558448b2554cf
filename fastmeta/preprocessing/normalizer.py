"""Rows of unit norm."""

from typing import Any, Self

import numpy as np

from fastmeta.backends import Array
from fastmeta.backends.protocol.rescale import RescaleKernels
from fastmeta.data.roles import ColumnKeys
from fastmeta.estimator import Input
from fastmeta.options import check_choice
from fastmeta.preprocessing.base import NumericTransformer, sparse_copy
from fastmeta.summaries.rows.numeric import InputColumns, Mask
from fastmeta.summaries.rows.reader import RowReader, RowSpan, affine_map

_POWERS = {"l1": 1.0, "l2": 2.0, "max": np.inf}


class Normalizer(NumericTransformer):
    """Each row's numeric values over their norm. It needs no ``fit``, and keeps a matrix sparse.

    A row of zeros stays as it is. NaN stays, and does not count.

    Parameters
    ----------
    norm : "l1", "l2" or "max"
    categorical : names, positions or a mask, optional
        Numeric columns to pass through, as text, booleans and dates are.

    Examples
    --------
    >>> import fastmeta as fm
    >>> fm.preprocessing.Normalizer().transform([[3, 4], [0, 0]])
    array([[0.6, 0.8],
           [0. , 0. ]])
    """

    def __init__(
        self, norm: str = "l2", *, categorical: ColumnKeys = None, backend: str | None = None
    ) -> None:
        self.norm, self.categorical, self.backend = norm, categorical, backend

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Record the columns, so that ``transform`` can refuse others. No value is read."""
        check_choice("norm", self.norm, _POWERS)
        survey = self._survey(X, y)
        self.scaled_ = self._choose(survey)
        self._remember(survey)
        return self

    def _transform_chunk(self, given: Input) -> Any:
        power = _POWERS[check_choice("norm", self.norm, _POWERS)]
        chosen = (
            self.scaled_ if hasattr(self, "scaled_") else self._choose(InputColumns.of(given.table))
        )
        if (matrix := sparse_copy(given, "Normalizer")) is not None:
            _normalize_sparse(matrix, chosen, power)
            return matrix.asformat(given.table.format)

        def fill(reader: RowReader, rows: RowSpan, out: Array) -> None:
            reader.read(rows, reader.backend.xp.asarray(affine_map(reader.n_columns)), out)
            reader.backend.kernels(RescaleKernels).normalize(out, power)

        return self._map_dense(given, chosen, fill, "C")


def _normalize_sparse(matrix: Any, chosen: Mask, power: float) -> None:
    counts = np.diff(matrix.indptr)
    counts, starts = counts[counts > 0], matrix.indptr[:-1][counts > 0]

    def of_its_row(operation: np.ufunc, values: Any) -> Any:
        totals = operation.reduceat(values, starts)
        return np.repeat(np.where(totals > 0, totals, 1), counts)

    changed = chosen[matrix.indices]
    sizes = np.fmax(np.abs(matrix.data, dtype=np.float64), 0) * changed
    peaks = of_its_row(np.maximum, sizes)
    norms = 1 if power == np.inf else of_its_row(np.add, (sizes / peaks) ** power) ** (1 / power)
    np.copyto(matrix.data, matrix.data / peaks / norms, where=changed)
