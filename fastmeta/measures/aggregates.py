"""How a measure with several values becomes "name.mean", "name.sd" and so on."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmeta.options import check_choice
from fastmeta.summaries.digest import Digest
from fastmeta.summaries.moments import Floats, magnitude_scale

DEFAULT_SUMMARY = "mean", "sd"
RELATIVE = ".relative"
TOO_LARGE = "It is too large for a double."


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
    # From one of the values, so that equal ones give exactly 0.
    "sd": Aggregate(lambda values: (values - values[0]).std(ddof=1), min_values=2),
    "var": Aggregate(lambda values: (values - values[0]).var(ddof=1), degree=2, min_values=2),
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
    "powersum": Aggregate(lambda values: np.square(values).sum(), degree=2),
    "pnorm": Aggregate(lambda values: np.square(values).sum() ** 0.5),
}
# pymfe's names for leaving undefined values out, which all of these do.
AGGREGATES |= {f"nan{name}": aggregate for name, aggregate in AGGREGATES.items()}

_OF_DIGEST: dict[str, Callable[[Digest], float]] = {
    "mean": lambda digest: digest.mean,
    "sd": lambda digest: math.sqrt(digest.m2 / (digest.count - 1)),
    "var": lambda digest: digest.m2 / (digest.count - 1),
    "min": lambda digest: digest.minimum,
    "max": lambda digest: digest.maximum,
    "range": lambda digest: digest.maximum - digest.minimum,
    "sum": lambda digest: digest.mean * digest.count,
    "count": lambda digest: digest.count,
}


def needs_values(summary: Iterable[str]) -> bool:
    """Whether a digest's running sums are too little for these."""
    return any(name.removeprefix("nan") not in _OF_DIGEST for name in summary)


def check_summary(summary: str | Iterable[str]) -> tuple[str, ...]:
    many = isinstance(summary, Iterable) and not isinstance(summary, str)
    every, names = [name for name in AGGREGATES if not name.startswith("nan")], []
    for name in summary if many else [summary]:
        names += every if name == "all" else [check_choice("summary", name, AGGREGATES)]
    if not names:
        raise ValueError('summary is empty. Name at least one, such as "mean".')
    return tuple(dict.fromkeys(names))


def keys_of(name: str, summary: Sequence[str]) -> list[str]:
    stem = name.removesuffix(RELATIVE)
    return [
        f"{stem}.{aggregate}" + (f".{place}" if width > 1 else "") + name[len(stem) :]
        for aggregate in summary
        for width in [AGGREGATES[aggregate].width]
        for place in range(width)
    ]


def _too_few(count: int) -> str:
    return "It has one value only." if count else "None of its values is defined."


def summarise_digest(digest: Digest, summary: Sequence[str]) -> Iterator[tuple[float, str]]:
    if digest.whole:
        yield from summarise(digest.values, summary)
        return
    for name in summary:
        if digest.count < AGGREGATES[name].min_values:
            yield math.nan, _too_few(digest.count)
        else:
            result = float(_OF_DIGEST[name.removeprefix("nan")](digest))
            yield result, "" if math.isfinite(result) else TOO_LARGE


def average_rank(values: Floats, place: int) -> Any:
    """From 1 for the least along the first axis; equals share their ranks. NaN if any is."""
    rank = (values < values[place]).sum(axis=0) + ((values == values[place]).sum(axis=0) + 1) / 2
    return np.where(np.isnan(values).any(axis=0), np.nan, rank)


def summarise(vector: Floats, summary: Sequence[str]) -> Iterator[tuple[float, str]]:
    """For each of ``keys_of``: its value, and why if that is not finite. NaN is left out."""
    values = vector[~np.isnan(vector)]
    finite = abs(values[np.isfinite(values)])
    scale = magnitude_scale(finite.max(initial=0.0, keepdims=True))[0]
    for name in summary:
        function, degree, min_values, width = AGGREGATES[name]
        if len(values) < min_values:
            results = np.full(width, np.nan)
            why = _too_few(len(values))
        else:
            with np.errstate(all="ignore"):
                results = np.atleast_1d(function(values * scale)).astype(np.float64)
                for _ in range(degree):
                    results /= scale
            why = "Its values are all equal." if degree == 0 else TOO_LARGE
            why = why if len(finite) == len(values) else "Some of its values are infinite."
        yield from ((result, "" if math.isfinite(result) else why) for result in results.tolist())
