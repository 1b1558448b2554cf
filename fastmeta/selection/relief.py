"""ReliefF (Kononenko 1994): features are scored among near rows, so that interactions show."""

from typing import Any

import numpy as np

from fastmeta.backends import Array
from fastmeta.backends.protocol.relief import ReliefKernels
from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.block import spans
from fastmeta.engine.dataset import as_dataset, compute, like_input, require_classes
from fastmeta.engine.memory import allowance
from fastmeta.engine.scheduler import Summaries
from fastmeta.options import as_generator, check_count
from fastmeta.progress import Progress, Report, reporter
from fastmeta.summaries.rows.attributes import targets
from fastmeta.summaries.rows.points import unit_table

SECONDS_PER_DIFFERENCE = 1.5e-10
MIN_QUERIES = 32  # In a task, to repay the packing of the rows.
MIN_TASKS = 8
MAX_DIFFERENCES = 3 * 10**9  # In a task on the CPU, which Ctrl-C has to wait for.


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
            scores = _scores(data, queries, min(int(n_neighbors), n_rows), report)
        return like_input(data, dataset, scores)

    cost = len(queries) * SECONDS_PER_DIFFERENCE
    return compute(dataset, job, name="relieff", backend=backend, seconds_per_value=cost)


def _scores(data: Summaries, queries: Any, n_neighbors: int, report: Report) -> Array:
    backend, xp, kernels = data.backend, data.backend.xp, data.backend.kernels(ReliefKernels)
    if data.schema.n_groups < 2:
        return xp.zeros(data.schema.n_attributes)
    labels = data[targets].labels
    by_class = xp.asarray(np.argsort(labels[labels >= 0], kind="stable"))
    points = xp.ascontiguousarray(unit_table(data, "relieff").T[by_class])
    starts = xp.asarray(np.cumsum([0, *data.schema.target.class_counts], dtype=np.int64))
    is_gappy = xp.isnan(points.sum(axis=0))
    n_complete = len(is_gappy) - int(is_gappy.sum())
    present = (~xp.isnan(points))[:, xp.flatnonzero(is_gappy)].astype(np.float32)
    plain = not present.size and bool(points.max() <= 1)

    def contrast(own: Array) -> Array:
        distances = kernels.sum_differences(points, own, plain)
        if present.size:
            shared = present[own] @ present.T + n_complete
            distances /= xp.maximum(shared, 1)
            if not n_complete:
                distances += shared == 0  # With nothing in common, rows are as far as can be.
        return kernels.contrast_neighbours(points, starts, own, distances, n_neighbors).sum(axis=0)

    wanted = max(backend.tile_values // max(points.shape), MIN_QUERIES)
    if backend.threaded:
        wanted = min(wanted, max(len(queries) // MIN_TASKS, MIN_QUERIES))
        wanted = min(wanted, max(MAX_DIFFERENCES // points.size, 1))
    line = 8 * max(points.shape)
    tasks = list(spans(len(queries), max(allowance(backend, wanted * line, 1 / 16) // line, 1)))
    total, rows = xp.zeros(points.shape[1]), xp.asarray(queries)
    for own, sums in zip(tasks, backend.map(contrast, (rows[own] for own in tasks)), strict=True):
        total += sums
        report(own.stop, len(queries))
    return total / len(queries)
