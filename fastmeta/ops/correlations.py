"""Pearson correlation between columns."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastmeta.backends import Array
from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import compute, like_input
from fastmeta.engine.scheduler import Summaries
from fastmeta.errors import check_budget
from fastmeta.progress import Progress
from fastmeta.summaries.correlation.pearson import correlate_panels
from fastmeta.summaries.rows.numeric import InputColumns

_BYTES_PER_PAIR = 64  # Two positions and a value, and their sorted copies.


class Pairs(NamedTuple):
    i: Array
    j: Array
    r: Array


def _seconds_per_value(n_columns: int) -> float:
    return 5e-9 + 2e-11 * n_columns


def correlation(
    X: Any, *, ignore: ColumnKeys = None, backend: str | None = None, progress: Progress = None
) -> Array:
    """The (M, M) matrix of Pearson correlations, each on the rows where both columns are present.

    An entry is NaN if either column is constant on those rows.

    Examples
    --------
    >>> import fastmeta as fm
    >>> fm.ops.correlation([[1, 3], [2, 1], [3, 2], [None, 9]]).round(6)
    array([[ 1. , -0.5],
           [-0.5,  1. ]])
    """
    dataset = InputColumns.of(X, ignore, progress).numbers("correlation")
    size = dataset.shape[1]

    def job(data: Summaries) -> Array:
        dtype = np.dtype(np.float32 if data.schema.float32 else np.float64)
        budget = data.backend.memory_budget()
        way_out = "correlated_pairs(X, threshold) finds the strong pairs without it."
        check_budget(
            f"The correlation matrix of {size:,} columns", dtype.itemsize * size**2, budget, way_out
        )
        matrix: Array = None

        def store(rows: slice, columns: slice, r: Array) -> None:
            nonlocal matrix
            if len(r) == size:
                matrix = r.astype(dtype, copy=False)
                return
            matrix = data.backend.xp.empty((size, size), dtype) if matrix is None else matrix
            matrix[rows, columns], matrix[columns, rows] = r, r.T

        data.run(correlate_panels(data, store, whole=2 * 8 * size**2 <= budget))
        return like_input(data, dataset, matrix)

    cost = _seconds_per_value(size)
    return compute(
        dataset,
        job,
        name="correlation",
        backend=backend,
        progress=progress,
        seconds_per_value=cost,
        rereads=True,
    )


def correlated_pairs(
    X: Any,
    threshold: float,
    *,
    ignore: ColumnKeys = None,
    backend: str | None = None,
    progress: Progress = None,
) -> Pairs:
    """The pairs of columns with ``abs(r) >= threshold``, found without forming the M x M matrix.

    Returns
    -------
    i, j, r : arrays
        The places that the pairs have in ``correlation``'s matrix, with ``i < j`` and sorted by
        them, and the correlations. Ignored columns are not counted.

    Examples
    --------
    >>> import fastmeta as fm
    >>> i, j, r = fm.ops.correlated_pairs([[1, 5, 2], [2, 1, 4], [3, 4, 6]], 0.9)
    >>> i, j, r.round(6)
    (array([0]), array([2]), array([1.]))
    """
    if not isinstance(threshold, Real) or not 0 <= float(threshold) <= 1:
        raise ValueError(f"threshold must be a number from 0 to 1; got {threshold!r}.")
    dataset = InputColumns.of(X, ignore, progress).numbers("correlated_pairs")

    def job(data: Summaries) -> Pairs:
        xp, size = data.backend.xp, data.schema.n_quantitative
        places, values = [], []
        n_found = 0

        def collect(rows: slice, columns: slice, r: Array) -> None:
            nonlocal n_found
            # Copies of a column must pass a threshold of 1, though rounding leaves r just short.
            strong = abs(r) >= min(threshold, 1 - 1e-13)
            i, j = xp.nonzero(xp.triu(strong, 1) if rows == columns else strong)
            n_found += len(i)
            budget = data.backend.memory_budget()
            check_budget(
                f"Listing {n_found:,} pairs",
                _BYTES_PER_PAIR * n_found,
                budget,
                "Raise the threshold.",
            )
            places.append((i + rows.start) * size + j + columns.start)
            values.append(r[i, j])

        data.run(correlate_panels(data, collect))
        flat = xp.concatenate(places)
        order = xp.argsort(flat)
        r = xp.concatenate(values)[order].astype(np.float32 if data.schema.float32 else np.float64)
        found = flat[order] // size, flat[order] % size, r
        return Pairs(*(like_input(data, dataset, array) for array in found))

    cost = _seconds_per_value(dataset.shape[1])
    return compute(
        dataset,
        job,
        name="correlated_pairs",
        backend=backend,
        progress=progress,
        seconds_per_value=cost,
        rereads=True,
    )
