"""Levels as ordered bins, so that one cut parts those with a low target from those with a high.

The order comes from a fold's training rows alone (Wright and Koenig 2019). If there are more levels
than bins, a level may be a few rows, and its mean would give away their own targets. Each training
row then gets its level's mean over other rows.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.ops.boosting.binning import Codes, apply_edges, find_edges
from fastmeta.ops.boosting.target import Outcome
from fastmeta.summaries.moments import Floats

PRIOR_ROWS = 5  # A level's mean is shrunk as if it had so many more rows of the average.
INNER_FOLDS = 5
POWER_STEPS = 8


def order_levels(levels: NDArray[np.int32], trained: Outcome, n_bins: int) -> Codes:
    """The bins of one attribute. Its first rows are the training rows, in a random order."""
    n_train, n_levels = len(trained.values), int(levels.max()) + 1
    own = levels[:n_train]
    occurs = np.bincount(levels, minlength=n_levels) > 0
    if (n_occurring := np.count_nonzero(occurs)) <= 2:
        return np.asarray(np.cumsum(occurs)[levels], np.uint8)
    if n_occurring < n_bins:
        means = np.where(occurs, _level_means(own, n_levels, trained), np.inf)
        return np.asarray(np.argsort(np.argsort(means, kind="stable"))[levels] + 1, np.uint8)
    # One direction for all inner folds, or their means could not be compared.
    shares, signal = trained.shares, _signal(own, n_levels, trained)
    parts = np.arange(n_train) % INNER_FOLDS
    cells, size = parts * n_levels + own, INNER_FOLDS * n_levels
    sums, counts = (
        np.bincount(cells, terms, size).reshape(INNER_FOLDS, n_levels)
        for terms in (signal * shares, shares)
    )
    means = (sums.sum(axis=0) / (counts.sum(axis=0) + PRIOR_ROWS))[levels]
    others = (sums.sum(axis=0) - sums) / (counts.sum(axis=0) - counts + PRIOR_ROWS)
    means[:n_train] = others[parts, own]
    # With many bins, the trees could tell the inner folds' slightly different means apart.
    edges = find_edges(means[None, :n_train].astype(np.float32), min(n_bins, 16))
    return np.asarray(apply_edges(means[None].astype(np.float32), edges)[0])


def _level_means(levels: NDArray[np.int32], n_levels: int, trained: Outcome) -> Floats:
    shares = trained.shares
    sums = np.bincount(levels, _signal(levels, n_levels, trained) * shares, n_levels)
    return np.asarray(sums / (np.bincount(levels, shares, n_levels) + PRIOR_ROWS))


def _signal(levels: NDArray[np.int32], n_levels: int, trained: Outcome) -> Floats:
    """A centred number for each row. For classes, the contrast in which the levels differ most."""
    if not trained.n_classes:
        return trained.contrasts()[:, 0]
    labels, shares, priors = trained.values, trained.shares, trained.priors()
    contrast: Any = np.cos(np.arange(trained.n_classes))
    sizes = np.bincount(levels, shares, n_levels) + PRIOR_ROWS
    for _ in range(POWER_STEPS if trained.n_classes > 2 else 0):
        signal = (contrast - priors @ contrast)[labels]
        means = np.bincount(levels, signal * shares, n_levels) / sizes
        contrast = np.bincount(labels, means[levels] * shares, trained.n_classes)
        contrast /= abs(contrast).max() or 1
    return np.asarray((contrast - priors @ contrast)[labels])
