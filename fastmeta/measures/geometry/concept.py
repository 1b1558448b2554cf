"""How fast the class changes from row to row, and how dense the rows are (Vilalta 1999; Vilalta
and Drissi 2002). Each has a summary of its own only to take its own alpha: they share one sweep.
"""

from functools import partial

import numpy as np

from fastmeta.engine.scheduler import Plan, Summaries, summary
from fastmeta.measures.geometry.conditions import conditional, variation
from fastmeta.measures.geometry.costs import sweeps
from fastmeta.summaries.geometry.weights import ALPHA, RING_ALPHA, WeightedSums, weighted_sums
from fastmeta.summaries.moments import Floats

concept = partial(conditional, "concept", needs=variation, cost=sweeps(1, 6e-9), vector=True)


@summary
def _for_conceptvar(
    data: Summaries, as_pymfe: bool = False, conceptvar_alpha: float = ALPHA
) -> Plan[WeightedSums]:
    return weighted_sums(as_pymfe, alpha=conceptvar_alpha)


@summary
def _for_wg_dist(
    data: Summaries, as_pymfe: bool = False, wg_dist_alpha: float = ALPHA
) -> Plan[WeightedSums]:
    return weighted_sums(as_pymfe, alpha=wg_dist_alpha)


@summary
def _for_impconceptvar(
    data: Summaries, as_pymfe: bool = False, impconceptvar_alpha: float = RING_ALPHA
) -> Plan[WeightedSums]:
    return weighted_sums(as_pymfe, ring_alpha=impconceptvar_alpha)


@summary
def _for_cohesiveness(
    data: Summaries, as_pymfe: bool = False, cohesiveness_alpha: float = RING_ALPHA
) -> Plan[WeightedSums]:
    return weighted_sums(as_pymfe, ring_alpha=cohesiveness_alpha)


def _weighted_mean(total: Floats, sums: WeightedSums) -> Floats:
    return total / np.where(sums.weights > 0, sums.weights, np.nan)


@concept(
    "For each row, the share of other classes among the other rows, weighted by "
    "2^(-2 d / (sqrt(M) - d)) at distance d.",
    _for_conceptvar,
)
def conceptvar(sums: WeightedSums) -> Floats:
    return _weighted_mean(sums.enemies, sums)


@concept("Each row's mean distance to the others, with those weights.", _for_wg_dist, task=None)
def wg_dist(sums: WeightedSums) -> Floats:
    return _weighted_mean(sums.distances, sums)


@concept(
    "For each row, the sum of 2^-max(ceil(d), 1) over the rows of other classes.",
    _for_impconceptvar,
)
def impconceptvar(sums: WeightedSums) -> Floats:
    return sums.ring_enemies


@concept("The same sum over all other rows.", _for_cohesiveness, task=None)
def cohesiveness(sums: WeightedSums) -> Floats:
    return sums.ring_weights
