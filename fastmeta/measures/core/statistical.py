"""The shape of the quantitative attributes (Parmezan, Lee and Wu 2016, Eq. 1 to 8)."""

import numpy as np

from fastmeta.data.source import Schema
from fastmeta.engine.scheduler import schema
from fastmeta.measures.registry import measure
from fastmeta.measures.values import Value, undefined
from fastmeta.summaries.correlation.total import CorrelationSum, correlation_sum
from fastmeta.summaries.moments import Floats, Moments, moments
from fastmeta.summaries.quantiles.bins import Binned, binned

GROUP = "core.statistical"
NOTHING_VARIES = "No quantitative attribute varies."
ZERO_MEAN = {2: 2e-3, 4: 2e-5}
"""By the bytes of a narrow float: the mean, over s, that centring in it may leave."""


def spread(moments: Moments) -> Floats:
    """The standard deviation, and NaN for a constant attribute, so that all that follows is."""
    return np.where(moments.varies & (moments.std > 0), moments.std, np.nan)


def asymmetry(moments: Moments, bins: Binned) -> Floats:
    return 3 * (moments.mean - bins.median * moments.scale) / spread(moments)


def kurtosis(moments: Moments) -> Floats:
    return moments.m4 / spread(moments) ** 4 / np.maximum(moments.count, 1)


def variation(table: Schema, moments: Moments) -> Floats:
    rounding = np.array([ZERO_MEAN.get(size, 1e-9) for size in table.float_sizes]) * moments.std
    return spread(moments) / np.where(abs(moments.mean) > rounding, moments.mean, np.nan)


def _mean(values: Floats, why_none: str) -> Value:
    defined = values[~np.isnan(values)]
    return float(defined.sum()) / len(defined) if len(defined) else undefined(why_none)


@measure(GROUP, "The mean of Pearson's asymmetry, 3 (mean - median) / s.", moments, binned)
def mean_asymmetry(moments: Moments, bins: Binned) -> Value:
    return _mean(asymmetry(moments, bins), NOTHING_VARIES)


@measure(GROUP, "The mean of the fourth central moment over s^4; a Gaussian has 3.", moments)
def mean_kurtosis(moments: Moments) -> Value:
    return _mean(kurtosis(moments), NOTHING_VARIES)


@measure(GROUP, "The mean of the signed Pearson correlation over all pairs.", correlation_sum)
def mean_correlation(pairs: CorrelationSum) -> Value:
    if not pairs.n_pairs:
        return undefined("No two quantitative attributes vary over the rows that they share.")
    return min(max(pairs.total / pairs.n_pairs, -1.0), 1.0)


@measure(GROUP, "The mean of s / mean, over the attributes whose mean is not 0.", schema, moments)
def mean_variation(table: Schema, moments: Moments) -> Value:
    why_none = "No quantitative attribute varies about a mean other than 0."
    return _mean(variation(table, moments), why_none)
