"""pymfe's summary functions. Unless the name starts with "nan", one undefined value spoils one."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fastmeta.measures.aggregates import summarise_digest
from fastmeta.measures.statistical import kurtosis_of_type, skewness_of_type
from fastmeta.options import check_choice
from fastmeta.summaries.digest import Digest
from fastmeta.summaries.moments import Floats

QUARTERS = 0.0, 0.25, 0.5, 0.75, 1.0


def _var(values: Floats, ddof: int = 1) -> Any:
    return values.var(ddof=ddof) if len(values) > ddof else math.nan


def _histogram(values: Floats, bins: int = 10, normalize: bool = True) -> Any:
    if not np.isfinite(values).all():
        return np.full(bins, np.nan)
    # NumPy refuses a range of a few units in the last place.
    is_narrow = np.ptp(values) < 4 * bins * np.spacing(abs(values).max())
    counts = np.histogram(values - values.min() * is_narrow, bins)[0]
    return counts / len(values) if normalize else counts


def _quantiles(
    values: Floats,
    package: str = "numpy",
    numpy_interpolation: Any = "linear",
    scipy_alphap: float = 0.4,
    scipy_betap: float = 0.4,
) -> Any:
    if check_choice("package", package, ("numpy", "scipy")) == "numpy":
        return np.quantile(values, QUARTERS, method=numpy_interpolation)
    from scipy.stats.mstats import mquantiles

    return np.asarray(mquantiles(values, QUARTERS, scipy_alphap, scipy_betap))


def _moment(values: Floats, order: int) -> Any:
    spread = values.std() if values.min() < values.max() else math.nan
    return np.mean(((values - values.mean()) / spread) ** order)


def _for_each(p: Any, function: Callable[[Any], Any]) -> Any:
    return np.array([*map(function, p)]) if np.ndim(p) else function(p)


def _sd(values: Floats, ddof: int = 1) -> Any:
    return np.sqrt(_var(values, ddof))


def _kurtosis(values: Floats, method: int = 3, bias: bool = True) -> Any:
    return float(kurtosis_of_type(_moment(values, 4) - 3, len(values), method, bias))


def _skewness(values: Floats, method: int = 3, bias: bool = True) -> Any:
    return float(skewness_of_type(_moment(values, 3), len(values), method, bias))


def _powersum(values: Floats, p: Any = 2) -> Any:
    return _for_each(p, lambda p: np.sum(values**p))


def _pnorm(values: Floats, p: Any = 2) -> Any:
    return _for_each(p, lambda p: np.linalg.norm(values, p) if p >= 0 else math.nan)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "mean": lambda values: values.mean(),
    "sd": _sd,
    "var": _var,
    "count": lambda values: len(values),
    "histogram": _histogram,
    "iq_range": lambda values: np.ptp(np.quantile(values, [0.25, 0.75])),
    "kurtosis": _kurtosis,
    "max": lambda values: values.max(),
    "median": lambda values: np.median(values),
    "min": lambda values: values.min(),
    "quantiles": _quantiles,
    "range": lambda values: np.ptp(values),
    "skewness": _skewness,
    "sum": lambda values: values.sum(),
    "powersum": _powersum,
    "pnorm": _pnorm,
}
NAMES = (
    *(prefix + name for name in [*FUNCTIONS][:-2] for prefix in ("", "nan")),
    *(prefix + name for prefix in ("", "nan") for name in [*FUNCTIONS][-2:]),
)


def parameters(name: str) -> list[str]:
    return [*inspect.signature(FUNCTIONS[name.removeprefix("nan")]).parameters][1:]


def _reduce(values: Floats | Digest, name: str, arguments: Mapping[str, Any]) -> Any:
    plain = name.removeprefix("nan")
    if isinstance(values, Digest):
        ((result, _),) = summarise_digest(values, [plain])
        if name == "count":
            return values.count + values.n_undefined
        return math.nan if name == plain and values.n_undefined else result
    if name != plain:
        values = values[~np.isnan(values)]
    if len(values) or plain == "count":
        return FUNCTIONS[plain](values, **arguments)
    return FUNCTIONS[plain](np.zeros(1), **arguments) * math.nan


def reduced(
    values: Floats | Digest, summary: Sequence[str], arguments: Mapping[str, Mapping[str, Any]]
) -> dict[str, Any]:
    """By the suffix of the name: "mean", or "quantiles.0" and so on."""
    results: dict[str, Any] = {}
    with np.errstate(all="ignore"):
        for name in summary:
            result = _reduce(values, name, arguments.get(name, {}))
            if np.ndim(result):
                results |= {f"{name}.{place}": one for place, one in enumerate(result.tolist())}
            else:
                results[name] = result
    return results
