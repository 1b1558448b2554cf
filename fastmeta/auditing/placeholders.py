"""Values that stand for "no value", such as -999."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fastmeta.auditing.findings import Finding, counted, listed, percent, quoted
from fastmeta.auditing.survey import Survey, format_value, survey
from fastmeta.backends import Backend
from fastmeta.data.values import Indices
from fastmeta.engine.block import Block
from fastmeta.engine.fold import Tally
from fastmeta.engine.scheduler import Plan, Summaries, need, summary, tally_of
from fastmeta.summaries.moments import Floats

WORDS = {"", "?", "??", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "missing", "unknown"}
WORDS |= {f"-{nines}{point}" for nines in (99, 999, 9999, 99999) for point in ("", ".0")}
TYPE_LIMITS = {sign * 2.0**bits - (sign > 0) for bits in (15, 16, 31, 32, 63) for sign in (1, -1)}
_DAYS = ("0001-01-01", "1753-01-01", "1899-12-30", "1900-01-01", "1970-01-01", "9999-12-31")
DAYS = {int(np.datetime64(day).astype(np.int64)) for day in _DAYS}
MAX_WORD_LEVELS = 100_000
LEAST_COUNT = 5  # Of a value that is no typical placeholder.

# The gap between a value and all the others, as a share of the range of those others.
TYPICAL_GAP = 0.5
ANY_GAP = 3.0
ZERO_GAP = 0.2
MOST_ZEROS = 0.15  # More are usually real.
_NINES = re.compile(r"-?(9+)(\.9+)?")
_ADVICE = "If it stands for no value, make it a gap before scaling or training."


def _nines(value: float, is_date: bool) -> int:
    """Of a typical placeholder, the nines before the point, or 3 for other kinds; else 0."""
    if is_date:
        return 3 * (value // 86_400 in DAYS)
    if value in TYPE_LIMITS or abs(value) in (np.finfo("f4").max.item(), sys.float_info.max):
        return 3
    text = f"{value:.0f}" if value.is_integer() else f"{value:.7g}"
    return len(match[1]) if (match := _NINES.fullmatch(text)) else 0


@dataclass(frozen=True)
class _Suspects:
    places: Indices
    """Among the quantitative attributes, ascending."""
    values: Floats


class _SuspectTally(Tally):
    """How often each suspect value occurs, and the extremes of its column without it."""

    def __init__(self, backend: Backend, suspects: _Suspects) -> None:
        super().__init__(backend)
        xp, size = backend.xp, len(suspects.places)
        self.suspects, self.counts = suspects, xp.zeros(size, np.int64)
        self.low, self.high = xp.full(size, np.inf), xp.full(size, -np.inf)

    def add_strip(self, block: Block, columns: slice) -> None:
        xp, places = self.backend.xp, self.suspects.places
        own = slice(*np.searchsorted(places, [columns.start, columns.stop]).tolist())
        if own.start == own.stop:
            return
        values = block.tile(columns).values[xp.asarray(places[own] - columns.start)]
        is_suspect = values == xp.asarray(self.suspects.values[own, None])
        self.counts[own] += xp.count_nonzero(is_suspect, axis=1)
        unwanted = is_suspect | ~xp.isfinite(values)
        xp.copyto(values, np.inf, where=unwanted)
        self.low[own] = xp.minimum(self.low[own], values.min(axis=1))
        xp.copyto(values, -np.inf, where=unwanted)
        self.high[own] = xp.maximum(self.high[own], values.max(axis=1))

    def merge(self, later: Self) -> None:
        xp = self.backend.xp
        self.counts += later.counts
        self.low, self.high = xp.minimum(self.low, later.low), xp.maximum(self.high, later.high)


class _Evidence(NamedTuple):
    value: float
    nines: int
    n_rows: int
    n_present: int
    low: float
    high: float
    """``low`` and ``high`` bound the other values."""
    n_distinct: int
    """In the sample."""

    def stands_apart(self) -> bool:
        value, span, share = self.value, self.high - self.low, self.n_rows / self.n_present
        gap = max(self.low - value, value - self.high)
        is_only_negative = value < 0 <= self.low
        if not span > 0:
            return self.nines >= 3 and span == 0
        is_typical = self.nines and self.n_rows + self.nines >= 4  # 9 takes three rows, 999 one.
        if is_typical and (gap >= max(TYPICAL_GAP * span, 3) or is_only_negative):
            return True
        if self.n_rows < LEAST_COUNT:
            return False
        if value == -1 and is_only_negative:
            return gap >= ANY_GAP * span or (self.high >= 10 and share >= 0.005)
        if value == 0:
            return self.n_distinct > 20 and share <= MOST_ZEROS and gap >= ZERO_GAP * span
        return self.n_distinct > 10 and gap >= ANY_GAP * span


def _suspects(table: Survey) -> Iterator[tuple[int, float, bool]]:
    """The attribute, the value, and whether it is a spike that needs no gap."""
    sample, stats = table.sample, table.moments
    is_tied = sample.counts[:, 1:].max(axis=1) >= LEAST_COUNT
    may_spike = table.is_date.copy()
    may_spike[table.numeric] |= (stats.minimum <= -999) | (stats.maximum >= 9999)
    may_spike &= is_tied
    for k in table.numeric[table.varies[table.numeric]].tolist():
        line, is_date, place = sample.values[k], bool(table.is_date[k]), table.places[k]
        spikes = (
            [*_spikes(line, sample.counts[k], sample.ranks[k], is_date)] if may_spike[k] else []
        )
        for value in sorted({float(stats.minimum[place]), float(stats.maximum[place]), *spikes}):
            if value in spikes or _nines(value, is_date):
                yield k, value, value in spikes
            elif (is_tied[k] or not sample.is_whole) and _may_stand_apart(table, k, value):
                yield k, value, False


def _may_stand_apart(table: Survey, attribute: int, extreme: float) -> bool:
    """The gap in the sample is no narrower than in the table."""
    line, n_distinct = table.sample.values[attribute], int(table.sample.n_distinct[attribute])
    if n_distinct <= 10 and extreme != -1:
        return False
    others = line[(line != extreme) & (line == line)]
    if not len(others):
        return False
    bounds = float(others.min()), float(others.max())
    return _Evidence(extreme, 0, LEAST_COUNT, 20 * LEAST_COUNT, *bounds, n_distinct).stands_apart()


def _spikes(line: Floats, counts: Indices, ranks: Indices, is_date: bool) -> Iterator[float]:
    """Typical placeholders that are far more common than the values around them."""
    codes = np.flatnonzero(counts[1:]) + 1
    sizes = counts[codes]
    for place in np.flatnonzero(sizes >= max(LEAST_COUNT, 10 * np.median(sizes)))[:100].tolist():
        value = float(line[np.argmax(ranks >> 1 == codes[place])])
        around = np.sort(sizes[max(place - 10, 0) : place + 11])
        is_typical = _nines(value, is_date) >= (3 if value < 0 or is_date else 4)
        if is_typical and sizes[place] >= 5 * around[-3 if len(around) > 2 else 0]:
            yield value


def _words(table: Survey) -> Iterator[Finding]:
    for k, levels in zip(table.nominal.tolist(), table.schema.levels, strict=True):
        if len(levels) > MAX_WORD_LEVELS or not table.varies[k]:
            continue
        counts = table.table(k).sum(axis=1)
        codes = [
            code
            for code, level in enumerate(levels)
            if str(level).strip().casefold() in WORDS and counts[code]
        ]
        if count := int(counts[codes].sum()):
            share = count / table.schema.n_rows
            problem = (
                f"{quoted(table.names[k])} holds {listed([levels[code] for code in codes])} in "
                f"{counted(count, 'row')} ({percent(share)})."
            )
            yield Finding("placeholder", (table.names[k],), share, problem, _ADVICE)


@summary
def placeholders(data: Summaries) -> Plan[list[Finding]]:
    table = yield from need(survey)
    findings, suspects = list(_words(table)), list(_suspects(table))
    if not suspects:
        return findings
    attributes, values, _ = map(np.array, zip(*suspects, strict=True))
    tally = yield from tally_of(_SuspectTally, _Suspects(table.places[attributes], values))
    measured = (data.backend.to_host(own).tolist() for own in (tally.counts, tally.low, tally.high))
    for (k, value, is_spike), count, low, high in zip(suspects, *measured, strict=True):
        is_date, n_present = bool(table.is_date[k]), int(table.n_present[k])
        n_distinct, nines = int(table.sample.n_distinct[k]), _nines(value, is_date)
        if (
            is_spike
            or _Evidence(value, nines, count, n_present, low, high, n_distinct).stands_apart()
        ):
            share = count / table.schema.n_rows
            value_text, *bounds = (format_value(own, is_date) for own in (value, low, high))
            others = f"run from {bounds[0]} to {bounds[1]}" if low < high else f"are {bounds[0]}"
            problem = (
                f"{quoted(table.names[k])} holds {value_text} in {counted(count, 'row')} "
                f"({percent(share)}); its other values {others}."
            )
            findings.append(Finding("placeholder", (table.names[k],), share, problem, _ADVICE))
    return findings
