"""A linear support vector machine for each pair of classes, solved to its optimum.

It minimises (|w|^2 + b^2) / 2 + PENALTY * (the sum of hinge losses), on standardised columns.
"""

from math import comb

import numpy as np

from fastmeta.backends.cpu.class_pairs import scale_rows, take_step
from fastmeta.data.source import Schema
from fastmeta.engine.scheduler import Plan, Summaries, need, need_all, summary
from fastmeta.summaries.geometry.classes import for_each_pair, members_of
from fastmeta.summaries.geometry.interpolation import within_classes
from fastmeta.summaries.geometry.linear import (
    centred,
    factoring_seconds,
    linear_table,
    linear_width,
)
from fastmeta.summaries.moments import Floats

PENALTY = 2.0
GAP = 1e-9  # Of duality, for each row.
MAX_STEPS = 60
ON_THE_PLANE = 1e-5  # A row this close is half right, so that neither class is favoured.


def plane_seconds(schema: Schema) -> float:
    per_step = factoring_seconds(2 * schema.n_rows / schema.n_groups, linear_width(schema) + 1)
    return comb(schema.n_groups, 2) * 15 * (per_step + 2e-5)


def _dual_weights(signed: Floats) -> Floats:
    """Minimise |a' signed|^2 / 2 - sum(a) over 0 <= a <= PENALTY, by Mehrotra's interior points.

    By Woodbury's identity a step takes one system with a line for each column.
    """
    columns = np.ascontiguousarray(signed.T)  # NumPy is slow along short rows.
    scaled, ease = np.empty_like(columns), np.empty(len(signed))
    # The room to each of the two bounds, and its price.
    room, price = np.full((2, len(signed)), PENALTY / 2), np.ones((2, len(signed)))
    for _ in range(MAX_STEPS):
        if (gap := scale_rows(columns, room, price, ease, scaled)) < GAP:
            break
        take_step(columns, scaled @ scaled.T, ease, gap, room, price)
    return np.asarray(room[0])


def fit_plane(above: Floats, below: Floats) -> Floats:
    """The weights for the columns as they are given, and then the intercept."""
    deviations, centre = centred(np.vstack([above, below]))
    spread = np.sqrt(np.einsum("ij,ij->j", deviations, deviations) / len(deviations))
    spread[spread == 0] = 1
    signed = np.c_[deviations / spread, np.ones(len(deviations))]
    signed[len(above) :] *= -1
    # Only the products of rows matter, and a wide table has a square one with the same.
    narrow = np.transpose(np.linalg.qr(signed.T, "r")) if len(signed) < signed.shape[1] else signed
    plane: Floats = _dual_weights(narrow) @ signed
    plane[:-1] /= spread
    plane[-1] -= plane[:-1] @ centre
    return plane


@summary
def _planes(data: Summaries) -> Plan[Floats]:
    values, labels, *_ = yield from need(linear_table)
    classes = [values[members] for members in members_of(labels)]
    seconds, width = plane_seconds(data.schema), values.shape[1] + 1
    return for_each_pair(data, lambda a, b: fit_plane(classes[a], classes[b]), seconds, width)


def _errors(data: Summaries, planes: Floats, classes: list[Floats]) -> Floats:
    def judge(a: int, b: int) -> tuple[float, float]:
        plane = planes[a * (2 * len(classes) - a - 1) // 2 + b - a - 1]
        margins = np.r_[classes[a] @ plane[:-1] + plane[-1], -(classes[b] @ plane[:-1] + plane[-1])]
        sides = np.sign(margins) * (abs(margins) > ON_THE_PLANE)
        return -margins[sides < 0].sum() / len(margins), (1 - sides.mean()) / 2

    return for_each_pair(data, judge, 0.0, 2)


@summary
def plane_errors(data: Summaries) -> Plan[Floats]:
    """(pairs, 2): the mean depth of the rows on the wrong side of the plane, and their share."""
    table, planes = yield from need_all(linear_table, _planes)
    return _errors(data, planes, [table.values[members] for members in members_of(table.labels)])


@summary
def interpolated_errors(data: Summaries, random_state: int) -> Plan[Floats]:
    """The same, for points drawn between the rows of each class."""
    table, planes = yield from need_all(linear_table, _planes)
    new = within_classes(table.labels, table.values.shape[1], random_state).of(table.values)
    return _errors(data, planes, [new[members] for members in members_of(table.labels)])
