"""Columns that say nothing, identifiers, and a target that cannot be learnt or validated."""

import math
import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from fastmeta.auditing.findings import Finding, counted, listed, percent, quoted
from fastmeta.auditing.survey import Survey, survey
from fastmeta.data.source import MIN_IDENTIFIER_ROWS
from fastmeta.engine.scheduler import Plan, Summaries, need, summary
from fastmeta.summaries.repeats import distinct_values

NEARLY_EMPTY = 0.95
SMALL_CLASS = 10
UNIQUE = 0.9
LEAST_EXPECTED_REPEATS = 7  # None of so many has a chance under 0.1%.
FEW_SUSPECTS, SCREENED_ROWS = 2, 100_000
LONG_NUMBER = 10**7
_ID_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uid|uuid|guid|key|index|identifier|serial|no|nr)\W*$|^id[\W_])"
    r"|[a-z]I[dD]$|^[A-Z]{1,2}ID$"
)


def _about(kind: str, names: list[str], figure: float, problem: str, advice: str) -> Finding:
    """``{s}`` in the problem ends a verb, and ``{it}`` in the advice stands for the columns."""
    one = len(names) == 1
    problem = problem.format(s="s" * one, has="has" if one else "have")
    advice = advice.format(it="it" if one else "them")
    return Finding(kind, tuple(names), figure, f"{listed(names)} {problem}", advice)


def dull_columns(table: Survey) -> Iterator[Finding]:
    filled = table.n_present / table.schema.n_rows
    is_flat = ~table.varies & (filled > 1 - NEARLY_EMPTY) & (table.schema.n_rows > 1)
    cases = (
        ("empty", filled == 0, "{has} no value in any row.", "Drop {it}."),
        (
            "empty",
            (filled > 0) & (filled <= 1 - NEARLY_EMPTY),
            f"lack{{s}} a value in {percent(NEARLY_EMPTY)} of the rows or more.",
            "Drop {it}, or keep only whether there is a value.",
        ),
        ("constant", is_flat & (filled == 1), "hold{s} the same value in every row.", "Drop {it}."),
        (
            "constant",
            is_flat & (filled < 1),
            "hold{s} nothing but one value and gaps.",
            "Drop {it}, or keep only whether there is a value.",
        ),
    )
    for kind, chosen, problem, advice in cases:
        if names := [table.names[k] for k in np.flatnonzero(chosen)]:
            figure = 1 - filled[chosen].max() if kind == "empty" else filled[chosen].min()
            yield _about(kind, names, float(figure), problem, advice)


def weak_target(table: Survey, is_constant: bool) -> Iterator[Finding]:
    target, n_rows, names = table.schema.target, table.schema.n_rows, table.target_names
    if target.n_unlabelled:
        share = target.n_unlabelled / (n_rows + target.n_unlabelled)
        problem = f"The target is missing in {counted(target.n_unlabelled, 'row')}"
        advice = "The audit left them out. Check that they are not a class of their own."
        yield Finding("missing_labels", names, share, f"{problem} ({percent(share)}).", advice)
    if is_constant:
        problem = "The target has the same value in every row."
        yield Finding("constant_target", names, 1.0, problem, "Choose another, or add other rows.")
    elif len(small := np.flatnonzero(target.class_counts < SMALL_CLASS)):
        sizes = np.sort(target.class_counts[small]).tolist()
        labels = [target.classes[k] for k in small[np.argsort(target.class_counts[small])]]
        span = f"{sizes[0]} to " * (sizes[0] < sizes[-1]) + counted(sizes[-1], "row")
        subject = f"The class {listed(labels)} has"
        subject = subject if len(small) == 1 else f"The classes {listed(labels)} have"
        yield Finding(
            "small_class",
            names,
            len(small) / len(target.classes),
            f"{subject} only {span}{' each' * (len(small) > 1)}.",
            f"Under {SMALL_CLASS} rows cannot be validated: merge such classes, or get more rows.",
        )


def _looks_assigned(table: Survey, attribute: int, n_distinct: int, n_present: int) -> bool:
    """Whether whole numbers that hardly repeat were handed out, and not measured."""
    place = table.places[attribute]
    low, high = float(table.moments.minimum[place]), float(table.moments.maximum[place])
    span = high - low + 1
    if _ID_NAME.search(table.names[attribute]):
        return True
    if low >= 0 and LONG_NUMBER <= high < 1e20 and not 5e8 < low < high < 2.2e9:  # Those are times.
        is_even = abs(float(table.moments.std[place]) * math.sqrt(12) / span - 1) < 0.1
        if len(f"{low:.0f}") == len(f"{high:.0f}") or (is_even and span >= 10 * LONG_NUMBER):
            return True
    # Independent draws repeat least when they are even over the span. These repeat less still.
    expected = n_present + span * np.expm1(-n_present / span) if span < 1e18 else 0.0
    return bool(expected >= max(LEAST_EXPECTED_REPEATS, 3 * (n_present - n_distinct)))


@summary
def identifiers(data: Summaries) -> Plan[dict[int, Finding]]:
    """By attribute."""
    table = yield from need(survey)
    sample, is_long = table.sample, table.n_present >= MIN_IDENTIFIER_ROWS
    counts = {
        k: (table.n_levels[k], table.n_present[k]) for k in table.nominal[is_long[table.nominal]]
    }
    possible = is_long & ~table.is_date & (sample.n_distinct >= UNIQUE * sample.n_present)
    suspects = np.array(
        [
            k
            for k in table.numeric[possible[table.numeric]].tolist()
            if _looks_assigned(table, k, table.n_present[k], table.n_present[k])
            and not (np.floor(sample.values[k]) < sample.values[k]).any()
        ],
        np.intp,
    )
    if len(suspects) > FEW_SUSPECTS and (step := data.schema.n_rows // SCREENED_ROWS) > 2:
        # Most large whole numbers are amounts, which already repeat in a part of the rows.
        part = yield from distinct_values(data, suspects, step)
        is_kept = part.n_present - part.n_distinct < LEAST_EXPECTED_REPEATS
        is_kept |= list(map(partial(_looks_assigned, table), suspects, *part[:2]))
        suspects = suspects[is_kept]
    distinct = yield from distinct_values(data, suspects)
    for k, n_distinct, n_present, is_whole in zip(suspects, *distinct[:3], strict=True):
        if is_whole and n_present and _looks_assigned(table, k, n_distinct, n_present):
            counts[k] = n_distinct, n_present
    return {
        int(k): Finding(
            "identifier",
            (table.names[k],),
            float(n_distinct / n_present),
            f"{quoted(table.names[k])} looks like an identifier: it has {n_distinct:,} different "
            f"values in {n_present:,} rows.",
            "Leave it out: a model can only memorise it.",
        )
        for k, (n_distinct, n_present) in sorted(counts.items())
        if n_distinct >= UNIQUE * n_present
    }
