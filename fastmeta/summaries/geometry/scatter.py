"""The centres of the classes, and how the rows scatter around them."""

from math import comb
from typing import NamedTuple

import numpy as np

from fastmeta.data.source import Schema
from fastmeta.engine.scheduler import Plan, Summaries, need, summary
from fastmeta.summaries.geometry.classes import for_each_pair, members_of
from fastmeta.summaries.geometry.linear import (
    centred,
    factoring_seconds,
    linear_table,
    linear_width,
    smaller_product,
)
from fastmeta.summaries.moments import Floats

EXPLAINED = 0.95


class Scatter(NamedTuple):
    """In the attributes' own proportions."""

    centres: Floats
    """(classes, columns)."""
    deviations: list[Floats]
    """For each class: its rows less its centre."""


@summary
def scatter(data: Summaries) -> Plan[Scatter]:
    values, labels, proportions, _ = yield from need(linear_table)
    deviations, centres = zip(*(centred(values[own]) for own in members_of(labels)), strict=True)
    return Scatter(np.array(centres) * proportions, [own * proportions for own in deviations])


@summary
def n_components(data: Summaries) -> Plan[int]:
    """The principal components that it takes to explain over 95% of the variance."""
    values, _, proportions, _ = yield from need(linear_table)
    variances = np.linalg.eigvalsh(smaller_product(centred(values)[0] * proportions))[::-1]
    return int(np.searchsorted(variances.cumsum(), EXPLAINED * variances.sum(), "right")) + 1


def direction_seconds(schema: Schema) -> float:
    per_pair = factoring_seconds(2 * schema.n_rows / schema.n_groups, linear_width(schema))
    return comb(schema.n_groups, 2) * 3 * per_pair


def _fisher_ratio(deviations: Floats, gap: Floats) -> float:
    """gap' W+ gap, where W is the product of the deviations with themselves.

    The rank is judged with every column at the same length, so that units cannot hide a direction.
    """
    lengths = np.linalg.norm(deviations, axis=0)
    if not (kept := lengths > 0).any():
        return np.inf if gap.any() else 0.0
    even, lengths, gap = deviations[:, kept] / lengths[kept], lengths[kept], gap[kept]
    values, vectors = np.linalg.eigh(smaller_product(even))
    real = values > values[-1] * max(even.shape) * np.finfo(float).eps
    if len(even) >= even.shape[1] and real.all():
        return float(np.sum((gap / lengths @ vectors) ** 2 / values))
    axes = vectors[:, real]
    root = even.T @ axes if len(even) < even.shape[1] else axes * np.sqrt(values[real])
    return float(np.sum(np.linalg.lstsq(root * lengths[:, None], gap)[0] ** 2))


@summary
def directional_ratios(data: Summaries) -> Plan[Floats]:
    """For each pair of classes: Fisher's ratio along the best direction."""
    centres, deviations = yield from need(scatter)
    # Each class's sample covariance counts by its rows.
    weighted = [own * np.sqrt(len(own) / max(len(own) - 1, 1)) for own in deviations]

    def ratio(a: int, b: int) -> float:
        both = np.vstack([weighted[a], weighted[b]])
        return len(both) * _fisher_ratio(both, centres[a] - centres[b])

    return for_each_pair(data, ratio, direction_seconds(data.schema))
