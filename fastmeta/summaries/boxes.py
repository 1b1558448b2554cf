"""The box-counting curve, and the correlation dimension that is fitted to it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from fastmeta.backends.protocol.boxes import FINEST_LEVEL
from fastmeta.data.source import Schema
from fastmeta.summaries.box_keys import KeyRequest, count_keys, keys_a_pass
from fastmeta.summaries.complete import CompleteRows, complete_rows
from fastmeta.summaries.plans import Plan, Summaries, need, summary

MAX_KEYS_A_PASS = 12
LOWEST_EXCESS, HIGHEST_EXCESS = 100, 30  # The fit takes floor / 100 <= S2 - floor <= 30 floor.


@dataclass(frozen=True)
class BoxCurve:
    s2: list[int]
    """The sum of squared cell counts, from level 0."""
    floor: int
    """S2 at the finest level, where only duplicates share a cell."""
    rows: CompleteRows


@summary
def box_curve(data: Summaries, to_floor: bool = False) -> Plan[BoxCurve]:
    """The levels that the fit can use, or all down to the floor."""
    rows = yield from need(complete_rows)
    n_rows, s2 = rows.n_rows, {0: rows.n_rows**2}
    if not rows.n_axes:
        return BoxCurve([s2[0]], s2[0], rows)

    def levels_known() -> list[int]:
        return [s2[level] for level in range(min(set(range(len(s2) + 1)) - set(s2)))]

    def is_last(total: int) -> bool:
        floor = s2.get(FINEST_LEVEL, n_rows)
        return total == floor if to_floor else LOWEST_EXCESS * (total - floor) < floor

    def is_complete() -> bool:
        if n_rows in s2.values():  # Every point is alone at some level, and so at the finest.
            s2[FINEST_LEVEL] = n_rows
        return FINEST_LEVEL in s2 and 1 in s2 and is_last(levels_known()[-1])

    while not is_complete():
        request = _next_request(data, rows, levels_known(), s2.get(FINEST_LEVEL), to_floor)
        for found in (yield from count_keys(data, rows, request)):
            s2.update(found)
            if is_complete():
                break
    curve = levels_known()
    last = next((k for k, total in enumerate(curve) if k and is_last(total)), len(curve) - 1)
    return BoxCurve(curve[: last + 1], s2[FINEST_LEVEL], rows)


def _next_request(
    data: Summaries, rows: CompleteRows, curve: list[int], floor: int | None, to_floor: bool
) -> KeyRequest:
    depth = min(64 // rows.n_axes, FINEST_LEVEL) if len(curve) == 1 and rows.n_axes <= 32 else 0
    if len(curve) == 1:
        wanted = 0 if depth else 2
    else:
        wanted = _levels_to_go(curve, floor or rows.n_rows, to_floor)
    first = len(curve) + depth
    identity = [FINEST_LEVEL] if floor is None and depth < FINEST_LEVEL else []
    room = keys_a_pass(data, rows, bool(depth) + wanted + len(identity)) - bool(depth)
    identity = identity[:room]
    levels = range(first, min(first + min(wanted, room - len(identity)), FINEST_LEVEL))
    # Counting stops at the first key that settles the curve, and that takes knowing the floor.
    return KeyRequest(depth, (*levels[:1], *identity, *levels[1:]))


def _levels_to_go(curve: list[int], floor: int, to_floor: bool) -> int:
    """A guess from the last slope: a further pass costs more than a level too many."""
    excess, before = curve[-1] - floor, curve[-2] - floor
    if not 0 < excess < before:
        return MAX_KEYS_A_PASS
    goal = 0.25 if to_floor else floor / LOWEST_EXCESS
    levels = math.log(excess / goal) / math.log(before / excess)
    return min(max(math.ceil(levels) + 1, 1), MAX_KEYS_A_PASS)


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
    rise = sum((middle - level) * math.log2(curve.s2[level] - curve.floor) for level in levels)
    return Fit(rise / sum((middle - level) ** 2 for level in levels), first, last)


def fit_dimension(curve: BoxCurve) -> Fit:
    """Over the straight part: below the shape's outline, and above the noise near the floor."""
    if len(curve.s2) < 2:
        return Fit(math.nan, 0, 0)
    excess = [total - curve.floor for total in curve.s2]
    above_noise = [k for k, p in enumerate(excess) if LOWEST_EXCESS * p >= curve.floor]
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
