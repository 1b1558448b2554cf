"""How well the attributes part the classes (Ho and Basu 2002; Lorena and others 2019).

As in all of the complexity group, a higher value means a harder problem.
"""

from functools import partial

import numpy as np

from fastmeta.measures.costs import LINEAR
from fastmeta.measures.geometry.conditions import conditional, two_classes, two_classes_and_numbers
from fastmeta.measures.geometry.costs import ALL_OVERLAPS, BEST_OVERLAP, DIRECTIONS
from fastmeta.summaries.geometry.overlaps import overlap_volumes, overlapping_rows
from fastmeta.summaries.geometry.scatter import directional_ratios
from fastmeta.summaries.moments import Floats, Moments, moments

overlap = partial(conditional, "complexity", needs=two_classes_and_numbers, vector=True)


@overlap("F1: the share of each attribute's variance that is within classes.", moments, cost=LINEAR)
def f1(moments: Moments) -> Floats:
    within = moments.class_m2.sum(axis=1)
    total = within + (moments.class_count * moments.class_offset**2).sum(axis=1)
    return np.asarray(within / np.where(moments.varies & (total > 0), total, np.nan))


@overlap(
    "F1v: 1 / (1 + Fisher's ratio along the best direction), for each pair of classes.",
    directional_ratios,
    needs=two_classes,
    cost=DIRECTIONS,
)
def f1v(ratios: Floats) -> Floats:
    return 1 / (1 + ratios)


@overlap(
    "F2: the share of each pair of classes' bounding box that both reach.",
    overlap_volumes,
    cost=LINEAR,
)
def f2(volumes: Floats) -> Floats:
    return volumes


@overlap(
    "F3: the share of each pair of classes' rows in the overlap of its best attribute.",
    overlapping_rows.given(collective=False),
    cost=BEST_OVERLAP,
)
def f3(shares: Floats) -> Floats:
    return shares


@overlap(
    "F4: the share of each pair of classes' rows left when each attribute, the best first, has "
    "removed those outside its overlap.",
    overlapping_rows.given(collective=True),
    cost=ALL_OVERLAPS,
)
def f4(shares: Floats) -> Floats:
    return shares
