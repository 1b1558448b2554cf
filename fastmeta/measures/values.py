"""What a measure gives: a number or a vector, with a note where it needs one."""

import math
from typing import NamedTuple, TypeAlias

from fastmeta.summaries.moments import Floats


class Noted(NamedTuple):
    """A value that needs a word of explanation."""

    value: float | Floats
    note: str


Value: TypeAlias = float | Floats | Noted


def undefined(why: str) -> Noted:
    return Noted(math.nan, why)


def ratio(numerator: float, denominator: float, why_zero: str) -> Value:
    if denominator:
        return numerator / denominator
    return Noted(math.inf if numerator > 0 else math.nan, why_zero)
