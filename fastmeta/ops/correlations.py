"""Correlation and association between columns."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastmeta.backends import Array
from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import Dataset, as_dataset, compute, like_input
from fastmeta.engine.scheduler import Plan, Summaries
from fastmeta.errors import check_budget
from fastmeta.options import check_choice
from fastmeta.progress import Progress
from fastmeta.summaries.correlation.associations import associate_panels
from fastmeta.summaries.correlation.pearson import Consumer, correlate_panels
from fastmeta.summaries.rows.numeric import InputColumns, with_all_rows

_BYTES_PER_PAIR = 64  # Two positions and a value, and their sorted copies.
_METHODS = ("pearson", "spearman")


class Pairs(NamedTuple):
    i: Array
    j: Array
    r: Array


def _panels(data: Summaries, method: str, consume: Consumer, whole: bool = False) -> Plan[None]:
    if method == "pearson":
        return correlate_panels(data, consume, whole=whole)
    return associate_panels(data, consume, signed=method == "spearman")


def _dtype(data: Summaries) -> np.dtype[Any]:
    is_narrow = data.schema.float32 and data.schema.n_quantitative
    return np.dtype(np.float32 if is_narrow else np.float64)


def _matrix(dataset: Dataset, method: str, data: Summaries) -> Array:
    size, dtype, budget = dataset.shape[1], _dtype(data), data.backend.memory_budget()
    noun, pairs = ("correlation", "correlated") if method in _METHODS else (method, "associated")
    way_out = f"{pairs}_pairs(X, threshold) finds the strong pairs without it."
    what = f"The {noun} matrix of {size:,} columns"
    check_budget(what, dtype.itemsize * size**2, budget, way_out)
    matrix: Array = None

    def store(rows: slice, columns: slice, r: Array) -> None:
        nonlocal matrix
        if len(r) == size:
            matrix = r.astype(dtype, copy=False)
            return
        matrix = data.backend.xp.empty((size, size), dtype) if matrix is None else matrix
        matrix[rows, columns], matrix[columns, rows] = r, r.T

    data.run(_panels(data, method, store, whole=2 * 8 * size**2 <= budget))
    return like_input(data, dataset, matrix)


def _pairs(threshold: float, dataset: Dataset, method: str, data: Summaries) -> Pairs:
    xp, size = data.backend.xp, dataset.shape[1]
    places, values = [], []
    n_found = 0

    def collect(rows: slice, columns: slice, r: Array) -> None:
        nonlocal n_found
        # Copies of a column must pass a threshold of 1, though rounding leaves r just short.
        strong = abs(r) >= min(threshold, 1 - 1e-13)
        i, j = xp.nonzero(xp.triu(strong, 1) if rows == columns else strong)
        n_found += len(i)
        what, budget = f"Listing {n_found:,} pairs", data.backend.memory_budget()
        check_budget(what, _BYTES_PER_PAIR * n_found, budget, "Raise the threshold.")
        places.append((i + rows.start) * size + j + columns.start)
        values.append(r[i, j])

    data.run(_panels(data, method, collect))
    flat = xp.concatenate(places)
    order = xp.argsort(flat)
    pairs = flat[order] // size, flat[order] % size, xp.concatenate(values)[order]
    i, j, r = (like_input(data, dataset, array) for array in pairs)
    return Pairs(i, j, r.astype(_dtype(data)))


def _run(
    job: Callable[[Dataset, str, Summaries], Any],
    dataset: Dataset,
    method: str,
    name: str,
    backend: str | None,
    progress: Progress,
) -> Any:
    return compute(
        dataset,
        partial(job, dataset, method),
        name=name,
        backend=backend,
        progress=progress,
        seconds_per_value=(5e-9 if method == "pearson" else 2e-8) + 2e-11 * dataset.shape[1],
        rereads=True,
    )


def _over(threshold: float) -> Callable[[Dataset, str, Summaries], Pairs]:
    if not isinstance(threshold, Real) or not 0 <= float(threshold) <= 1:
        raise ValueError(f"threshold must be a number from 0 to 1; got {threshold!r}.")
    return partial(_pairs, threshold)


def correlation(
    X: Any,
    *,
    method: str = "pearson",
    ignore: ColumnKeys = None,
    backend: str | None = None,
    progress: Progress = None,
) -> Array:
    """The (M, M) matrix of correlations, each on the rows where both columns are present.

    An entry is NaN if either column is constant on those rows.

    Parameters
    ----------
    method : "pearson" or "spearman"
        Spearman's is the correlation of the ranks on those rows. Ties get their mean rank.

    Examples
    --------
    >>> import fastmeta as fm
    >>> fm.ops.correlation([[1, 3], [2, 1], [3, 2], [None, 9]]).round(6)
    array([[ 1. , -0.5],
           [-0.5,  1. ]])
    """
    check_choice("method", method, _METHODS)
    dataset = InputColumns.of(X, ignore, progress).numbers("correlation")
    return _run(_matrix, dataset, method, "correlation", backend, progress)


def correlated_pairs(
    X: Any,
    threshold: float,
    *,
    method: str = "pearson",
    ignore: ColumnKeys = None,
    backend: str | None = None,
    progress: Progress = None,
) -> Pairs:
    """The pairs of columns with ``abs(r) >= threshold``, found without forming the M x M matrix.

    ``associated_pairs`` does the same for a table with qualitative columns.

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
    job, method = _over(threshold), check_choice("method", method, _METHODS)
    dataset = InputColumns.of(X, ignore, progress).numbers("correlated_pairs")
    pairs: Pairs = _run(job, dataset, method, "correlated_pairs", backend, progress)
    return pairs


def associations(
    X: Any,
    *,
    categorical: ColumnKeys = None,
    ignore: ColumnKeys = None,
    backend: str | None = None,
    progress: Progress = None,
) -> Array:
    """The (M, M) matrix of how strongly columns of any kinds are tied, from 0 to 1.

    For two quantitative columns it is the absolute value of Spearman's correlation; for one of each
    kind, the correlation ratio; for two qualitative ones, Cramér's V with Bergsma's correction of
    its bias. Each is taken on the rows where both columns are present, and is 0 if either is
    constant there. The diagonal is 1.

    Examples
    --------
    >>> import fastmeta as fm
    >>> table = {"size": [1, 2, 8, 9], "price": [9, 7, 3, 5], "kind": ["a", "a", "b", "b"]}
    >>> fm.ops.associations(table).round(2)
    array([[1.  , 0.8 , 0.99],
           [0.8 , 1.  , 0.89],
           [0.99, 0.89, 1.  ]])
    """
    dataset = as_dataset(X, categorical=categorical, ignore=ignore, progress=progress)
    return _run(_matrix, with_all_rows(dataset), "association", "associations", backend, progress)


def associated_pairs(
    X: Any,
    threshold: float,
    *,
    categorical: ColumnKeys = None,
    ignore: ColumnKeys = None,
    backend: str | None = None,
    progress: Progress = None,
) -> Pairs:
    """``correlated_pairs`` for ``associations``: the pairs that reach the threshold.

    Examples
    --------
    >>> import fastmeta as fm
    >>> table = {"size": [1, 2, 8, 9], "price": [9, 7, 3, 5], "kind": ["a", "a", "b", "b"]}
    >>> fm.ops.associated_pairs(table, 0.9)[:2]
    (array([0]), array([2]))
    """
    job = _over(threshold)
    dataset = with_all_rows(
        as_dataset(X, categorical=categorical, ignore=ignore, progress=progress)
    )
    pairs: Pairs = _run(job, dataset, "association", "associated_pairs", backend, progress)
    return pairs
