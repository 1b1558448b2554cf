"""Checks of the options that callers pass."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastmeta.errors import unknown_name


def check_number(
    name: str,
    value: Any,
    *,
    above: float = -math.inf,
    least: float = -math.inf,
    most: float = math.inf,
) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and above < float(value) < math.inf and least <= float(value) <= most):
        bound = f" above {above:g}" if above > -math.inf else ""
        bound = _span(least, most) if least > -math.inf else bound
        raise ValueError(f"{name} must be a finite number{bound}; got {value!r}.")


def check_count(name: str, value: Any, *, least: int = 1, most: float = math.inf) -> None:
    if isinstance(value, bool) or not (isinstance(value, Integral) and least <= int(value) <= most):
        raise ValueError(f"{name} must be a whole number{_span(least, most)}; got {value!r}.")


def _span(least: float, most: float) -> str:
    return f" from {least:g} to {most:g}" if most < math.inf else f" from {least:g} up"


def check_choice(name: str, value: Any, valid: Collection[str]) -> str:
    if not isinstance(value, str) or value not in valid:
        raise unknown_name(name, value, valid)
    return value


def as_generator(random_state: Any) -> np.random.Generator:
    """From None, a seed, a Generator or a RandomState."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise ValueError(
            "random_state must be a whole number from 0 up, a Generator or None; "
            f"got {random_state!r}."
        ) from None


def as_seed(random_state: Any) -> int:
    """One number that stands for it, and that scikit-learn takes too. Such a seed is kept."""
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        return int(random_state)
    return int(as_generator(random_state).integers(2**32))
