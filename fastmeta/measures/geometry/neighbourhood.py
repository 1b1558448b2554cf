"""How the classes mix among near rows (Ho and Basu 2002; Lorena and others 2019)."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from fastmeta.measures.costs import QUADRATIC
from fastmeta.measures.geometry.conditions import conditional, two_classes, variation
from fastmeta.measures.geometry.costs import sweeps
from fastmeta.summaries.distances import Points, points
from fastmeta.summaries.geometry.interpolation import nearest_to_interpolated
from fastmeta.summaries.geometry.spheres import covering_spheres
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.neighbours import LocalSets, Neighbours, local_sets, neighbours
from fastmeta.summaries.spanning_tree import Edges, spanning_tree

neighbourhood = partial(conditional, "complexity", needs=variation, cost=QUADRATIC)


def _ordered(values: Floats, rows: Points, by_class: bool) -> Floats:
    return values[np.argsort(rows.labels, kind="stable")] if by_class else values


@neighbourhood(
    "N1: the share of rows that the minimum spanning tree joins to a row of another class.",
    points,
    spanning_tree,
)
def n1(rows: Points, edges: Edges) -> float:
    crosses = rows.labels[edges[:, 0]] != rows.labels[edges[:, 1]]
    return len(np.unique(edges[crosses])) / len(rows.labels)


@neighbourhood(
    "N2: r / (1 + r) for each row, where r is its distance to its class over that to any other.",
    points,
    local_sets,
    needs=two_classes,
    vector=True,
)
def n2(rows: Points, sets: LocalSets, as_pymfe: bool = False) -> Floats:
    return _ordered(sets.intra_extra, rows, as_pymfe)


@neighbourhood(
    "N3: for each row, whether its nearest row is of another class.",
    points,
    neighbours,
    vector=True,
)
def n3(rows: Points, nearest: Neighbours) -> Floats:
    return np.asarray(rows.labels[nearest.rows[:, 0]] != rows.labels, float)


@neighbourhood(
    "N4: for points drawn between rows of one class, whether the nearest row is of another.",
    points,
    nearest_to_interpolated,
    cost=sweeps(1),
    vector=True,
)
def n4(rows: Points, nearest: NDArray[np.int32], as_pymfe: bool = False) -> Floats:
    return _ordered(np.asarray(rows.labels[nearest] != rows.labels, float), rows, as_pymfe)


@neighbourhood(
    "T1: the spheres, each within one class, that it takes to cover the rows, per row.",
    covering_spheres,
    needs=two_classes,
)
def t1(remains: NDArray[np.bool_]) -> float:
    return float(remains.mean())


@neighbourhood(
    "LSC: 1 less the mean share of all rows that are nearer to a row than any other class is.",
    local_sets,
    needs=two_classes,
)
def lsc(sets: LocalSets) -> float:
    return float(1 - sets.size.mean() / len(sets.size))
