"""The distribution of each quantitative attribute."""

from functools import partial
from typing import Any

import numpy as np

from fastmeta.backends import Array
from fastmeta.data.source import Schema
from fastmeta.engine.scheduler import schema
from fastmeta.measures.core import statistical as core
from fastmeta.measures.general import distinct_levels
from fastmeta.measures.model_costs import SORTING
from fastmeta.measures.normality import looks_normal
from fastmeta.measures.registry import measure
from fastmeta.options import check_count, check_number
from fastmeta.summaries.columns import OrderStatistics, column_sums, first_rows, order_statistics
from fastmeta.summaries.information import Tables, level_tables
from fastmeta.summaries.moments import Floats, Moments, moments
from fastmeta.summaries.quantiles.exact import Quantiles, quantiles

GROUP = "statistical"
ROUNDING = 1e-9

each = partial(measure, GROUP, vector=True)
quartiles = quantiles.given(levels=(0.25, 0.5, 0.75))


def _where_present(moments: Moments, values: Floats) -> Floats:
    return np.where(moments.count > 0, values, np.nan)


def _logarithm(xp: Any, values: Array, least: Array, greatest: Array) -> Array:
    return xp.log(values)


def _reciprocal(xp: Any, values: Array, least: Array, greatest: Array) -> Array:
    return least / values  # At most 1, so that the sum cannot overflow.


def _unless_negative(moments: Moments, means: Floats) -> Floats:
    return _where_present(
        moments, np.where(moments.minimum > 0, means, np.where(moments.minimum, np.nan, 0.0))
    )


@each(
    "Each attribute's geometric mean; undefined with negative values.",
    moments,
    column_sums.given(term=_logarithm),
)
def g_mean(moments: Moments, sums: Floats, allow_zeros: bool = True, epsilon: float = 0) -> Floats:
    means = _unless_negative(moments, np.exp(sums / np.maximum(moments.count, 1)))
    means[(moments.minimum >= 0) & (moments.minimum <= epsilon)] = 0 if allow_zeros else np.nan
    return means


@each(
    "Each attribute's harmonic mean; undefined with negative values.",
    moments,
    column_sums.given(term=_reciprocal),
)
def h_mean(moments: Moments, sums: Floats) -> Floats:
    return _unless_negative(moments, moments.minimum * (moments.count / sums))


@each("Each attribute's third quartile less its first.", quartiles)
def iq_range(quartiles: Quantiles) -> Floats:
    return quartiles.values[:, 2] - quartiles.values[:, 0]


def skewness_of_type(g1: Any, n: Any, method: int, bias: bool) -> Any:
    """Joanes and Gill's (1998) three types, from the first. Without ``bias``, from the second."""
    check_count("method", method, most=3)
    unbiased = np.where(n > 2, np.sqrt(n * (n - 1.0)) / np.maximum(n - 2, 1), 1.0)
    return g1 * (1 if bias else unbiased) * (1, unbiased, (1 - 1 / n) ** 1.5)[method - 1]


def kurtosis_of_type(g2: Any, n: Any, method: int, bias: bool) -> Any:
    """The same, for the excess kurtosis."""
    check_count("method", method, most=3)
    for _ in range((not bias) + (method == 2)):
        g2 = np.where(n > 3, ((n + 1) * g2 + 6) * (n - 1) / np.maximum((n - 2) * (n - 3), 1), g2)
    return (g2 + 3) * (1 - 1 / n) ** 2 - 3 if method == 3 else g2


@each("Each attribute's fourth central moment over s^4, less 3.", moments)
def kurtosis(moments: Moments, method: int = 3, bias: bool = True) -> Floats:
    n = np.maximum(moments.count, 2)
    g2 = core.kurtosis(moments) / (1 - 1 / n) ** 2 - 3
    return np.asarray(kurtosis_of_type(g2, n, method, bias))


@each(
    "Each attribute's median distance to its median, times 1.4826.", order_statistics, cost=SORTING
)
def mad(order: OrderStatistics, factor: float = 1.4826) -> Floats:
    return factor * order.median_deviation


@each("Each attribute's greatest value.", moments, name="max")
def greatest(moments: Moments) -> Floats:
    return _where_present(moments, moments.maximum)


@each("Each attribute's mean.", moments)
def mean(moments: Moments) -> Floats:
    return _where_present(moments, moments.mean / moments.scale)


@each("Each attribute's median.", quartiles)
def median(quartiles: Quantiles) -> Floats:
    return quartiles.values[:, 1]


@each("Each attribute's least value.", moments, name="min")
def least(moments: Moments) -> Floats:
    return _where_present(moments, moments.minimum)


@measure(
    GROUP,
    "The number of attributes whose first 5,000 rows pass Shapiro and Wilk's test at 5%.",
    first_rows,
)
def nr_norm(
    columns: Floats, method: str = "shapiro-wilk", threshold: float = 0.05, failure: str = "soft"
) -> float:
    return float(looks_normal(columns, method, threshold, failure).sum())


@measure(
    GROUP,
    "The number of attributes with a value over 1.5 interquartile ranges beyond a quartile.",
    moments,
    quartiles,
)
def nr_outliers(moments: Moments, quartiles: Quantiles, whis: float = 1.5) -> float:
    check_number("whis", whis, least=0)
    low, _, high = quartiles.values.T
    beyond = np.maximum(low - moments.minimum, moments.maximum - high)
    return int(np.sum(beyond > (whis + ROUNDING) * (high - low)))


@each("Each attribute's greatest value less its least.", moments, name="range")
def span(moments: Moments) -> Floats:
    return _where_present(moments, moments.maximum - moments.minimum)


@each("Each attribute's standard deviation s, with the divisor n - 1.", moments)
def sd(moments: Moments, ddof: int = 1) -> Floats:
    freedom = np.where(moments.count > ddof, moments.count - ddof, np.nan)
    return np.asarray(np.sqrt(moments.m2 * moments.varies / freedom) / moments.scale)


@each("Each attribute's third central moment over s^3.", moments)
def skewness(moments: Moments, method: int = 3, bias: bool = True) -> Floats:
    n = np.maximum(moments.count, 2)
    g1 = moments.m3 / n / (core.spread(moments) ** 2 * (1 - 1 / n)) ** 1.5
    return np.asarray(skewness_of_type(g1, n, method, bias))


@each(
    "(n / distinct values - 1) / (n - 1), for each attribute of either kind.",
    schema,
    moments,
    order_statistics,
    level_tables,
    cost=SORTING,
)
def sparsity(
    table: Schema, moments: Moments, order: OrderStatistics, levels: Tables, normalize: bool = True
) -> Floats:
    counts, nominal = np.empty((2, table.n_attributes)), table.roles.is_qualitative
    counts[:, nominal] = distinct_levels(levels)
    counts[:, ~nominal] = order.n_distinct, moments.count
    n_distinct, n = counts
    return np.asarray((n / n_distinct - 1) / (n - 1 if normalize else 1))


@each("Each attribute's mean without its lowest and highest fifth.", order_statistics, cost=SORTING)
def t_mean(order: OrderStatistics) -> Floats:
    return order.trimmed_mean


@each("Each attribute's variance, s^2.", moments)
def var(moments: Moments, ddof: int = 1) -> Floats:
    return sd(moments, ddof) ** 2
