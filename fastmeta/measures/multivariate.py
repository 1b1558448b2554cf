"""How the quantitative attributes vary together, and with the class (Michie and others 1994)."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastmeta.data.source import Schema
from fastmeta.data.values import Indices
from fastmeta.engine.scheduler import schema
from fastmeta.measures.core.statistical import NOTHING_VARIES
from fastmeta.measures.model_costs import CORRELATIONS, SCATTER
from fastmeta.measures.registry import CLASSES, measure
from fastmeta.measures.statistical import GROUP, sd
from fastmeta.measures.values import Noted, Value, undefined
from fastmeta.options import check_choice
from fastmeta.summaries.design import class_precedence
from fastmeta.summaries.moments import Floats, Moments, magnitude_scale, moments
from fastmeta.summaries.scatter import (
    ROUNDING,
    AttributePairs,
    Axes,
    attribute_pairs,
    axes,
    canonical_correlations,
    class_scatters,
)

ONE_CLASS = "There is one class only."
SINGULAR = "A class's covariance matrix is singular."

of_pairs = partial(measure, GROUP, cost=CORRELATIONS)
of_classes = partial(measure, GROUP, task=CLASSES, cost=SCATTER)


@of_pairs("The absolute correlation of each pair of attributes.", attribute_pairs, vector=True)
def cor(pairs: AttributePairs) -> Value:
    return pairs.correlations


@of_pairs("The absolute covariance of each pair of attributes.", attribute_pairs, vector=True)
def cov(pairs: AttributePairs, ddof: int = 1) -> Value:
    if ddof != 1:
        raise ValueError(f"cov has the divisor n - 1, so ddof must be 1; got {ddof!r}.")
    return pairs.covariances


@of_pairs("The share of pairs whose absolute correlation is 0.5 or more.", schema, attribute_pairs)
def nr_cor_attr(table: Schema, pairs: AttributePairs, normalize: bool = True) -> Value:
    if table.n_quantitative < 2:
        return undefined("There are no two quantitative attributes.")
    return pairs.n_strong / (math.comb(table.n_quantitative, 2) if normalize else 1)


@measure(GROUP, "The covariance matrix's eigenvalues.", moments, axes, cost=SCATTER, vector=True)
def eigenvalues(moments: Moments, axes: Axes, ddof: int = 1) -> Floats:
    spreads = sd(moments, ddof)
    scale = magnitude_scale(np.array([spreads[moments.varies].max(initial=0.0)]))
    root = (spreads * scale)[moments.varies, None] * axes.directions * np.sqrt(axes.variances)
    if not np.isfinite(root).all():
        return np.full(len(spreads), np.nan)
    positive = (np.linalg.svd(root, compute_uv=False)[::-1] / scale) ** 2
    return np.concatenate([np.zeros(np.sum(spreads == spreads) - len(positive)), positive])


@measure(
    GROUP,
    "The distance between the means of the largest class and the smallest.",
    schema,
    moments,
    class_precedence,
    task=CLASSES,
)
def gravity(table: Schema, moments: Moments, classes: Indices, norm_ord: float = 2) -> Value:
    if len(classes) < 2:
        return undefined(ONE_CLASS)
    largest = classes[table.target.class_counts[classes].argmax()]
    others = classes[classes != largest]
    both = [largest, others[table.target.class_counts[others].argmin()]]
    shared = moments.class_count[:, both].all(axis=1)
    if not shared.any():
        return undefined("No quantitative attribute has values in both classes.")
    gaps = (np.diff(moments.class_mean[:, both])[:, 0] * moments.varies / moments.scale)[shared]
    unit = abs(gaps).max() or 1.0
    return float(np.linalg.norm(gaps / unit, norm_ord) * unit ** (norm_ord != 0))


@of_classes(
    "exp(B / (M (N - K))) for Box's statistic B of K classes' covariances; 1 if they are equal.",
    schema,
    class_scatters,
)
def sd_ratio(table: Schema, scatters: Floats | None, ddof: int = 1) -> Value:
    counts = table.target.class_counts
    if len(counts) < 2 or not table.n_quantitative:
        return undefined(ONE_CLASS if len(counts) < 2 else NOTHING_VARIES)
    if scatters is None:
        return undefined(SINGULAR)
    covariances, freedom = scatters / (counts - ddof)[:, None, None], counts - 1
    pooled = np.average(covariances, axis=0, weights=freedom)
    spectra = np.linalg.eigvalsh([*covariances, pooled])
    if (spectra[:, 0] <= ROUNDING * spectra[:, -1]).any():
        return undefined(SINGULAR)
    *own, overall = np.log(spectra).sum(axis=1)
    m, total = len(pooled), freedom.sum()
    imbalance = np.sum(1 / freedom) - 1 / total
    correction = 1 - (2 * m**2 + 3 * m - 1) / (6 * (m + 1) * (len(counts) - 1)) * imbalance
    return math.exp(correction * (total * overall - freedom @ own) / (m * total))


@of_classes(
    "The canonical correlations r of the attributes with the classes.",
    canonical_correlations,
    vector=True,
)
def can_cor(r: Floats) -> Floats:
    return r


@of_classes("The number of canonical correlations.", canonical_correlations)
def nr_disc(r: Floats) -> float:
    return len(r)


def _statistic(r: Floats, formula: Callable[[Floats], Any]) -> Value:
    if not len(r):
        return undefined("It takes two classes, and a quantitative attribute that varies.")
    if math.isinf(value := float(formula(r**2))):
        return Noted(value, "Some combination of the attributes is constant within each class.")
    return value


@of_classes("Lawley and Hotelling's trace: the sum of r^2 / (1 - r^2).", canonical_correlations)
def lh_trace(r: Floats) -> Value:
    return _statistic(r, lambda r2: np.sum(r2 / (1 - r2)))


@of_classes("Pillai's trace: the sum of r^2.", canonical_correlations)
def p_trace(r: Floats) -> Value:
    return _statistic(r, np.sum)


@of_classes("Roy's root: the greatest r^2 / (1 - r^2).", canonical_correlations)
def roy_root(r: Floats, criterion: str = "eigval") -> Value:
    if check_choice("criterion", criterion, ("eigval", "cancor")) == "cancor":
        return _statistic(r, np.max)
    return _statistic(r, lambda r2: np.max(r2 / (1 - r2)))


@of_classes("Wilks's lambda: the product of 1 - r^2.", canonical_correlations)
def w_lambda(r: Floats) -> Value:
    return _statistic(r, lambda r2: np.prod(1 - r2))
