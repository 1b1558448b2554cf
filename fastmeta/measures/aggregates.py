"""How a measure with several values becomes "name.mean", "name.sd" and so on."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmeta.options import check_choice
from fastmeta.summaries.moments import Floats, magnitude_scale

DEFAULT_SUMMARY = "mean", "sd"


class Aggregate(NamedTuple):
    function: Callable[[Floats], Any]
    degree: int = 1
    """Multiplying the values by c multiplies the result by ``c ** degree``."""
    min_values: int = 1
    width: int = 1
    """How many numbers it gives."""


def _standard_moment(values: Floats, order: int) -> float:
    if values.min() == values.max():
        return math.nan
    return float(np.mean(((values - values.mean()) / values.std(ddof=1)) ** order))


def _histogram(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        return np.full(10, np.nan)
    # From the least value: NumPy refuses a range of a few units in the last place.
    return np.asarray(np.histogram(values - values.min(), 10)[0] / len(values))


AGGREGATES = {
    "mean": Aggregate(np.mean),
    "sd": Aggregate(lambda values: values.std(ddof=1), min_values=2),
    "var": Aggregate(lambda values: values.var(ddof=1), degree=2, min_values=2),
    "min": Aggregate(np.min),
    "max": Aggregate(np.max),
    "median": Aggregate(np.median),
    "range": Aggregate(np.ptp),
    "iq_range": Aggregate(lambda values: np.ptp(np.quantile(values, [0.25, 0.75]))),
    "sum": Aggregate(np.sum),
    "count": Aggregate(len, degree=0, min_values=0),
    "skewness": Aggregate(lambda values: _standard_moment(values, 3), degree=0, min_values=2),
    "kurtosis": Aggregate(lambda values: _standard_moment(values, 4) - 3, degree=0, min_values=2),
    "quantiles": Aggregate(lambda values: np.quantile(values, np.linspace(0, 1, 5)), width=5),
    "histogram": Aggregate(_histogram, degree=0, width=10),
}


def check_summary(summary: str | Iterable[str]) -> tuple[str, ...]:
    many = isinstance(summary, Iterable) and not isinstance(summary, str)
    names = [check_choice("summary", name, AGGREGATES) for name in (summary if many else [summary])]
    if not names:
        raise ValueError('summary is empty. Name at least one, such as "mean".')
    return tuple(dict.fromkeys(names))


def keys_of(name: str, summary: Sequence[str]) -> list[str]:
    return [
        f"{name}.{aggregate}" + (f".{place}" if width > 1 else "")
        for aggregate in summary
        for width in [AGGREGATES[aggregate].width]
        for place in range(width)
    ]


def summarise(vector: Floats, summary: Sequence[str]) -> Iterator[tuple[float, str]]:
    """For each of ``keys_of``: its value, and why if that is not finite. NaN is left out."""
    values = vector[~np.isnan(vector)]
    finite = abs(values[np.isfinite(values)])
    scale = magnitude_scale(finite.max(initial=0.0, keepdims=True))[0]
    for name in summary:
        function, degree, min_values, width = AGGREGATES[name]
        if len(values) < min_values:
            results = np.full(width, np.nan)
            why = "It has one value only." if len(values) else "None of its values is defined."
        else:
            with np.errstate(all="ignore"):
                results = np.atleast_1d(function(values * scale)).astype(np.float64)
                for _ in range(degree):
                    results /= scale
            why = "Its values are all equal." if degree == 0 else "It is too large for a double."
            why = why if len(finite) == len(values) else "Some of its values are infinite."
        yield from ((result, "" if math.isfinite(result) else why) for result in results.tolist())
