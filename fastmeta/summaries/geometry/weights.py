"""Sums over each row's fellows, weighted by how near they are (Vilalta 1999; and Drissi 2002)."""

import math
from typing import NamedTuple

from fastmeta.backends.protocol.surroundings import SurroundingKernels
from fastmeta.engine.scheduler import Plan, Summaries, need, summary
from fastmeta.summaries.distances import euclidean_points
from fastmeta.summaries.moments import Floats

ALPHA, RING_ALPHA = 2.0, 1.0


class WeightedSums(NamedTuple):
    """On the host, for each row: what ``SurroundingKernels.weigh`` gives."""

    weights: Floats
    distances: Floats
    enemies: Floats
    ring_weights: Floats
    ring_enemies: Floats


@summary
def _sums(data: Summaries, as_pymfe: bool, alpha: float, ring_alpha: float) -> Plan[WeightedSums]:
    """pymfe lets constant attributes lengthen the diagonal of the unit cube."""
    if not (alpha >= 0 and ring_alpha >= 0):
        raise ValueError(f"An alpha must be 0 or more; got {alpha!r} and {ring_alpha!r}.")
    rows = yield from need(euclidean_points)
    diameter = math.sqrt(data.schema.n_attributes if as_pymfe else rows.values.shape[1])
    weigh = data.backend.kernels(SurroundingKernels).weigh
    lines = yield from rows.all_pairs.collect(weigh, rows.labels, diameter, alpha, ring_alpha)
    return WeightedSums(*lines.T)


def weighted_sums(
    as_pymfe: bool, alpha: float = ALPHA, ring_alpha: float = RING_ALPHA
) -> Plan[WeightedSums]:
    return need(_sums.given(as_pymfe=as_pymfe, alpha=float(alpha), ring_alpha=float(ring_alpha)))
