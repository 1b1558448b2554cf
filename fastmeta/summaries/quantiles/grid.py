"""A first guess at where a column's values lie: a fine histogram, fitted to a sample.

It only steers the search for order statistics. A poor guess costs passes, never exactness.
"""

from typing import Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.quantiles import QuantileKernels
from fastmeta.backends.protocol.scan import AddHistogram, Reader
from fastmeta.engine.block import Block, lines
from fastmeta.engine.fold import Tally

THINNING = 11  # A prime stride avoids aliasing with periodic data.
_LAST_FINITE_WORD = 0x7FEFFFFF


def _high_word(values: Array) -> Array:
    return values.view(np.int64) >> 32


def sorted_lines(sample: Array) -> Array:
    """Each line ascends, and ends in +inf: once, and once more for each missing value."""
    sample = np.concatenate([sample, np.full((len(sample), 1), np.inf)], axis=1)
    return np.sort(np.where(np.isfinite(sample), sample, np.inf), axis=1)


def fit_grid(sample: Array, n_buckets: int) -> Array:
    """A grid, as ``protocol/quantiles.py`` defines it, that spreads the sample over the buckets."""
    last = np.maximum(np.isfinite(sample).sum(axis=1) - 1, 0)
    quartiles = np.take_along_axis(sample, last[:, None] * np.arange(5) // 4, axis=1)
    quartiles = np.where(np.isfinite(quartiles), quartiles, 0.0)
    least, lower, center, upper, most = (quartiles[:, k] for k in range(5))
    spread = np.where(
        upper > lower, upper - lower, np.where(most > least, (most - least) / 64, 1.0)
    )
    # No round factor: round-numbered data would fall on the buckets' very edges.
    softness = np.clip(spread * 0.4812118250596, 1e-300, 1e300)
    low = _high_word(softness) - _high_word(center - least + softness)
    high = _high_word(most - center + softness) - _high_word(softness)
    gain = np.minimum((n_buckets << 32) // (high - low + 1), 2**31 - 1)
    return np.stack([center, softness, low.astype(np.float64), gain.astype(np.float64)], axis=1)


def bucket_start(grid: Array, buckets: Array, n_buckets: int, nudge: int) -> Array:
    """Where each bucket starts, a hair above (``nudge`` 1) or below (-1) to allow for rounding."""
    center, softness = grid[:, 0:1], np.ascontiguousarray(grid[:, 1:2])
    low, gain = grid[:, 2:3].astype(np.int64), grid[:, 3:4].astype(np.int64)
    step = low + ((buckets << 32) + gain - 1) // gain
    sign = np.where(step > 0, 1, -1)
    word = np.minimum(_high_word(softness) + np.where(step > 0, step, 1 - step), _LAST_FINITE_WORD)
    start = center + sign * (((word << 32) + sign * nudge * 2**20).view(np.float64) - softness)
    return np.where(buckets == 0, -np.inf, np.where(buckets >= n_buckets, np.inf, start))


class HistogramTally(Tally):
    outputs, long_blocks = ("counts",), True

    def __init__(self, backend: Backend, grid: Array, n_buckets: int) -> None:
        super().__init__(backend)
        self.grid = grid
        self.counts = backend.xp.zeros((len(grid), n_buckets + 1), np.uint32)

    def readers(self, columns: slice) -> list[Reader]:
        return [AddHistogram(lines(self.grid, columns), lines(self.counts, columns))]

    def merge(self, later: Self) -> None:
        self.counts += later.counts


class ThinHistogramTally(HistogramTally):
    """Of every ``THINNING``-th row."""

    def readers(self, columns: slice) -> list[Reader]:
        return []

    def add_strip(self, block: Block, columns: slice) -> None:
        tile = block.load(columns, block.order[::THINNING].copy())
        kernels = self.backend.kernels(QuantileKernels)
        kernels.add_histogram(tile, self.grid[columns], self.counts[columns])
