"""How strongly one qualitative attribute is tied to others, on the rows that each pair shares."""

import math
from functools import cached_property

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.counting import CountingKernels
from fastmeta.backends.protocol.moments import MomentKernels
from fastmeta.backends.protocol.tiles import TileKernels
from fastmeta.data.values import Indices
from fastmeta.engine.block import spans
from fastmeta.engine.memory import allowance
from fastmeta.summaries.moments import Floats, Moments, empty_state

BYTES_PER_CELL = 48  # Of a contingency table, with its temporaries.
SMALL_TABLE = 4096
FEW_LEVELS = 6  # With more, counting the rows is quicker than multiplying indicators.


def cramers_v(chi2: Floats, n: Floats, n_rows: Floats, n_columns: Floats) -> Floats:
    """With the correction of Bergsma (2013), for tables of n cases. 0 where it is undefined."""
    n_less_1 = np.maximum(n - 1, 1)
    phi2 = chi2 / np.maximum(n, 1) - (n_rows - 1) * (n_columns - 1) / n_less_1
    most = np.minimum(*((k - 1) * (n - k) / n_less_1 for k in (n_rows, n_columns)))
    return np.sqrt(np.clip(phi2 / np.where(most > 0, most, np.inf), 0.0, 1.0))


def _room(backend: Backend) -> int:
    return allowance(backend, BYTES_PER_CELL * backend.tile_values // 4, 1 / 16) // BYTES_PER_CELL


def cramers_vs_by_products(backend: Backend, left: Array, right: Array, width: int) -> Array:
    """Of all pairs of lines of codes, under ``width`` or else gaps. Tables are matrix products.

    If the two are the same, only the upper triangle is sure to be filled.
    """
    xp, side = backend.xp, max(math.isqrt(_room(backend)) // width, 1)
    levels, vs = (
        xp.arange(width, dtype=left.dtype)[:, None, None],
        xp.zeros((len(left), len(right))),
    )

    def indicators(codes: Array) -> Array:
        return (codes == levels).astype(np.float32).reshape(-1, codes.shape[1])

    def fill(ours: slice) -> None:
        for theirs in spans(len(right), side, ours.start if left is right else 0):
            tables: Array = 0
            for rows in spans(left.shape[1], 2 * side * width):
                counts = indicators(left[ours, rows]) @ indicators(right[theirs, rows]).T
                tables += counts.astype(np.float64)
            tables = backend.to_host(tables).reshape(width, ours.stop - ours.start, width, -1)
            by_ours, by_theirs = tables.sum(axis=2), tables.sum(axis=0)
            shares = (tables**2 / np.maximum(by_theirs, 1)).sum(axis=2) / np.maximum(by_ours, 1)
            n, shape = by_ours.sum(axis=0), [np.sign(by_ours).sum(0), np.sign(by_theirs).sum(1)]
            vs[ours, theirs] = xp.asarray(cramers_v(n * (shares.sum(axis=0) - 1), n, *shape))

    list(backend.map(fill, spans(len(left), side), BYTES_PER_CELL * (side * width) ** 2))
    return vs


class Grouping:
    """The rows by the levels of one attribute. Its int32 ``codes`` have ``n_levels`` for a gap."""

    def __init__(self, backend: Backend, codes: Array, n_levels: int) -> None:
        self.backend, self.codes, self.n_levels = backend, codes, n_levels
        self.room = _room(backend)

    @cached_property
    def _runs(self) -> tuple[Array, Array]:
        """Never empty: the rows with a gap are a last group."""
        return self.backend.kernels(TileKernels).group_by_class(self.codes, self.n_levels + 1)

    def correlation_ratios(self, lines: Array, scale: Floats) -> Floats:
        """The root of the share of each line's variance that lies between the levels."""
        backend, xp, ratios = self.backend, self.backend.xp, np.zeros(len(lines))
        add_moments = backend.kernels(MomentKernels).add_moments
        order, starts = self._runs
        for own in spans(len(lines), max(self.room // max(len(self.codes), 4 * self.n_levels), 1)):
            state = xp.asarray(empty_state(own.stop - own.start, self.n_levels + 1))
            tile = backend.kernels(TileKernels).load(lines[own].T, order)
            add_moments(tile, starts, xp.asarray(scale[own]), state)
            del tile  # So that its memory can be used again.
            if self.n_levels:
                stats = Moments(backend.to_host(state)[:, :-1], scale[own])
                between = (stats.class_count * stats.class_offset**2).sum(axis=1)
                has_levels = (stats.class_count > 0).sum(axis=1) > 1
                ratios[own] = between / np.where(stats.varies & has_levels, stats.m2, np.inf)
        return np.sqrt(np.minimum(ratios, 1.0))

    def cramers_vs(self, codes: Array, n_levels: Indices) -> Floats:
        """With each line of codes."""
        cells, n_rows = (n_levels + 1) * (self.n_levels + 1), len(self.codes)
        is_sparse = cells > max(n_rows, SMALL_TABLE)
        sums = np.zeros((4, len(codes)))
        for k in np.flatnonzero(is_sparse).tolist():
            sums[:, k] = self._sorted_sums(codes[k], int(n_levels[k]))
        bounds = np.flatnonzero(np.diff(is_sparse, prepend=True, append=True)).tolist()
        for first, stop in zip(bounds[::2], bounds[1::2], strict=True):
            size = max(n_rows, int(cells[first:stop].max()))
            for own in spans(stop, max(self.room // size, 1), first):
                sums[:, own] = self._counted_sums(codes[own], n_levels[own])
        shares, n, *shape = sums
        return cramers_v(n * (shares - 1), n, *shape)

    def _counted_sums(self, codes: Array, n_levels: Indices) -> list[Floats]:
        """Of each table: the sum of count² / (row total * column total), its cases, its shape."""
        xp, offsets = self.backend.xp, np.cumsum([0, *(n_levels + 1)], dtype=np.int64)
        order, starts = self._runs
        counts = xp.zeros((int(offsets[-1]), self.n_levels + 1), np.int64)
        self.backend.kernels(CountingKernels).add_codes(
            codes.take(order, axis=1), starts, xp.asarray(offsets), counts
        )
        table, firsts = self.backend.to_host(counts)[:, :-1].astype(np.float64), offsets[:-1]
        table[offsets[1:] - 1] = 0
        by_line, by_level = table.sum(axis=1), np.add.reduceat(table, firsts)
        shares = (table**2 / np.repeat(np.maximum(by_level, 1), n_levels + 1, axis=0)).sum(axis=1)
        parts = shares / np.maximum(by_line, 1), by_line, np.sign(by_line)
        return [*(np.add.reduceat(part, firsts) for part in parts), (by_level > 0).sum(axis=1)]

    def _sorted_sums(self, codes: Array, n_levels: int) -> list[float]:
        """The same for a table with more cells than cases, which is not formed."""
        xp, shared = self.backend.xp, (codes < n_levels) & (self.codes < self.n_levels)
        x, y = self.codes[shared], codes[shared]
        if not len(x):
            return [0.0] * 4
        cells, counts = xp.unique(x.astype(np.int64) * n_levels + y, return_counts=True)
        by_x, by_y = xp.bincount(x), xp.bincount(y)
        shares = (counts / by_x[cells // n_levels] * counts / by_y[cells % n_levels]).sum()
        return [float(shares), len(x), int((by_x > 0).sum()), int((by_y > 0).sum())]
