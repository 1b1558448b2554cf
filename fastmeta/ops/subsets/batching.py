"""Which subsets are fitted and scored together. It never depends on the number of threads."""

import math
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Backend
from fastmeta.ops.subsets.metrics import METRICS
from fastmeta.ops.subsets.preparation import Prepared

Places: TypeAlias = NDArray[np.intp]
Counts: TypeAlias = NDArray[np.intp]

PAIRS_PER_VALUE = 16  # Distances are never stored, so a batch may take more of them than of values.
SUMS_PER_OUTPUT = 128  # At most, in a GPU's slices of a fold's rows.
PRODUCTS_PER_TASK = 1e8  # A few milliseconds, beside which a task's Python counts for little.


def batches_of(backend: Backend, prepared: Prepared, sizes: Counts) -> Iterator[Places]:
    """Subsets of like size: equal shares of the work, cut further if their arrays are too large."""
    values, order = _values(prepared, sizes), np.argsort(sizes, kind="stable")
    # Subsets with more columns than there are rows are solved in another way.
    outgrown = sizes > prepared.most_rows
    for rest in _shares(prepared, sizes, order) if backend.threaded else [order]:
        while len(rest):
            fits = values[rest] * np.arange(1, len(rest) + 1) <= prepared.batch_values
            count = max(np.count_nonzero(fits & (outgrown[rest] == outgrown[rest[0]])), 1)
            yield rest[:count]
            rest = rest[count:]


def _shares(prepared: Prepared, sizes: Counts, order: Places) -> list[Places]:
    """A power of two of them, which the usual numbers of threads divide."""
    n_outputs, width = prepared.n_outputs, sizes[order].astype(np.float64)
    side = np.minimum(width, prepared.most_rows or width)
    work = np.cumsum(width * (side**2 / 6 + n_outputs * max(map(len, prepared.tests.sets))))
    count = min(2 ** max(math.ceil(math.log2(work[-1] / PRODUCTS_PER_TASK)), 0), len(order))
    return np.split(order, np.searchsorted(work, work[-1] * np.arange(1, count) / count))


def _values(prepared: Prepared, sizes: Counts) -> Counts:
    """Of each subset's largest working array."""
    name, n_outputs = prepared.fitness.estimator, prepared.n_outputs
    n_tested = max(map(len, prepared.tests.sets))
    at_once = min(n_tested, prepared.piece_rows)
    n_scores = n_outputs * (n_tested if METRICS[prepared.fitness.scoring].ranks else at_once)
    if (n_folds := len(prepared.truths[0])) > 1:  # Scored together, and only their sums are kept.
        n_scores = n_outputs * min(n_tested, SUMS_PER_OUTPUT)
    if name == "knn":
        return np.full(len(sizes), max(at_once * prepared.most_rows // PAIRS_PER_VALUE, n_scores))
    side = prepared.most_rows or (0 if name == "naive_bayes" else sizes)
    values: Counts = n_folds * np.maximum(sizes * (side + n_outputs), n_scores)
    return values
