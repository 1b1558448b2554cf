"""ReliefF (Kononenko 1994) and RReliefF (Robnik-Šikonja and Kononenko 2003).

Features are scored among near rows, so that interactions show.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.distances import PANEL_ROWS
from fastmeta.backends.protocol.relief import ReliefKernels, WeightedRows
from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import compute, like_input
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Summaries
from fastmeta.options import as_generator, check_count
from fastmeta.progress import Progress, Report, reporter
from fastmeta.selection.weighing import open_weighted, warn_of_large_counts, weighed
from fastmeta.summaries.distances import Consumer, Points, Sweep, sweep_seconds
from fastmeta.summaries.geometry.responses import responses
from fastmeta.summaries.rows.points import labels_of, unit_table, unit_table_bytes
from fastmeta.summaries.weighted.weights import Weights

ROUNDING = 1e-12


def relieff(
    X: Any,
    y: Any = None,
    *,
    n_neighbors: int = 10,
    sample: int | None = None,
    random_state: Any = None,
    sample_weight: Any = None,
    task: str = "auto",
    categorical: ColumnKeys = None,
    ignore: ColumnKeys = None,
    backend: str | None = None,
    progress: Progress = None,
) -> Array:
    """How much more each feature differs between near rows of other classes than of the same one.

    Numbers differ by their distance over their range, and levels by 0 or 1. Two rows are as far
    apart as their mean difference in the features that both have. The time grows with the square
    of the rows, unless ``sample`` is given.

    A continuous target gets RReliefF: how much more the feature differs between near rows whose
    targets differ, than between those whose targets agree.

    Parameters
    ----------
    X : array, data frame, sparse matrix, path, Dask collection or Dataset
    y : labels, numbers, or a column's name or position
    n_neighbors : int
        The nearest rows taken from each class. Rows that tie for the last places share them.
    sample : int, optional
        Visit only this many rows, drawn by ``random_state``. Their neighbours come from all rows.
    random_state : int or Generator, optional
    sample_weight : array of shape (n_rows,), or a column's name or position, optional
        Whole numbers count rows, so that a row's copies are its nearest neighbours. Other weights
        leave the neighbours as they are, and weigh them.
    task, categorical, ignore, backend, progress
        As in ``fastmeta.characterize``.

    Returns
    -------
    array of shape (n_features,)
        From -1 to 1. An irrelevant feature scores about 0.

    Examples
    --------
    >>> import numpy as np, fastmeta as fm
    >>> X = np.random.default_rng(0).normal(size=(300, 6))
    >>> np.flatnonzero(fm.selection.relieff(X, X[:, 1] * X[:, 4] > 0) > 0.02)
    array([1, 4])
    """
    check_count("n_neighbors", n_neighbors)
    if sample is not None:
        check_count("sample", sample)
    dataset, given = open_weighted("relieff", X, y, sample_weight, task, categorical, ignore)
    n_rows = dataset.shape[0]

    @cache  # A job may run twice, and must then visit the same rows.
    def queries_among(n_rows: int) -> NDArray[np.int64]:
        every = np.arange(n_rows, dtype=np.int64)
        if sample is None or sample >= n_rows:
            return every
        return np.sort(as_generator(random_state).choice(every, sample, False))

    def job(data: Summaries) -> Array:
        data, weights = weighed(data, given)
        warn_of_large_counts(weights, n_neighbors, "most have only their own copies as neighbours")
        queries = queries_among(data.schema.n_rows)
        with reporter(progress, "relieff") as report:
            scores = _scores(data, weights, queries, int(n_neighbors), report)
        return like_input(data, dataset, scores)

    rate = sweep_seconds(min(sample or n_rows, n_rows), *dataset.shape) / math.prod(dataset.shape)
    return compute(dataset, job, name="relieff", backend=backend, seconds_per_value=rate)


class _Total(Consumer):
    def __init__(
        self,
        backend: Backend,
        term: Callable[[Array, Array], Array],
        advance: Callable[[int], object],
    ) -> None:
        super().__init__(backend)
        self.term, self.advance = term, advance
        self.total: Array = 0.0
        self.n_done = 0

    def read(self, queries: Array, distances: Array) -> tuple[Array, int]:
        return self.term(queries, distances), len(queries)

    def add(self, piece: tuple[Array, int]) -> None:
        self.total += piece[0]
        self.n_done += piece[1]
        self.advance(self.n_done)


def _scores(
    data: Summaries, weights: Weights | None, queries: Any, n_neighbors: int, report: Report
) -> Array:
    backend, xp, kernels = data.backend, data.backend.xp, data.backend.kernels(ReliefKernels)
    y = data[responses] if data.schema.target.task == "regression" else None
    if data.schema.n_groups < 2 and (y is None or not y.any()):
        return xp.zeros(data.schema.n_attributes)
    schema = data.schema
    size = unit_table_bytes(schema) + 8 * PANEL_ROWS * schema.n_attributes  # Panels are whole.
    what = f"Holding {schema.n_rows:,} x {schema.n_attributes:,} values for relieff"
    check_memory(backend, what, size, "Raise the budget, or select on a sample of the rows.")
    labels = data.run(labels_of(data))
    order = np.argsort(labels, kind="stable")
    table = xp.ascontiguousarray(data.run(unit_table(data, "relieff")).T[xp.asarray(order)])
    copies, shares = np.ones(len(order), np.int64), np.ones(len(order))
    if weights is not None and weights.are_counts:
        copies = weights.whole[order]
    elif weights is not None:
        shares = weights.positive[order]
    starts = np.cumsum([0, *np.bincount(labels)], dtype=np.int64)
    rows = WeightedRows.of(backend, table, starts, copies, shares)
    if y is None:
        kernel = partial(kernels.contrast_neighbours, rows)
    else:
        kernel = partial(kernels.weigh_by_response, rows, xp.asarray(y))
    term = partial(kernel, n_neighbors=min(n_neighbors, int(copies.sum())))
    sweep = Sweep(Points.of(backend, table, labels[order]), queries)
    total = data.run(sweep.feed(_Total, term, lambda done: report(done, len(queries)))).total
    if y is None:
        return total / float((copies * shares)[queries].sum())
    # The mean differences of the feature where the target differs, and where it does not.
    unlike, alike = total[:2], total[2:] - total[:2]
    least = ROUNDING * total[3]
    means = [
        xp.where(w > least, own / xp.where(w > least, w, 1.0), 0.0) for own, w in (unlike, alike)
    ]
    return means[0] - means[1]
