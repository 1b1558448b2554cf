"""ReliefF (Kononenko 1994): features are scored among near rows, so that interactions show."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.relief import ReliefKernels
from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import as_dataset, compute, like_input, require_classes
from fastmeta.engine.scheduler import Plan, Summaries
from fastmeta.options import as_generator, check_count
from fastmeta.progress import Progress, Report, reporter
from fastmeta.summaries.distances import Consumer, Points, Sweep, sweep_seconds
from fastmeta.summaries.rows.points import labels_of, unit_table


def relieff(
    X: Any,
    y: Any = None,
    *,
    n_neighbors: int = 10,
    sample: int | None = None,
    random_state: Any = None,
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

    Parameters
    ----------
    X : array, data frame, sparse matrix, path, Dask collection or Dataset
    y : labels, or a column's name or position
    n_neighbors : int
        The nearest rows taken from each class. Rows that tie for the last places share them.
    sample : int, optional
        Visit only this many rows, drawn by ``random_state``. Their neighbours come from all rows.
    random_state : int or Generator, optional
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
    dataset = as_dataset(X, y, task=task, categorical=categorical, ignore=ignore)
    require_classes(dataset, "relieff")
    n_rows = dataset.shape[0]
    queries = np.arange(n_rows, dtype=np.int64)
    if sample is not None and sample < n_rows:
        queries = np.sort(as_generator(random_state).choice(queries, sample, False))

    def job(data: Summaries) -> Array:
        with reporter(progress, "relieff") as report:
            scores = data.run(_scores(data, queries, min(int(n_neighbors), n_rows), report))
        return like_input(data, dataset, scores)

    rate = sweep_seconds(len(queries), *dataset.shape) / (n_rows * dataset.shape[1])
    return compute(dataset, job, name="relieff", backend=backend, seconds_per_value=rate)


class _Contrasts(Consumer):
    def __init__(
        self, backend: Backend, points: Points, n_neighbors: int, advance: Callable[[int], object]
    ) -> None:
        super().__init__(backend)
        self.points, self.n_neighbors = points.values, n_neighbors
        self.n_done, self.advance = 0, advance
        starts = np.cumsum([0, *np.bincount(points.labels)], dtype=np.int64)
        self.starts = backend.xp.asarray(starts)
        self.total = backend.xp.zeros(points.values.shape[1])

    def read(self, queries: Array, distances: Array) -> tuple[Array, int]:
        contrast = self.backend.kernels(ReliefKernels).contrast_neighbours
        return contrast(self.points, self.starts, queries, distances, self.n_neighbors).sum(
            axis=0
        ), len(queries)

    def add(self, piece: tuple[Array, int]) -> None:
        self.total += piece[0]
        self.n_done += piece[1]
        self.advance(self.n_done)


def _scores(data: Summaries, queries: Any, n_neighbors: int, report: Report) -> Plan[Array]:
    if data.schema.n_groups < 2:
        return data.backend.xp.zeros(data.schema.n_attributes)
    xp, labels = data.backend.xp, (yield from labels_of(data))
    order = np.argsort(labels, kind="stable")
    table = xp.ascontiguousarray((yield from unit_table(data, "relieff")).T[xp.asarray(order)])
    points = Points.of(data.backend, table, labels[order])
    contrasts = yield from Sweep(points, queries).feed(
        _Contrasts, points, n_neighbors, lambda done: report(done, len(queries))
    )
    return contrasts.total / len(queries)
