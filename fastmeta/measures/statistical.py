"""The distribution of each quantitative attribute."""

from fastmeta.measures.core.statistical import spread
from fastmeta.measures.registry import measure
from fastmeta.summaries.moments import Floats, Moments, moments
from fastmeta.summaries.quantiles.exact import Quantiles, quantiles

GROUP = "statistical"


@measure(
    GROUP,
    "The third quartile less the first, of each attribute.",
    quantiles.given(levels=(0.25, 0.75)),
    vector=True,
)
def iq_range(quartiles: Quantiles) -> Floats:
    return quartiles.values[:, 1] - quartiles.values[:, 0]


@measure(GROUP, "The third central moment over s^3, of each attribute.", moments, vector=True)
def skewness(moments: Moments) -> Floats:
    return moments.m3 / spread(moments) ** 3 / moments.count
