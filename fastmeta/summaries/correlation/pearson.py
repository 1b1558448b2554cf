"""Pearson correlation of the quantitative attributes, each pair on the rows that it shares."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array
from fastmeta.engine.block import spans
from fastmeta.engine.memory import allowance
from fastmeta.engine.scheduler import Plan, Summaries, need, tally_of
from fastmeta.summaries.correlation.pairs import PairTally, TieTally
from fastmeta.summaries.correlation.products import Panel, ProductTally, centring
from fastmeta.summaries.moments import Moments, moments
from fastmeta.summaries.quantiles.grid import sorted_lines
from fastmeta.summaries.sample import row_sample

MAX_PANEL_WIDTH = 2048
MAX_CAREFUL_PAIRS = 32  # More repay a pass that first rules out the constant ones.
# A pair's variance is a difference of sums. Under this share of them, too few digits are left.
TRUSTED_SHARE = 1e-4

Consumer = Callable[[slice, slice, Array], None]


def has_gaps(data: Summaries, moments: Moments) -> NDArray[np.bool_]:
    return moments.varies & (moments.count < data.schema.n_rows)


def panel_entries(data: Summaries, gaps: bool) -> int:
    """How many correlations to work on at a time."""
    bytes_per_entry = 8 * (16 if gaps else 3)
    wanted = bytes_per_entry * min(data.schema.n_quantitative, MAX_PANEL_WIDTH) ** 2
    return allowance(data.backend, wanted, 1 / 2) // bytes_per_entry


def correlate_panels(data: Summaries, consume: Consumer, *, whole: bool = False) -> Plan[None]:
    """Hand ``consume(rows, columns, r)`` each panel on or above the correlation matrix's diagonal.

    ``r`` is on the back end, and NaN where undefined. ``whole`` makes one panel of a table without
    gaps, for a caller that has room for the matrix.
    """
    stats = yield from need(moments)
    n_columns, gappy = data.schema.n_quantitative, has_gaps(data, stats)
    gaps = bool(gappy.any())
    width = n_columns if whole and not gaps else math.isqrt(panel_entries(data, gaps))
    panels = [Panel(columns, np.flatnonzero(gappy[columns])) for columns in spans(n_columns, width)]
    affine = data.backend.xp.asarray(centring(stats, standardize=True))
    for number, left in enumerate(panels):
        for right in panels[number:]:
            r = yield from correlate(data, stats, affine, left, right)
            consume(left.columns, right.columns, r)


def correlate(
    data: Summaries, moments: Moments, affine: Array, left: Panel, right: Panel
) -> Plan[Array]:
    """One panel's correlations with another's. ``affine`` standardises all columns."""
    xp = data.backend.xp
    tally = yield from tally_of(ProductTally, affine, left, right)
    varies = moments.varies[left.positions], moments.varies[right.positions]
    if tally.pairwise:
        r, doubtful = _with_gaps(tally, data.schema.n_rows)
        doubtful &= xp.asarray(varies[0])[:, None] & xp.asarray(varies[1])
        doubtful = xp.triu(doubtful, 1) if tally.symmetric else doubtful
        yield from _settle(data, moments, (left, right), r, doubtful)
    else:
        r = tally.products
        r *= 1 / max(data.schema.n_rows - 1, 1)
    xp.clip(r, -1.0, 1.0, out=r)
    if tally.symmetric:
        xp.fill_diagonal(r, 1.0)
    r[xp.asarray(np.flatnonzero(~varies[0]))] = np.nan
    r[:, xp.asarray(np.flatnonzero(~varies[1]))] = np.nan
    return r


def _with_gaps(tally: ProductTally, n_rows: int) -> tuple[Array, Array]:
    """The correlations, and a mark on those that rounding may have spoiled."""
    xp, left, right, every = tally.backend.xp, tally.left, tally.right, slice(None)
    if len(left.gaps) / left.width + len(right.gaps) / right.width >= 1:
        return _pairwise(tally, every, every)
    r = tally.products * (1 / max(n_rows - 1, 1))
    doubtful = xp.zeros(r.shape, np.bool_)
    for part in (xp.asarray(left.gaps), every), (every, xp.asarray(right.gaps)):
        r[part], doubtful[part] = _pairwise(tally, *part)
    return r, doubtful


def _pairwise(tally: ProductTally, rows: Any, columns: Any) -> tuple[Array, Array]:
    xp = tally.backend.xp
    left_lines = xp.asarray(tally.left.presence_lines())[rows]
    right_lines = xp.asarray(tally.right.presence_lines())[columns]
    count = tally.counts[left_lines][:, right_lines]
    sum_x, squares_x = (tally.left_sums[k][rows][:, right_lines] for k in range(2))
    sum_y, squares_y = (tally.right_sums[k][columns].T[left_lines] for k in range(2))
    n = xp.maximum(count, 1)
    spread_x, spread_y = squares_x - sum_x * sum_x / n, squares_y - sum_y * sum_y / n
    # The floor catches shared rows far narrower than their column, whose digits centring has lost.
    trusted = (spread_x > TRUSTED_SHARE * (squares_x + 1e-6)) & (
        spread_y > TRUSTED_SHARE * (squares_y + 1e-6)
    )
    trusted &= count > 1
    r = (tally.products[rows][:, columns] - sum_x * sum_y / n) / xp.sqrt(
        xp.where(trusted, spread_x * spread_y, np.nan)
    )
    return r, ~trusted & (count > 1)


def _settle(
    data: Summaries, moments: Moments, panels: tuple[Panel, Panel], r: Array, doubtful: Array
) -> Plan[None]:
    """Work out the doubtful entries of ``r``, which are NaN, from their shared rows."""
    xp, (left, right) = data.backend.xp, panels
    if int(xp.count_nonzero(doubtful)) > MAX_CAREFUL_PAIRS:
        sample = yield from need(row_sample)
        usual = _medians(xp, sample, left), _medians(xp, sample, right)
        doubtful &= (yield from tally_of(TieTally, panels, usual)).both_differ()
    places = xp.nonzero(doubtful)
    if len(places[0]):
        scale = xp.asarray(moments.scale[np.r_[left.positions, right.positions]])
        r[places] = careful = (yield from tally_of(PairTally, scale, panels, places)).correlations()
        if left.is_same(right):
            r[places[::-1]] = careful


def _medians(xp: Any, sample: Array, panel: Panel) -> Array:
    """A value that most rows of a column hold is its median."""
    ascending = sorted_lines(sample[panel.positions])
    return xp.asarray(ascending[np.arange(panel.width), np.isfinite(ascending).sum(axis=1) // 2])
