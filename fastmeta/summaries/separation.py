"""How far apart the classes lie: Fisher's ratios and the volume of overlap."""

from typing import Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.cpu import CpuBackend
from fastmeta.backends.protocol.moments import MomentKernels
from fastmeta.backends.protocol.scan import AddDeviations, Reader
from fastmeta.engine.block import lines, spans
from fastmeta.engine.fold import Tally
from fastmeta.engine.scheduler import Plan, Summaries, need, summary, tally_of
from fastmeta.summaries.entries.table import entries, is_sparse
from fastmeta.summaries.moments import Floats, Moments, extremes, moments

OVERLAP_TASK = 2**22  # Pairs times columns.


class DeviationTally(Tally):
    """Sums of absolute distances to the class mean."""

    outputs, long_blocks = ("totals",), True

    def __init__(self, backend: Backend, scale: Array, means: Array) -> None:
        super().__init__(backend)
        self.scale, self.means = scale, means
        self.totals = backend.xp.zeros(len(scale))

    def readers(self, columns: slice) -> list[Reader]:
        return [
            AddDeviations(
                lines(self.scale, columns), lines(self.means, columns), lines(self.totals, columns)
            )
        ]

    def merge(self, later: Self) -> None:
        self.totals += later.totals


def _deviations(data: Summaries, stats: Moments) -> Plan[Floats]:
    means, upload = np.ascontiguousarray(stats.class_mean), data.backend.xp.asarray
    if is_sparse(data):
        table = yield from need(entries)
        stored = table.by_class(abs(table.distances(stats.scale, means)))
        return np.asarray((stored + table.n_zeros * abs(means)).sum(axis=1))
    tally = yield from tally_of(DeviationTally, upload(stats.scale), upload(means))
    return data.backend.to_host(tally.totals)


@summary
def fisher_ratios(data: Summaries) -> Plan[Floats]:
    """For each quantitative attribute; NaN if it is constant or present in under two classes."""
    stats = yield from need(moments)
    usable = stats.varies & ((stats.class_count > 0).sum(axis=1) >= 2)
    if not usable.any():
        return np.full(len(usable), np.nan)
    if data.schema.n_groups == 2:
        between = (stats.class_mean[:, 0] - stats.class_mean[:, 1]) ** 2
        within = (stats.class_m2 / np.maximum(stats.class_count - 1, 1)).sum(axis=1)
    else:
        between = (stats.class_count * abs(stats.class_offset)).sum(axis=1)
        within = yield from _deviations(data, stats)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(usable, between / within, np.nan)


@summary
def overlap(data: Summaries, alone: bool = False) -> Plan[float]:
    """Summed over the pairs of classes; NaN with one class, or no attribute that varies.

    ``alone`` says that nothing else will want the moments.
    """
    stats = yield from need(extremes if alone else moments)
    backend, n_classes = data.backend, data.schema.n_groups
    if n_classes < 2 or not stats.varies.any():
        return np.nan
    if n_classes * stats.class_count.size < OVERLAP_TASK:
        backend = CpuBackend()  # The extremes are on the host, and not worth sending.
    low, high = (
        backend.xp.asarray(np.ascontiguousarray(extreme.T * stats.scale))
        for extreme in (stats.class_minimum, stats.class_maximum)
    )

    def add_up(classes: slice) -> Array:
        kernels = backend.kernels(MomentKernels)
        return kernels.overlap_by_class(low, high, classes.start, classes.stop)

    tasks = spans(n_classes - 1, max(OVERLAP_TASK // low.size, 1))
    return float(backend.xp.concatenate(list(backend.map(add_up, tasks))).sum())
