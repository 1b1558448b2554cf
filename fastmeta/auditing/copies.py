"""Columns that copy or nearly copy another, in any units and under any coding."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.auditing.chance import FALSE_ALARMS
from fastmeta.auditing.findings import Finding, listed, percent
from fastmeta.auditing.lookalikes import rare_pairs, similar_pairs
from fastmeta.auditing.survey import ROWS_PER_LEVEL, Survey, survey
from fastmeta.backends.cpu import CpuBackend
from fastmeta.engine.scheduler import Plan, Summaries, need, summary
from fastmeta.summaries.correlation.whole import (
    numbers_first,
    ranks_of,
    room_for_lines,
    whole_lines,
)
from fastmeta.summaries.information import surprise

# How far short of 1 each figure may fall.
ORDER, AGREEMENT, GROUPING = 0.01, 0.05, 0.1
LOOSE_ORDER = 0.9
CLOSE_RANKS = 0.02
SAMPLE_SLACK = 1.5
BYTES_PER_VALUE = 40

Ranks = NDArray[np.int32]
Pair = tuple[int, int]


class _Match(NamedTuple):
    figure: float
    how: str
    evidence: float
    """Minus the logarithm of the chance of such a match, roughly."""


def _correlation(x: NDArray[np.floating], y: NDArray[np.floating]) -> float:
    """Of centred values; 0 if either is constant."""
    return float(x @ y) / (math.sqrt(float(x @ x) * float(y @ y)) or math.inf)


def _same_order(a: Ranks, b: Ranks, slack: float) -> _Match | None:
    """Of ranks without gaps."""
    n_rows = n_unusual = len(a)
    x, y = a - (n_rows + 1.0), b - (n_rows + 1.0)
    if abs(rho := _correlation(x, y)) < LOOSE_ORDER:
        return None
    orders = n_rows * math.log(min(n_rows, 20))
    if 3 * (x @ x) < 0.9999 * (n_rows**3 - n_rows):  # Else no value fills a twentieth of the rows.
        counts = np.bincount(a >> 1)
        unusual, n_unusual = a >> 1 != counts.argmax(), n_rows - int(counts.max())
        orders = float(surprise(counts, n_rows).sum()) * math.log(2)
    evidence = min(orders, -n_rows / 2 * math.log(max(1 - rho**2, 1e-300)))
    if abs(rho) > 1 - 1e-13:
        return _Match(1.0, "they put the rows in the same order, or in reverse", evidence)
    if 3 * n_unusual < 2 * n_rows:  # Sharing their zeros does not make columns copies.
        rest = (own[unusual] - own[unusual].mean() for own in (x, y))
        if abs(_correlation(*rest)) < LOOSE_ORDER:
            return None
    if abs(rho) >= 1 - ORDER * slack:
        shown = f"{rho:.4f}" if abs(rho) < 0.9999 else f"beyond {math.copysign(0.9999, rho)}"
        return _Match(abs(rho), f"their rank correlation is {shown}", evidence / 2)
    x -= y if rho > 0 else -y
    n_apart = int(np.count_nonzero(np.abs(x, out=x) > 2 * CLOSE_RANKS * n_rows))
    if n_apart > AGREEMENT * slack * n_unusual:
        return None
    how = f"their ranks agree in {percent(share := 1 - n_apart / n_rows)} of the rows"
    return _Match(min(share, abs(rho)), how, evidence / 2)


def _same_grouping(a: Ranks, b: Ranks, slack: float) -> _Match | None:
    """Whether each predicts the other. A level's first row is no evidence: it shows the coding."""
    n_rows, codes = len(a), (a >> 1, b >> 1)
    totals = [np.bincount(own) for own in codes]
    n_levels = [int(np.count_nonzero(own)) for own in totals]
    if slack == 1 and ROWS_PER_LEVEL * max(n_levels) > n_rows:  # A sample may have fewer.
        return None
    blind = [n_rows - int(totals[1 - k].max()) - n_levels[k] + 1 for k in (0, 1)]
    if min(blind) <= 0 or abs(n_levels[0] - n_levels[1]) > GROUPING * slack * max(blind):
        return None
    keys = codes[0].astype(np.int64) * len(totals[1]) + codes[1]
    cells, counts = np.unique(keys, return_counts=True)
    errors = []
    for own, total in zip(np.divmod(cells, len(totals[1])), totals, strict=True):
        hits = np.zeros_like(total)
        np.maximum.at(hits, own, counts)
        errors.append(n_rows - int(hits.sum()))
    if (shortfall := max(errors[0] / blind[0], errors[1] / blind[1])) > GROUPING * slack:
        return None
    sizes = totals[0][totals[0] > 1]
    evidence = float((sizes - 1) @ np.log(n_rows / sizes))
    if not shortfall:
        return _Match(1.0, "their values match one to one", evidence)
    how = f"their values match one to one in {percent(1 - max(errors) / n_rows)} of the rows"
    return _Match(1 - shortfall, how, evidence / 2)


def _compare(table: Survey, pair: Pair, a: Ranks, b: Ranks, slack: float) -> _Match | None:
    n_filled = max(int(np.count_nonzero(own)) for own in (a, b))
    if not (a.all() and b.all()):
        shared = (a > 0) & (b > 0)
        if 2 * np.count_nonzero(shared) < max(n_filled, 1):
            return None
        a, b = ranks_of(CpuBackend(), np.array([a[shared], b[shared]], np.float64))
    match = None
    if not table.schema.roles.is_qualitative[list(pair)].any():
        match = _same_order(a, b, slack)
    if (match is None or match.figure < 1) and table.may_be_codes[list(pair)].all():
        match = max(filter(None, [match, _same_grouping(a, b, slack)]), default=None)
    if match is None or match.evidence < math.log(len(table.names) ** 2 / FALSE_ALARMS):
        return None
    if len(a) < n_filled:
        return match._replace(how=f"where both have a value, {match.how}")
    return match


def _batches(pairs: list[Pair], width: int) -> Iterator[tuple[list[int], list[Pair]]]:
    """Runs of pairs that take at most ``width`` attributes."""
    held: set[int] = set()
    first = 0
    for place, pair in enumerate(pairs):
        if len(held) + len(set(pair) - held) > width:
            yield sorted(held), pairs[first:place]
            held, first = set(), place
        held.update(pair)
    if held:
        yield sorted(held), pairs[first:]


def _in_all_rows(data: Summaries, table: Survey, pairs: list[Pair]) -> Plan[dict[Pair, _Match]]:
    wanted = len({k for pair in pairs for k in pair})
    width, step = room_for_lines(data, wanted, BYTES_PER_VALUE, least=3)
    matches: dict[Pair, _Match | None] = {}
    for held, own in _batches(pairs, width - 1):  # The room of one is for the comparison.
        attributes = np.array(held)
        ranks = ranks_of(data.backend, (yield from whole_lines(data, attributes, step)))
        order = attributes[numbers_first(data.schema, attributes)].tolist()
        lines = dict(zip(order, data.backend.to_host(ranks), strict=True))
        tasks = [(table, pair, lines[pair[0]], lines[pair[1]], 1.0) for pair in own]
        compared = CpuBackend().map(
            lambda task: _compare(*task), tasks, 2 * BYTES_PER_VALUE * ranks.shape[1]
        )
        matches.update(zip(own, compared, strict=True))
        del ranks, lines, tasks
    rows = f" (judged on one row in {step:,}, to fit the memory budget)" * (step > 1)
    return {pair: m._replace(how=m.how + rows) for pair, m in matches.items() if m}


def _forest(matches: dict[Pair, _Match]) -> list[list[Pair]]:
    """Kruskal's algorithm: for each group of linked attributes, the closest pairs that join it."""
    leaders: dict[int, int] = {}

    def leader(k: int) -> int:
        while (above := leaders.get(k, k)) != k:
            leaders[k] = leaders.get(above, above)
            k = leaders[k]
        return k

    links = []
    for pair in sorted(matches, key=lambda pair: -matches[pair].figure):
        first, second = sorted(map(leader, pair))
        if first != second:
            leaders[second] = first
            links.append(pair)
    groups: dict[int, list[Pair]] = {}
    for pair in links:
        groups.setdefault(leader(pair[0]), []).append(pair)
    return [groups[k] for k in sorted(groups)]


@summary
def copies(data: Summaries) -> Plan[list[Finding]]:
    table = yield from need(survey)
    ranks, slack = table.sample.ranks, 1.0 if table.sample.is_whole else SAMPLE_SLACK
    matches = {
        pair: match
        for pair in similar_pairs(table)
        if (match := _compare(table, pair, ranks[pair[0]], ranks[pair[1]], slack))
    }
    if not table.sample.is_whole:
        pairs = {pair for links in _forest(matches) for pair in links} | set(rare_pairs(table))
        matches = yield from _in_all_rows(data, table, sorted(pairs))
    findings = []
    exact = _forest({pair: match for pair, match in matches.items() if match.figure == 1})
    near = [links for links in _forest(matches) if matches[links[-1]].figure < 1]
    for kind, groups in ("copy", exact), ("near_copy", near):
        for links in groups:
            names = tuple(table.names[k] for k in sorted({k for pair in links for k in pair}))
            weakest, nearly = matches[links[-1]], "nearly " * (kind == "near_copy")
            how = f"at the weakest link, {weakest.how}" if nearly and links[1:] else weakest.how
            problem = f"{listed(names)} are {nearly}copies: {how}."
            advice = "Keep one: copies share out the importance that one column would get."
            findings.append(Finding(kind, names, weakest.figure, problem, advice))
    return findings
