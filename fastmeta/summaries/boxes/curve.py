"""The box-counting curve: which levels to count, and in which passes."""

import math
from collections.abc import Iterable
from itertools import count, takewhile

from fastmeta.backends.protocol.boxes import FINEST_LEVEL
from fastmeta.data.source import MemorySource
from fastmeta.engine.scheduler import Plan, Summaries, need, need_all, summary
from fastmeta.summaries.boxes import levels as box_levels
from fastmeta.summaries.boxes.complete import CompleteRows, complete_rows
from fastmeta.summaries.boxes.fit import HIGHEST_EXCESS, LOWEST_EXCESS, BoxCurve, find_plateau
from fastmeta.summaries.boxes.keys import KeyRequest, count_keys, keys_per_pass
from fastmeta.summaries.entries.table import is_sparse
from fastmeta.summaries.sample import row_sample

MAX_KEYS_PER_PASS = 12


@summary
def box_curve(data: Summaries, to_floor: bool = False) -> Plan[BoxCurve]:
    """The levels that the fit can use, or all down to the floor."""
    if (
        data.schema.n_rows > box_levels.MIN_ROWS
        and data.schema.n_quantitative
        and not is_sparse(data)
    ):
        rows, sample = yield from need_all(complete_rows, row_sample)
    else:
        rows, sample = (yield from need(complete_rows)), None
    if not rows.n_axes:
        return BoxCurve([rows.n_rows**2], rows.n_rows**2, rows)
    guess = None if sample is None else box_levels.guess_levels(sample, rows)
    search = _Search(rows, to_floor, 0 if to_floor or guess is None else guess.first)
    request = _first_request(data, search, guess)
    while True:
        for found in (yield from count_keys(data, rows, request)):
            search.take(found)
            if curve := search.finished():
                return curve
        request = _next_request(data, search)


class _Search:
    """The levels that are known so far. Those above ``first`` are taken to be too crowded."""

    def __init__(self, rows: CompleteRows, to_floor: bool, first: int) -> None:
        self.rows, self.to_floor, self.first = rows, to_floor, first
        self.s2 = {0: rows.n_rows**2}

    @property
    def floor(self) -> int:
        return self.s2.get(FINEST_LEVEL, self.rows.n_rows)

    def curve(self) -> list[int]:
        return [self.s2[k] for k in takewhile(self.s2.__contains__, count(self.first))]

    def take(self, found: dict[int, int]) -> None:
        self.s2.update(found)
        if self.rows.n_rows in self.s2.values():  # Every point is alone, and stays so.
            self.s2[FINEST_LEVEL] = self.rows.n_rows
        top = self.curve()[:2]
        too_fine = top and top[0] - self.floor <= HIGHEST_EXCESS * self.floor
        if too_fine or (len(top) == 2 and self.is_last(top[1])):
            self.first = 0

    def is_last(self, total: int) -> bool:
        excess = total - self.floor
        return excess == 0 if self.to_floor else LOWEST_EXCESS * excess < self.floor

    def finished(self) -> BoxCurve | None:
        curve = self.curve()
        ends = [k for k, total in enumerate(curve) if k and self.is_last(total)]
        if not (ends and FINEST_LEVEL in self.s2):
            return None
        found = BoxCurve(curve[: ends[0] + 1], self.floor, self.rows, self.first)
        if self.first and find_plateau(found):  # The fit moves to coarser levels.
            self.first = 0
            return self.finished()
        return found


def _first_request(data: Summaries, search: _Search, guess: box_levels.Guess | None) -> KeyRequest:
    n_axes = search.rows.n_axes
    depth = min(64 // n_axes, FINEST_LEVEL) if n_axes <= 32 else 0
    if guess is None:
        return _request(data, search, depth, [] if depth else [1, 2])
    if guess.last == 1 and not depth and isinstance(data.source, MemorySource):
        return KeyRequest(0, (1,))  # In so many dimensions, every row is often alone at once.
    # The table has closer pairs than its sample, and they part more slowly in few dimensions.
    last = guess.last + 1 + search.to_floor + 6 // n_axes
    if search.first > depth + 1:
        return _request(data, search, 0, range(search.first, last + 1))
    return _request(data, search, depth, range(depth + 1, last + 1))


def _next_request(data: Summaries, search: _Search) -> KeyRequest:
    curve = search.curve()
    coming = search.first + len(curve)
    if not search.first and (deeper := [k for k in search.s2 if coming < k < FINEST_LEVEL]):
        return _request(data, search, 0, range(coming, min(deeper)))
    wanted = _levels_to_go(curve, search.floor, search.to_floor) if len(curve) > 1 else 2
    return _request(data, search, 0, range(coming, coming + wanted))


def _request(data: Summaries, search: _Search, depth: int, wanted: Iterable[int]) -> KeyRequest:
    """As much of it as a pass has room for."""
    levels = [k for k in wanted if k < FINEST_LEVEL and k not in search.s2][:MAX_KEYS_PER_PASS]
    identity = [FINEST_LEVEL] if FINEST_LEVEL not in search.s2 and depth < FINEST_LEVEL else []
    room = keys_per_pass(data, search.rows, bool(depth) + len(levels) + len(identity)) - bool(depth)
    identity = identity[:room]
    levels = levels[: room - len(identity)]
    # Counting stops at the first key that settles the curve, and that takes knowing the floor.
    return KeyRequest(depth, (*levels[:1], *identity, *levels[1:]))


def _levels_to_go(curve: list[int], floor: int, to_floor: bool) -> int:
    """A guess from the last slope: a further pass costs more than a level too many."""
    excess, before = curve[-1] - floor, curve[-2] - floor
    if not 0 < excess < before:
        return MAX_KEYS_PER_PASS
    goal = 0.25 if to_floor else floor / LOWEST_EXCESS
    levels = math.log(excess / goal) / math.log(before / excess)
    return min(max(math.ceil(levels) + 1, 1), MAX_KEYS_PER_PASS)
