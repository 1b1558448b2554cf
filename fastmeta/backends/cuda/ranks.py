"""Ranks on the GPU, by CuPy's own sorts and scans. See ``protocol/ranks.py``."""

import numpy as np

from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array

_VALUES_PER_STEP = 2**22


def rank(lines: Array, ranks: Array) -> None:
    present = xp.isfinite(lines)
    values = xp.where(present, lines + 0.0, np.inf)  # Adding zero turns -0 into 0.
    order = xp.argsort(values, axis=1)
    ascending = xp.take_along_axis(values, order, axis=1)
    starts_run = xp.ones(lines.shape, np.bool_)
    starts_run[:, 1:] = ascending[:, 1:] > ascending[:, :-1]
    starts_run = starts_run.ravel()
    bounds = xp.concatenate([xp.flatnonzero(starts_run), xp.full(1, lines.size, np.int64)])
    doubled = (bounds[:-1] + bounds[1:] + 1)[xp.cumsum(starts_run) - 1].reshape(lines.shape)
    numbers = xp.arange(len(lines))[:, None]
    ranks[numbers, order] = (doubled - 2 * lines.shape[1] * numbers).astype(np.int32)
    ranks *= present


def _centred(ranks: Array, shared: Array) -> Array:
    """Twice the ranks among the shared rows, less their mean; 0 in the other rows."""
    n_lines, n_rows = shared.shape
    places = (ranks >> 1) * shared + (n_rows + 1) * xp.arange(n_lines)[:, None]
    tied = xp.bincount(places.ravel(), minlength=n_lines * (n_rows + 1)).reshape(n_lines, -1)
    tied[:, 0] = 0
    through = xp.cumsum(tied, axis=1)
    return ((2 * through - tied - through[:, -1:]).ravel()[places] * shared).astype(np.float64)


def correlate_shared(line: Array, ranks: Array) -> Array:
    r, step = xp.empty(len(ranks)), max(_VALUES_PER_STEP // len(line), 1)
    for first in range(0, len(ranks), step):
        others = ranks[first : first + step]
        shared = (others > 0) & (line > 0)
        x, y = _centred(line, shared), _centred(others, shared)
        r[first : first + step] = (x * y).sum(axis=1) / xp.sqrt(
            (x * x).sum(axis=1) * (y * y).sum(axis=1)
        )
    return r
