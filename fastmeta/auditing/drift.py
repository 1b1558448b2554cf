"""Whether a column is distributed as in the reference, from its counts in the same cells.

A test compares the share of one event, such as "up to this edge", in the two tables. So a finding
can say in plain words what moved.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from fastmeta.auditing.chance import is_excess, share_p_values
from fastmeta.auditing.findings import Finding, counted, listed, percent, quoted
from fastmeta.auditing.survey import format_value
from fastmeta.summaries.histograms import Counts
from fastmeta.summaries.moments import Floats

LEAST_SHIFT = 0.05
LEAST_RATIO = 3  # A rare event may shift by less, if its share changes by this factor.
LEAST_RARE_SHIFT = 0.01
LEAST_EXPECTED = 5
LEAST_RANKED_CELLS = 8
TESTS_PER_COLUMN = 4

_DRIFT = "Find out why. A model fitted on one table may do worse on the other."
_NEW = "Check their spelling, and that the encoder has a rule for levels that it has not seen."


class Subject(NamedTuple):
    title: str
    columns: tuple[str, ...]
    risk: float
    """Its share of the false alarms."""

    def drifted(self, figure: float, problem: str) -> Finding:
        return Finding(
            "drift", self.columns, figure, f"{self.title} has drifted: {problem}.", _DRIFT
        )


def _greatest_shift(
    subject: Subject,
    ours: Counts,
    theirs: Counts,
    sizes: Any,
    describe: Callable[[int], str],
    is_sure: bool = False,
) -> Iterator[Finding]:
    """Among events with these counts, out of ``sizes``: the significant one that moved most.

    If another test ``is_sure`` of a difference, it only has to be large.
    """
    if not (sizes[0] and sizes[1] and len(ours)):
        return
    a, b = ours / sizes[0], theirs / sizes[1]
    shift, rarer = abs(a - b), np.minimum(np.minimum(a, b), 1 - np.maximum(a, b))
    least = np.clip((LEAST_RATIO - 1) * rarer, LEAST_RARE_SHIFT, LEAST_SHIFT)
    if len(large := np.flatnonzero(shift >= least)):
        p = share_p_values(ours[large] * 1.0, float(sizes[0]), theirs[large] * 1.0, float(sizes[1]))
        if len(sure := large[is_sure | (p < subject.risk / (TESTS_PER_COLUMN * len(ours)))]):
            k = int(sure[shift[sure].argmax()])
            problem = f"{percent(a[k])} {describe(k)}, against {percent(b[k])} in the reference"
            yield subject.drifted(float(shift[k]), problem)


def gap_drift(subject: Subject, ours: Counts, theirs: Counts) -> Iterator[Finding]:
    """Both have the missing last."""
    sizes = ours.sum(), theirs.sum()
    return _greatest_shift(subject, ours[-1:], theirs[-1:], sizes, lambda _: "of it is missing")


def _ranks_differ(ours: Counts, theirs: Counts, risk: float) -> bool:
    """In their middle (Mann and Whitney) or in their spread (Ansari and Bradley)."""
    totals, n, m = ours + theirs, float(ours.sum()), float(theirs.sum())
    if len(totals) < LEAST_RANKED_CELLS or min(n, m) < 4 * LEAST_RANKED_CELLS:
        return False
    ranks = (totals.cumsum() - totals / 2) / (n + m) - 0.5
    scores = np.array([ranks, abs(ranks)])
    scores -= scores @ totals[:, None] / (n + m)
    variances = scores**2 @ totals * n * m / (n + m) / (n + m - 1)
    return bool(((scores @ ours) ** 2 > variances * special.chdtri(1, risk / 2)).any())


def value_drift(
    subject: Subject, ours: Counts, theirs: Counts, edges: Floats, is_date: bool
) -> Iterator[Finding]:
    """Of the counts between the edges. Events are the tails, the middles and the single cells."""
    used = np.flatnonzero(ours + theirs)
    size, uppers = len(used), np.append(edges, np.inf)[used]
    inner, half = np.arange(1, size - 1), np.arange(1, (size - 1) // 2)
    firsts = np.concatenate([np.zeros(max(size - 1, 0), np.intp), inner, half])
    stops = np.concatenate([np.arange(1, size), inner + 1, size - half])
    running = [np.cumsum([0, *counts[used]]) for counts in (ours, theirs)]

    def bound(stop: int, words: tuple[str, str]) -> str:
        edge = float(uppers[stop - 1])
        # An edge just under a common value is that value, left out.
        is_under = len(repr(above := float(np.nextafter(edge, np.inf)))) < len(repr(edge))
        return f"{words[is_under]} {format_value(above if is_under else edge, is_date)}"

    def describe(k: int) -> str:
        low = [bound(firsts[k], ("over", "at least"))] if firsts[k] else []
        return "of its values are " + " and ".join([*low, bound(stops[k], ("at most", "under"))])

    a, b = (own[stops] - own[firsts] for own in running)
    is_sure = _ranks_differ(ours[used], theirs[used], subject.risk / TESTS_PER_COLUMN)
    return _greatest_shift(subject, a, b, (ours.sum(), theirs.sum()), describe, is_sure)


def level_drift(
    subject: Subject, ours: Counts, theirs: Counts, levels: Sequence[Any]
) -> Iterator[Finding]:
    """Each level is an event. Many small shifts show in a chi-squared test of them all."""
    sizes, totals = np.array([ours.sum(), theirs.sum()]), ours + theirs
    yield from _greatest_shift(
        subject, ours, theirs, sizes, lambda k: f"of its values are {quoted(levels[k])}"
    )
    is_common = totals * sizes.min() >= LEAST_EXPECTED * max(sizes.sum(), 1)
    if np.count_nonzero(is_common) < 3:
        return
    a, b, pooled = ours[is_common], theirs[is_common], totals[is_common] / sizes.sum()
    shifts, variances = a / sizes[0] - b / sizes[1], pooled * (1 / sizes).sum()
    p = special.chdtrc(len(a), (shifts**2 / variances).sum())
    noise = np.sqrt(2 / np.pi * variances).sum()  # What sampling alone moves, on average.
    moved = float(np.sqrt(max(abs(shifts).sum() ** 2 - noise**2, 0))) / 2
    if p < subject.risk / TESTS_PER_COLUMN and moved >= LEAST_SHIFT:
        problem = (
            f"about {percent(moved)} of its values would have to change to match the reference"
        )
        yield subject.drifted(moved, problem)


def new_levels(
    subject: Subject, ours: Counts, theirs: Counts, levels: Sequence[Any]
) -> Iterator[Finding]:
    """A table's levels of one row foretell the share of unseen ones (Good and Turing)."""
    wordings = (
        "{title} has {levels} that the reference lacks, in {rows}: {names}.",
        "{title} lacks {levels} that the reference has in {rows}: {names}.",
    )
    for here, there, wording in (ours, theirs, wordings[0]), (theirs, ours, wordings[1]):
        unseen = np.flatnonzero((here > 0) & (there == 0))
        if not (len(unseen) and there.any()):
            continue
        n_rows, ratio = int(here[unseen].sum()), there.sum() / here.sum()
        # The chance that all rows of a level fall on one side, if the tables are one population.
        is_common = here[unseen].max() * np.log1p(ratio) > np.log(len(here) / subject.risk)
        expected = np.count_nonzero(there == 1) / ratio
        is_beyond = n_rows > 3 * expected and is_excess(n_rows, expected, subject.risk)
        # A short table lacks some of a long reference's levels anyway, so that takes more proof.
        if is_common or (is_beyond and here is ours):
            names = listed([levels[k] for k in unseen[np.argsort(-here[unseen], kind="stable")]])
            share = n_rows / here.sum()
            rows = f"{counted(n_rows, 'row')} ({percent(share)})"
            problem = wording.format(
                title=subject.title, levels=counted(len(unseen), "level"), rows=rows, names=names
            )
            yield Finding("new_levels", subject.columns, float(share), problem, _NEW)
