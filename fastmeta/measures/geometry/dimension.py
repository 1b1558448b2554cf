"""The intrinsic dimension, from how the distances to the nearest rows grow.

Box counting needs rows by the power of the dimension to fill its boxes. Neighbours always exist.
"""

from functools import partial

import numpy as np

from fastmeta.engine.scheduler import Plan, Summaries, need
from fastmeta.measures.geometry.conditions import conditional, numbers
from fastmeta.measures.geometry.costs import sweeps
from fastmeta.measures.values import Noted, Value, undefined
from fastmeta.summaries.geometry.manifold import Cloud, cloud, correlation_sums, radii
from fastmeta.summaries.moments import Floats

TIE = 1e-7  # Distances whose logarithms differ by less are equal.
KEPT = 0.9  # TwoNN leaves out the largest ratios, which come from the edges of dense regions.
MANY_TIES = 0.1
LATTICE = "The nearest rows are equally far, as on a lattice."


def _three_points(data: Summaries) -> Plan[str]:
    if why := (yield from numbers(data)):
        return why
    return "" if (yield from need(cloud)).rows else "Under three complete rows differ."


dimension = partial(
    conditional, "dimension", needs=_three_points, cost=sweeps(1.5, 2e-9), task=None
)


def _log_ratios(far: Floats, near: Floats) -> Floats:
    logs = np.log(far / near)
    return np.where(logs > TIE, logs, 0.0)


def _noted(value: float, points: Cloud, radii: Floats) -> Value:
    notes = []
    if points.n_dropped:
        notes.append(f"Attributes left out for their gaps: {points.n_dropped:,}.")
    if (tied := np.mean(_log_ratios(radii[:, 1], radii[:, 0]) == 0)) > MANY_TIES:
        notes.append(f"Unreliable: the two nearest rows are equally far for {tied:.0%} of rows.")
    return Noted(value, " ".join(notes)) if notes else value


@dimension(
    "TwoNN (Facco and others 2017): from the ratios of each row's distances to its two nearest.",
    cloud,
    radii,
)
def twonn_dimension(points: Cloud, radii: Floats) -> Value:
    logs = np.sort(_log_ratios(radii[:, 1], radii[:, 0]))[: int(KEPT * len(radii))]
    if not logs.any():
        return undefined(LATTICE)
    survival = 1 - np.arange(1, len(logs) + 1) / len(radii)
    return _noted(float(-np.log(survival) @ logs / (logs @ logs)), points, radii)


@dimension(
    "Levina and Bickel's maximum likelihood from 20 neighbours, as a harmonic mean over the rows.",
    cloud,
    radii,
)
def mle_dimension(points: Cloud, radii: Floats) -> Value:
    inverse = float(_log_ratios(radii[:, -1:], radii[:, :-1]).mean())
    return _noted(1 / inverse, points, radii) if inverse else undefined(LATTICE)


@dimension(
    "Grassberger and Procaccia's: the slope of the log count of pairs within a radius, between the "
    "median distances to the 10th and the 20th neighbour.",
    cloud,
    radii,
    correlation_sums,
)
def correlation_dimension(points: Cloud, radii: Floats, sums: tuple[Floats, Floats]) -> Value:
    scales, counts = sums
    if not (counts[0] and (run := _log_ratios(scales[1:], scales[:1])[0])):
        return undefined(LATTICE)
    return _noted(float(np.log(counts[1] / counts[0]) / run), points, radii)
