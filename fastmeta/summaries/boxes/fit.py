"""The correlation dimension that is fitted to a box-counting curve."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from fastmeta.data.source import Schema
from fastmeta.summaries.boxes.complete import CompleteRows

LOWEST_EXCESS, HIGHEST_EXCESS = 100, 30  # The fit takes floor / 100 <= S2 - floor <= 30 floor.
STRETCH_BITS = 4  # A fall by this many halvings is long enough to show a slope.
# As shares of the slope. Set on clouds of known dimension: see tests/measures/test_dimension.py.
MAX_BEND, MAX_HALVES_BEND = 0.11, 0.27
MIN_WIDE_AXES = 4


@dataclass(frozen=True)
class BoxCurve:
    s2: list[int]
    """The sum of squared cell counts at each level from ``first`` on."""
    floor: int
    """S2 at the finest level, where only duplicates share a cell."""
    rows: CompleteRows
    first: int = 0

    def excess(self, level: int) -> int:
        return self.s2[level - self.first] - self.floor

    def above_noise(self) -> list[int]:
        levels = range(self.first, self.first + len(self.s2))
        return [k for k in levels if LOWEST_EXCESS * self.excess(k) >= self.floor]

    def is_crowded(self, level: int) -> bool:
        return self.excess(level) > HIGHEST_EXCESS * self.floor

    def slope(self, first: int, last: int) -> float:
        """By least squares, of log(S2 - floor) against the log of the radius."""
        levels, middle = range(first, last + 1), (first + last) / 2
        rise = sum((middle - level) * math.log2(self.excess(level)) for level in levels)
        return rise / sum((middle - level) ** 2 for level in levels)


class Fit(NamedTuple):
    dimension: float
    first: int
    last: int
    reliable: bool = False
    plateau: int | None = None
    """The level from which near duplicates hold the curve up."""


def find_plateau(curve: BoxCurve) -> tuple[int, int] | None:
    """The first stretch where the excess fails to halve, though it was falling fast enough to."""
    levels = curve.above_noise()
    for level in levels:
        if level and not curve.is_crowded(level):
            excess = curve.excess(level)
            pace = math.log2((curve.rows.n_rows**2 - curve.floor) / excess) / level
            end = level + max(math.ceil(STRETCH_BITS / pace), 2) if pace else math.inf
            if end <= levels[-1] + 1 and 2 * curve.excess(int(end)) > excess:
                return level, int(end)
    return None


def fit_levels(curve: BoxCurve, first: int, last: int) -> Fit:
    dimension = curve.slope(first, last)
    return Fit(dimension, first, last, _is_straight(curve, first, last, dimension))


def _is_straight(curve: BoxCurve, first: int, last: int, dimension: float) -> bool:
    if not first or last - first < 2 or dimension <= 0:
        return False

    def agrees(start: int, steps: int) -> bool:
        fall = math.log2(curve.excess(start) / curve.excess(start + steps))
        return abs(fall / steps - dimension) < MAX_BEND * dimension

    if last - first >= 4 and all(agrees(level, 1) for level in range(first, last)):
        return True
    half = (last - first + 1) // 2
    halves = curve.slope(first, first + half) - curve.slope(last - half, last)
    # The coarse end has most pairs, so least noise, and is furthest from ties and near duplicates.
    steps = min(max(round(STRETCH_BITS / dimension), 1), last - first + 1)
    return agrees(first - 1, steps) and abs(halves) < MAX_HALVES_BEND * dimension


def fit_dimension(curve: BoxCurve) -> Fit:
    """Over the straight part: below the shape's outline, and above the noise near the floor."""
    if len(curve.s2) < 2:
        return Fit(math.nan, 0, 0)
    if (plateau := find_plateau(curve)) is None:
        return _fit_among(curve, curve.above_noise())
    # Near duplicates count as duplicates: their plateau is the floor.
    start, end = plateau
    curve = replace(curve, floor=curve.s2[end - curve.first])
    before = [k for k in curve.above_noise() if k < start]
    if sum(k > 0 and not curve.is_crowded(k) for k in before) < 2:
        before = [k for k in curve.above_noise() if k <= start]
    return _fit_among(curve, before)._replace(plateau=start)


def _fit_among(curve: BoxCurve, levels: list[int]) -> Fit:
    uncrowded = [k for k in levels if not curve.is_crowded(k)]
    levels = uncrowded if len(uncrowded) >= 2 else levels[-2:]
    if len(levels) < 2:
        return Fit(math.log2(curve.s2[0] / curve.s2[1]), 0, 1)
    return fit_levels(curve, levels[0], levels[-1])


def describe_fit(schema: Schema, curve: BoxCurve, fit: Fit, *, chosen: bool = False) -> list[str]:
    """What a reader of the dimension should know. ``chosen``: the caller set the levels."""
    notes, rows = [], curve.rows
    if len(rows.dropped):
        names = schema.list_quantitative(rows.dropped)
        notes.append(f"Left out so that half the rows are complete: {names}.")
    if math.isnan(fit.dimension):
        notes.append("No quantitative attribute varies over the complete rows.")
    elif not fit.reliable:
        is_short = not fit.first or fit.last - fit.first < 2
        how = " only" if is_short else ", where the curve bends"
        notes.append(f"Unreliable: fitted on levels {fit.first} to {fit.last}{how}.")
        if not chosen and rows.n_axes >= MIN_WIDE_AXES and fit.last - fit.first <= 2:
            notes.append(
                f"The table is too wide for box counting: {rows.n_rows:,} rows are too few for "
                f"{rows.n_axes:,} attributes."
            )
    if fit.plateau is not None:
        notes.append(f"The fit ends where near duplicates flatten the curve: level {fit.plateau}.")
    return notes
