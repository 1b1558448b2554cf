"""The careful way to correlate chosen pairs: each is centred on its own shared rows."""

from typing import Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.engine.block import Block, spans
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import allowance
from fastmeta.summaries.correlation.products import Panel

BYTES_PER_VALUE = 64  # Of all the temporaries together.


class PairTally(Tally):
    """Co-moments of the pairs ``(left[i[k]], right[j[k]])``, merged by Chan's formula."""

    def __init__(
        self,
        backend: Backend,
        scale: Array,
        panels: tuple[Panel, Panel],
        places: tuple[Array, Array],
    ) -> None:
        super().__init__(backend)
        xp, size = backend.xp, len(places[0])
        self.scale, self.panels, self.places = scale, panels, places
        self.heavy = size > 2**19
        self.count = xp.zeros(size)
        self.means = xp.zeros((2, size))
        self.sums = xp.zeros((3, size))  # Of x x, y y and x y.

    def end_block(self, block: Block) -> None:
        xp = self.backend.xp
        room = (
            allowance(self.backend, BYTES_PER_VALUE * self.backend.tile_values, 1 / 8)
            // BYTES_PER_VALUE
        )
        for rows in spans(block.n_rows, max(4 * room // sum(p.width for p in self.panels), 1)):
            order = block.order[rows]
            tiles = [
                block.load(panel.columns, order) * self.scale[panel.columns][:, None]
                for panel in self.panels
            ]
            for pairs in spans(len(self.count), max(room // len(order), 1)):
                both = xp.stack([t[p[pairs]] for t, p in zip(tiles, self.places, strict=True)])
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
