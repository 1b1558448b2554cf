"""Pearson correlation of the quantitative attributes, each pair on the rows that it shares."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.correlation import CorrelationKernels
from fastmeta.engine.block import Block, Tile, spans
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import allowance
from fastmeta.engine.scheduler import Plan, Summaries, need, summary, tally_of
from fastmeta.summaries.correlation.pairs import PairTally
from fastmeta.summaries.correlation.products import Panel, ProductTally, centring
from fastmeta.summaries.moments import Moments, moments

MAX_PANEL_WIDTH = 2048
# A pair's variance is a difference of sums. Under this share of them, too few digits are left.
TRUSTED_SHARE = 1e-4

Consumer = Callable[[slice, slice, Array], None]


def correlate_panels(data: Summaries, consume: Consumer, *, whole: bool = False) -> Plan[None]:
    """Hand ``consume(rows, columns, r)`` each panel on or above the correlation matrix's diagonal.

    ``r`` is on the back end, and NaN where undefined. ``whole`` makes one panel of a table without
    gaps, for a caller that has room for the matrix.
    """
    stats = yield from need(moments)
    backend, n_columns = data.backend, data.schema.n_quantitative
    gappy = stats.varies & (stats.count < data.schema.n_rows)
    bytes_per_entry = 8 * (16 if gappy.any() else 3)
    room = allowance(backend, bytes_per_entry * min(n_columns, MAX_PANEL_WIDTH) ** 2, 1 / 2)
    width = n_columns if whole and not gappy.any() else math.isqrt(room // bytes_per_entry)
    panels = [Panel(columns, np.flatnonzero(gappy[columns])) for columns in spans(n_columns, width)]
    affine = backend.xp.asarray(centring(stats, standardize=True))
    for number, left in enumerate(panels):
        for right in panels[number:]:
            r = yield from _correlate(data, stats, affine, left, right)
            consume(left.columns, right.columns, r)


def _correlate(
    data: Summaries, moments: Moments, affine: Array, left: Panel, right: Panel
) -> Plan[Array]:
    xp = data.backend.xp
    tally = yield from tally_of(ProductTally, affine, left, right)
    r = tally.products
    if tally.pairwise:
        r, doubtful = _pairwise(tally)
        doubtful &= xp.asarray(moments.varies[left.columns, None] & moments.varies[right.columns])
        places = xp.nonzero(xp.triu(doubtful, 1) if tally.symmetric else doubtful)
        if len(places[0]):
            careful = yield from tally_of(
                PairTally, xp.asarray(moments.scale), (left, right), places
            )
            r[places] = careful.correlations()
            if tally.symmetric:
                r[places[::-1]] = careful.correlations()
    else:
        r *= 1 / max(data.schema.n_rows - 1, 1)
    xp.clip(r, -1.0, 1.0, out=r)
    if tally.symmetric:
        xp.fill_diagonal(r, 1.0)
    r[xp.asarray(np.flatnonzero(~moments.varies[left.columns]))] = np.nan
    r[:, xp.asarray(np.flatnonzero(~moments.varies[right.columns]))] = np.nan
    return r


def _pairwise(tally: ProductTally) -> tuple[Array, Array]:
    """The correlations, and a mark on those that rounding may have spoiled."""
    xp = tally.backend.xp
    left_lines, right_lines = (xp.asarray(p.presence_lines()) for p in (tally.left, tally.right))
    count = tally.counts[left_lines][:, right_lines]
    sum_x, squares_x = (tally.left_sums[k][:, right_lines] for k in range(2))
    sum_y, squares_y = (tally.right_sums[k].T[left_lines] for k in range(2))
    n = xp.maximum(count, 1)
    spread_x, spread_y = squares_x - sum_x * sum_x / n, squares_y - sum_y * sum_y / n
    # The floor catches shared rows far narrower than their column, whose digits centring has lost.
    trusted = (spread_x > TRUSTED_SHARE * (squares_x + 1e-6)) & (
        spread_y > TRUSTED_SHARE * (squares_y + 1e-6)
    )
    trusted &= count > 1
    r = (tally.products - sum_x * sum_y / n) / xp.sqrt(
        xp.where(trusted, spread_x * spread_y, np.nan)
    )
    return r, ~trusted & (count > 1)


class RowSumTally(Tally):
    """The sum of the squared row sums of the standardised table."""

    def __init__(self, backend: Backend, affine: Array) -> None:
        super().__init__(backend)
        self.affine = affine
        self.total = backend.xp.zeros(1)
        self.sums: Array = None

    def start_block(self, block: Block) -> None:
        self.sums = self.backend.xp.zeros(block.n_rows)

    def add_tile(self, tile: Tile) -> None:
        kernels = self.backend.kernels(CorrelationKernels)
        kernels.add_row_sums(tile.values, self.affine[tile.columns], self.sums)

    def end_block(self, block: Block) -> None:
        self.total += (self.sums * self.sums).sum()
        self.sums = None

    def merge(self, later: Self) -> None:
        self.total += later.total


class CorrelationSum(NamedTuple):
    total: float
    n_pairs: int
    """The pairs whose correlation is defined."""


@summary
def correlation_sum(data: Summaries) -> Plan[CorrelationSum]:
    stats = yield from need(moments)
    xp, n_rows, n_varying = data.backend.xp, data.schema.n_rows, int(stats.varies.sum())
    if n_varying < 2:
        return CorrelationSum(0.0, 0)
    if (stats.count[stats.varies] == n_rows).all():
        # The variance of a sum is the sum of all covariances, so no matrix is needed.
        tally = yield from tally_of(RowSumTally, xp.asarray(centring(stats, standardize=True)))
        variance = float(tally.total[0]) / (n_rows - 1)
        return CorrelationSum((variance - n_varying) / 2, math.comb(n_varying, 2))

    totals, counts = [], []

    def add_up(rows: slice, columns: slice, r: Array) -> None:
        defined = xp.triu(xp.isfinite(r), 1) if rows == columns else xp.isfinite(r)
        totals.append(float(xp.where(defined, r, 0.0).sum()))
        counts.append(int(xp.count_nonzero(defined)))

    yield from correlate_panels(data, add_up)
    return CorrelationSum(math.fsum(totals), sum(counts))
