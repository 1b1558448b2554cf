"""The careful way with pairs that rounding may have spoiled: a look at their own shared rows."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.correlation import CorrelationKernels
from fastmeta.engine.block import Block, spans
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import allowance
from fastmeta.summaries.correlation.products import HEAVY_PANEL, Panel

BYTES_PER_VALUE = 64  # Of all the temporaries together.


def _room(backend: Backend) -> int:
    """How many values to work on at a time."""
    return allowance(backend, BYTES_PER_VALUE * backend.tile_values, 1 / 8) // BYTES_PER_VALUE


def _pieces(block: Block, panels: tuple[Panel, Panel]) -> Iterator[tuple[Array, Array]]:
    left, right = panels
    for rows in spans(block.n_rows, max(2 * _room(block.backend) // (left.width + right.width), 1)):
        tile = left.load(block, block.order[rows])
        yield tile, tile if left.is_same(right) else right.load(block, block.order[rows])


class TieTally(Tally):
    """For every pair, how many of its shared rows differ from each column's usual value.

    Where none does the column is constant, which one product shows exactly for all pairs.
    """

    def __init__(
        self, backend: Backend, panels: tuple[Panel, Panel], usual: tuple[Array, Array]
    ) -> None:
        super().__init__(backend)
        self.panels, self.usual = panels, usual
        left, right = panels
        self.heavy = left.width * right.width > HEAVY_PANEL
        shapes = (left.width, right.width), (right.width, left.width)
        self.unusual = [backend.xp.zeros(shape) for shape in shapes[: 2 - left.is_same(right)]]

    def end_block(self, block: Block) -> None:
        xp, kernels = self.backend.xp, self.backend.kernels(CorrelationKernels)
        for tiles in _pieces(block, self.panels):
            for side, counts in enumerate(self.unusual):
                differs = xp.isfinite(tiles[side]) & (tiles[side] != self.usual[side][:, None])
                present = xp.isfinite(tiles[1 - side])
                kernels.add_products(differs.astype(np.float64), present.astype(np.float64), counts)

    def merge(self, later: Self) -> None:
        for ours, theirs in zip(self.unusual, later.unusual, strict=True):
            ours += theirs

    def both_differ(self) -> Array:
        return (self.unusual[0] > 0) & (self.unusual[-1].T > 0)


class PairTally(Tally):
    """Co-moments of the pairs ``(left[i[k]], right[j[k]])``, merged by Chan's formula."""

    def __init__(
        self,
        backend: Backend,
        scale: Array,
        panels: tuple[Panel, Panel],
        places: tuple[Array, Array],
    ) -> None:
        """``scale`` has the left panel's columns, and then the right one's."""
        super().__init__(backend)
        xp, size = backend.xp, len(places[0])
        self.scale, self.panels = scale, panels
        self.lines = xp.stack([places[0], places[1] + panels[0].width])
        self.heavy = size > 2**19
        self.count = xp.zeros(size)
        self.means = xp.zeros((2, size))
        self.sums = xp.zeros((3, size))  # Of x x, y y and x y.

    def end_block(self, block: Block) -> None:
        xp = self.backend.xp
        for tiles in _pieces(block, self.panels):
            tile = xp.concatenate(tiles) * self.scale[:, None]
            present = xp.isfinite(tile)
            # Only the rows of a pair's emptier column can be shared, so only those are read.
            sizes = present.sum(axis=1)
            x, y = self.lines[0], self.lines[1]
            emptier = xp.where(sizes[x] <= sizes[y], x, y)
            if not (length := int(sizes[emptier].max())):
                continue
            rows = xp.argsort(~present, axis=1, kind="stable")[:, :length]
            for pairs in spans(len(self.count), max(_room(self.backend) // length, 1)):
                both = tile[self.lines[:, pairs, None], rows[emptier[pairs]]]
                self._absorb(pairs, *self._summarise(both))

    def _summarise(self, both: Array) -> tuple[Array, Array, Array]:
        xp = self.backend.xp
        shared = xp.isfinite(both).all(axis=0)
        count = shared.sum(axis=1).astype(np.float64)
        # Measured from one of its own values, a constant comes out as exactly 0.
        origin = xp.where(count > 0, xp.where(shared, both, -np.inf).max(axis=2), 0.0)
        both = xp.where(shared, both - origin[..., None], 0.0)
        offset = both.sum(axis=2) / xp.maximum(count, 1)
        x, y = (xp.where(shared, both[k] - offset[k][:, None], 0.0) for k in range(2))
        return count, origin + offset, xp.stack([x * x, y * y, x * y]).sum(axis=2)

    def _absorb(self, pairs: slice, count: Array, means: Array, sums: Array) -> None:
        xp = self.backend.xp
        before = self.count[pairs]
        share = count / xp.maximum(before + count, 1)
        delta = means - self.means[:, pairs]
        dx, dy = delta[0], delta[1]
        self.sums[:, pairs] += sums + xp.stack([dx * dx, dy * dy, dx * dy]) * (before * share)
        self.means[:, pairs] += delta * share
        self.count[pairs] += count

    def merge(self, later: Self) -> None:
        self._absorb(slice(None), later.count, later.means, later.sums)

    def correlations(self) -> Array:
        xp = self.backend.xp
        spread = xp.sqrt(self.sums[0]) * xp.sqrt(self.sums[1])
        return self.sums[2] / xp.where(spread > 0, spread, np.nan)
