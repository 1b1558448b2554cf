"""The correlation dimension that is fitted to a box-counting curve."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from fastmeta.data.source import Schema
from fastmeta.summaries.boxes.complete import CompleteRows

LOWEST_EXCESS, HIGHEST_EXCESS = 100, 30  # The fit takes floor / 100 <= S2 - floor <= 30 floor.


@dataclass(frozen=True)
class BoxCurve:
    s2: list[int]
    """The sum of squared cell counts at each level from ``first`` on."""
    floor: int
    """S2 at the finest level, where only duplicates share a cell."""
    rows: CompleteRows
    first: int = 0


class Fit(NamedTuple):
    dimension: float
    first: int
    last: int

    @property
    def reliable(self) -> bool:
        return self.first > 0 and self.last - self.first >= 2


def fit_levels(curve: BoxCurve, first: int, last: int) -> Fit:
    """The least-squares slope of log(S2 - floor) against the log of the radius."""
    levels, middle = range(first, last + 1), (first + last) / 2
    rise = sum((middle - k) * math.log2(curve.s2[k - curve.first] - curve.floor) for k in levels)
    return Fit(rise / sum((middle - level) ** 2 for level in levels), first, last)


def fit_dimension(curve: BoxCurve) -> Fit:
    """Over the straight part: below the shape's outline, and above the noise near the floor."""
    if len(curve.s2) < 2:
        return Fit(math.nan, 0, 0)
    excess = {k: total - curve.floor for k, total in enumerate(curve.s2, curve.first)}
    above_noise = [k for k, p in excess.items() if LOWEST_EXCESS * p >= curve.floor]
    straight = [k for k in above_noise if excess[k] <= HIGHEST_EXCESS * curve.floor]
    levels = straight if len(straight) >= 2 else above_noise[-2:]
    if len(levels) < 2:
        return Fit(math.log2(curve.s2[0] / curve.s2[1]), 0, 1)
    return fit_levels(curve, levels[0], levels[-1])


def describe_fit(schema: Schema, curve: BoxCurve, fit: Fit) -> list[str]:
    """What a reader of the dimension should know."""
    notes = []
    if len(curve.rows.dropped):
        names = schema.list_quantitative(curve.rows.dropped)
        notes.append(f"Left out so that half the rows are complete: {names}.")
    if math.isnan(fit.dimension):
        notes.append("No quantitative attribute varies over the complete rows.")
    elif not fit.reliable:
        notes.append(f"Unreliable: fitted on levels {fit.first} to {fit.last} only.")
    return notes
