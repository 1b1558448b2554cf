"""Checks of the options that callers pass."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from fastmeta.errors import unknown_name


def check_number(
    name: str, value: Any, *, above: float = -math.inf, least: float = -math.inf
) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and above < float(value) < math.inf and float(value) >= least):
        bound = f" above {above:g}" if above > -math.inf else ""
        bound = f" from {least:g} up" if least > -math.inf else bound
        raise ValueError(f"{name} must be a finite number{bound}; got {value!r}.")


def check_count(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number from 1 up; got {value!r}.")


def check_choice(name: str, value: Any, valid: Collection[str]) -> str:
    if not isinstance(value, str) or value not in valid:
        raise unknown_name(name, value, valid)
    return value
