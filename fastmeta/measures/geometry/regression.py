"""The complexity of a regression problem (Lorena and others 2018), with all ranges scaled to 1."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from fastmeta.data.source import Schema
from fastmeta.engine.scheduler import Plan, Summaries, need, schema
from fastmeta.measures.costs import Cost
from fastmeta.measures.geometry.conditions import conditional, variation
from fastmeta.measures.geometry.costs import IN_MEMORY, LEAST_SQUARES, sweeps
from fastmeta.measures.registry import CONTINUOUS, measure
from fastmeta.summaries.distances import euclidean_points
from fastmeta.summaries.geometry.efficiency import (
    individual_removals,
    rank_correlations,
    ranking_seconds,
    unexplained_rows,
)
from fastmeta.summaries.geometry.interpolation import Between
from fastmeta.summaries.geometry.responses import (
    along_target,
    linear_residuals,
    nearest_along_target,
    responses,
    steps_along_target,
)
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.neighbours import Neighbours, neighbours_in
from fastmeta.summaries.spanning_tree import Edges, spanning_tree_in

GROUP = "regression"
RANKS, REMOVALS, ROUNDS = (Cost("sorting", partial(ranking_seconds, n_times=n)) for n in (1, 10, 3))
NEIGHBOURS = sweeps(1, 2e-9)


def both_vary(data: Summaries) -> Plan[str]:
    why = yield from variation(data)
    return why or ("" if (yield from need(responses)).any() else "The target is constant.")


regression = partial(conditional, GROUP, needs=both_vary, task=CONTINUOUS)


@regression(
    "C1: the highest absolute rank correlation of a column with the target.",
    rank_correlations,
    cost=RANKS,
)
def reg_c1(correlations: Floats) -> float:
    return float(correlations.max())


@regression("C2: the mean of those correlations.", rank_correlations, cost=RANKS)
def reg_c2(correlations: Floats) -> float:
    return float(correlations.mean())


@regression(
    "C3: the least share of rows, those farthest from its line, that a column must lose for a rank "
    "correlation over 0.9.",
    individual_removals,
    schema,
    cost=REMOVALS,
)
def reg_c3(n_removed: int, table: Schema) -> float:
    return n_removed / table.n_rows


@regression(
    "C4: the share of rows left when each column, the best correlated first, has removed those "
    "within 0.1 of its line.",
    unexplained_rows,
    schema,
    cost=ROUNDS,
)
def reg_c4(n_left: int, table: Schema) -> float:
    return n_left / table.n_rows


@regression("L1: the mean absolute residual of a linear fit.", linear_residuals, cost=LEAST_SQUARES)
def reg_l1(residuals: Floats) -> float:
    return float(abs(residuals).mean())


@regression("L2: its mean squared residual.", linear_residuals, cost=LEAST_SQUARES)
def reg_l2(residuals: Floats) -> float:
    return float(np.mean(residuals**2))


@regression(
    "L3: its mean squared error on points drawn between rows that are next in the target's order.",
    linear_residuals,
    along_target,
    cost=LEAST_SQUARES,
)
def reg_l3(residuals: Floats, between: Between) -> float:
    return float(np.mean(between.of(residuals[:, None]) ** 2))


@regression(
    "S1: the target's differences along the minimum spanning tree, summed, per row.",
    responses,
    spanning_tree_in(euclidean_points),
    cost=NEIGHBOURS,
)
def reg_s1(y: Floats, edges: Edges) -> float:
    return float(abs(y[edges[:, 0]] - y[edges[:, 1]]).sum() / len(y))


@regression(
    "S2: the distances between rows that are next in the target's order, summed, per row.",
    steps_along_target,
    cost=IN_MEMORY,
)
def reg_s2(steps: Floats) -> float:
    return float(steps.sum() / (len(steps) + 1))


@regression(
    "S3: the mean squared error of predicting each row by its nearest.",
    responses,
    neighbours_in(euclidean_points),
    cost=NEIGHBOURS,
)
def reg_s3(y: Floats, nearest: Neighbours) -> float:
    return float(np.mean((y - y[nearest.rows[:, 0]]) ** 2))


@regression(
    "S4: the mean squared error of the nearest row on the points of reg_l3.",
    responses,
    along_target,
    nearest_along_target,
    cost=sweeps(1, 2e-9),
)
def reg_s4(y: Floats, between: Between, nearest: NDArray[np.int32]) -> float:
    return float(np.mean((between.of(y[:, None])[:, 0] - y[nearest]) ** 2))


@measure(GROUP, "T2: rows per attribute.", schema, task=CONTINUOUS)
def reg_t2(table: Schema) -> float:
    return table.n_rows / table.n_attributes
