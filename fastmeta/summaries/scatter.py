"""How the quantitative attributes vary together: in pairs, overall, and within classes."""

import math
from typing import NamedTuple, Self

import numpy as np

from fastmeta.backends import Array, Backend, host
from fastmeta.data.values import Indices
from fastmeta.engine.block import Block, spans
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Plan, Summaries, need, summary, tally_of
from fastmeta.options import check_number
from fastmeta.summaries.correlation.pearson import correlate_panels
from fastmeta.summaries.digest import Digest
from fastmeta.summaries.moments import Floats, Moments, moments

ROUNDING = 1e-12  # An eigenvalue under this share of the greatest is taken for 0.
PAIRS_PER_STEP = 2**16
_WAY_OUT = "Raise the budget, or leave columns out with ignore=."


class AttributePairs(NamedTuple):
    correlations: Digest
    covariances: Digest
    """Both are absolute, and the divisor is n - 1."""
    n_strong: int


@summary
def attribute_pairs(data: Summaries, whole: bool, threshold: float = 0.5) -> Plan[AttributePairs]:
    """Each pair has the rows that it shares; a covariance is r times the two deviations."""
    check_number("threshold", threshold, least=0, most=1)
    size = math.comb(data.schema.n_quantitative, 2)
    correlations, covariances, strong = Digest(size, whole), Digest(size, whole), []
    stats = yield from need(moments)
    with np.errstate(over="ignore"):
        std = np.where(stats.varies, stats.std / stats.scale, 0.0)

    def consume(rows: slice, columns: slice, r: Array) -> None:
        r = data.backend.to_host(r)
        for lines in spans(r.shape[1], max(PAIRS_PER_STEP // len(r), 1)):
            later = np.arange(columns.start, columns.stop)[lines, None]
            below = np.arange(rows.start, rows.stop) < later
            sizes = abs(r[:, lines].T[below])
            correlations.add(sizes)
            strong.append(int(np.count_nonzero(sizes >= threshold - ROUNDING)))
            with np.errstate(over="ignore", invalid="ignore"):
                spreads = (std[later] * std[rows])[below]
                covariances.add(np.where(spreads > 0, sizes * spreads, 0.0))

    if size:
        yield from correlate_panels(data, consume, whole=whole)
    return AttributePairs(correlations, covariances, sum(strong))


class _ScatterTally(Tally):
    """Of ``(value * scale - centre) * factor`` in some columns. A missing value is its centre."""

    def __init__(
        self, backend: Backend, columns: Indices, affine: Floats, centres: Floats, is_wide: bool
    ) -> None:
        super().__init__(backend)
        xp, width, self.is_wide = backend.xp, 0 if is_wide else len(columns), is_wide
        self.columns, self.affine, self.centres = map(xp.asarray, (columns, affine, centres))
        self.products = xp.zeros((centres.shape[1], width, width))
        self.nbytes = self.products.nbytes
        self.rows: list[Array] = []

    def end_block(self, block: Block) -> None:
        xp, (scale, factor) = self.backend.xp, self.affine[:, :, None]
        values = xp.concatenate([tile.values for tile in block.tiles()])[self.columns] * scale
        by_class = len(self.products) > 1
        starts = self.backend.to_host(block.starts) if by_class else np.array([0, block.n_rows])
        for group in np.flatnonzero(np.diff(starts)).tolist():
            own = values[:, starts[group] : starts[group + 1]]
            own = xp.where(xp.isfinite(own), (own - self.centres[:, group, None]) * factor, 0.0)
            if self.is_wide:
                self.rows.append(own)
            else:
                self.products[group] += own @ own.T

    def merge(self, later: Self) -> None:
        self.products += later.products
        self.rows += later.rows


def _scatter(stats: Moments, centres: Floats, is_wide: bool = False) -> Plan[_ScatterTally]:
    columns = np.flatnonzero(stats.varies)
    affine = np.stack([stats.scale[columns], 1 / np.sqrt(stats.m2[columns])])
    return (yield from tally_of(_ScatterTally, columns, affine, centres[columns], is_wide))


class Axes(NamedTuple):
    """The correlation matrix of the attributes that vary, without its null space."""

    variances: Floats
    directions: Floats
    """(attributes, axes)."""


@summary
def axes(data: Summaries) -> Plan[Axes]:
    stats = yield from need(moments)
    n_rows, width = data.schema.n_rows, int(stats.varies.sum())
    if not width:
        return Axes(np.empty(0), np.empty((0, 0)))
    what = f"Finding the axes of {n_rows:,} x {width:,} values"
    check_memory(host, what, 48 * width * min(n_rows, width), _WAY_OUT)
    tally = yield from _scatter(stats, stats.mean[:, None], width > n_rows)
    if tally.is_wide:  # The rows' products are the smaller matrix, and have the same eigenvalues.
        rows = np.hstack([data.backend.to_host(piece) for piece in tally.rows])
        variances, vectors = np.linalg.eigh(rows.T @ rows)
        kept = variances > ROUNDING * variances[-1]
        return Axes(variances[kept], rows @ (vectors[:, kept] / np.sqrt(variances[kept])))
    variances, vectors = np.linalg.eigh(data.backend.to_host(tally.products)[0])
    kept = variances > ROUNDING * variances[-1]
    return Axes(variances[kept], vectors[:, kept])


@summary
def canonical_correlations(data: Summaries) -> Plan[Floats]:
    """Between the attributes and the classes' indicators, in descending order."""
    found, stats = (yield from need(axes)), (yield from need(moments))
    weights = stats.class_count / np.sqrt(data.schema.target.class_counts)
    between = (stats.class_offset * weights)[stats.varies] / np.sqrt(stats.m2[stats.varies, None])
    whitened = found.directions.T @ between / np.sqrt(found.variances)[:, None]
    correlations = np.linalg.svd(whitened, compute_uv=False)[: data.schema.n_groups - 1]
    return np.where(correlations > 1 - 1e-9, 1.0, correlations)


@summary
def class_scatters(data: Summaries) -> Plan[Floats | None]:
    """(classes, attributes, attributes), scaled alike. None if one is sure to be singular."""
    stats = yield from need(moments)
    counts, width = data.schema.target.class_counts, int(stats.varies.sum())
    varies_within = (stats.class_minimum < stats.class_maximum)[stats.varies]
    if not 0 < width < counts.min() or not varies_within.all():
        return None
    what = f"The covariances of {width:,} attributes in {len(counts):,} classes"
    check_memory(data.backend, what, 32 * len(counts) * width**2, _WAY_OUT)
    return data.backend.to_host((yield from _scatter(stats, stats.class_mean)).products)
