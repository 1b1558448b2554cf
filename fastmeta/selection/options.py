"""Checks of a selector's options, which scikit-learn's conventions leave to ``fit``."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from fastmeta.errors import unknown_name


def check_number(
    name: str,
    value: object,
    least: float = -math.inf,
    most: float = math.inf,
    *,
    whole: bool = False,
    optional: bool = False,
) -> None:
    if value is None and optional:
        return
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if is_number and least <= value <= most:  # type: ignore[operator]
        return
    span = f" from {least:g} to {most:g}" if most < math.inf else f" from {least:g} up"
    wanted = f"a {'whole ' * whole}number{span * (least > -math.inf)}{', or None' * optional}"
    raise ValueError(f"{name} must be {wanted}; got {value!r}.")


def check_name(name: str, value: object, valid: Iterable[str]) -> None:
    if not isinstance(value, str) or value not in valid:
        raise unknown_name(name, value, valid)


def score_name(selector: Any) -> str:
    """What a GeneticSelector's scores are."""
    if selector.scoring is None and isinstance(selector.estimator, str):
        return "r2" if selector.estimator == "ridge" else "accuracy"
    return selector.scoring if isinstance(selector.scoring, str) else "score"
