"""What a measure gives: a number or a vector, with a note where it needs one."""

import math
from typing import NamedTuple, TypeAlias

from fastmeta.summaries.digest import Digest
from fastmeta.summaries.moments import Floats


class Rank(NamedTuple):
    """Where one vector stands among several, once ``summary=`` has reduced each."""

    vectors: list[Floats]
    place: int


class Noted(NamedTuple):
    """A value that needs a word of explanation."""

    value: float | Floats | Digest | Rank
    note: str


Value: TypeAlias = float | Floats | Digest | Rank | Noted


def undefined(why: str) -> Noted:
    return Noted(math.nan, why)


def ratio(numerator: float, denominator: float, why_zero: str) -> Value:
    if denominator:
        return numerator / denominator
    return Noted(math.inf if numerator > 0 else math.nan, why_zero)
