"""The shape of the quantitative attributes (Parmezan, Lee and Wu 2016, Eq. 1 to 8)."""

import numpy as np

from fastmeta.measures.registry import Value, measure, undefined
from fastmeta.summaries.correlation.pearson import CorrelationSum, correlation_sum
from fastmeta.summaries.moments import Floats, Moments, moments
from fastmeta.summaries.quantiles.bins import Binned, binned

GROUP = "core.statistical"
NOTHING_VARIES = "No quantitative attribute varies."


def _spread(found: Moments) -> Floats:
    """The standard deviation, and NaN for a constant attribute, so that all that follows is."""
    return np.where(found.varies & (found.std > 0), found.std, np.nan)


def asymmetry(found: Moments, bins: Binned) -> Floats:
    return 3 * (found.mean - bins.median * found.scale) / _spread(found)


def kurtosis(found: Moments) -> Floats:
    return found.m4 / _spread(found) ** 4 / np.maximum(found.count, 1)


def variation(found: Moments) -> Floats:
    return _spread(found) / np.where(abs(found.mean) > 1e-9 * found.std, found.mean, np.nan)


def _mean(values: Floats, why_none: str) -> Value:
    defined = values[~np.isnan(values)]
    return float(defined.sum()) / len(defined) if len(defined) else undefined(why_none)


@measure(GROUP, "The mean of Pearson's asymmetry, 3 (mean - median) / s.", moments, binned)
def mean_asymmetry(found: Moments, bins: Binned) -> Value:
    return _mean(asymmetry(found, bins), NOTHING_VARIES)


@measure(GROUP, "The mean of the fourth central moment over s^4; a Gaussian has 3.", moments)
def mean_kurtosis(found: Moments) -> Value:
    return _mean(kurtosis(found), NOTHING_VARIES)


@measure(GROUP, "The mean of the signed Pearson correlation over all pairs.", correlation_sum)
def mean_correlation(pairs: CorrelationSum) -> Value:
    if not pairs.n_pairs:
        return undefined("No two quantitative attributes vary over the rows that they share.")
    return min(max(pairs.total / pairs.n_pairs, -1.0), 1.0)


@measure(GROUP, "The mean of s / mean, over the attributes whose mean is not 0.", moments)
def mean_variation(found: Moments) -> Value:
    return _mean(variation(found), "No quantitative attribute varies about a mean other than 0.")
