"""Rows that repeat, within a table or between two. Identifiers are left out of the comparison."""

from collections.abc import Collection

import numpy as np

from fastmeta.auditing.chance import FALSE_ALARMS, is_excess
from fastmeta.auditing.columns import identifiers
from fastmeta.auditing.findings import Finding, counted, percent
from fastmeta.auditing.survey import Survey, survey
from fastmeta.engine.scheduler import Plan, Summaries, need_all, summary
from fastmeta.summaries.histograms import Counts
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.repeats import KeyRecipe, Keys, count_key_ranges, row_keys

EXCESS = 10  # Times the equal pairs of independent columns; related columns give some more.


def salts_without(table: Survey, unwanted: Collection[int]) -> Keys:
    salts = np.random.default_rng(0).integers(1, 2**64, len(table.names), dtype=np.uint64)
    salts[list(unwanted)] = 0
    return salts


def is_beyond_chance(table: Survey, salts: Keys, n_equal: int, n_pairs: float) -> bool:
    """A few columns with few values each repeat their rows without any fault."""
    counts, n_rows = table.sample.counts[salts > 0], table.sample.values.shape[1]
    chances = np.maximum((counts * (counts - 1)).sum(axis=1), 1) / max(n_rows * (n_rows - 1), 1)
    expected = n_pairs * float(np.exp(np.log(chances).sum()))
    return n_equal >= EXCESS * expected and is_excess(n_equal, expected, FALSE_ALARMS)


def _repeats(keys: Keys, labels: Floats) -> Counts:
    """The equal pairs, the rows that repeat a row and its label, and the rows in conflicts."""
    ascending = np.sort(keys)
    if not (ascending[1:] == ascending[:-1]).any():
        return np.zeros(3, np.int64)
    labels = labels[np.argsort(keys)] + 0.0
    firsts = np.flatnonzero(np.r_[True, ascending[1:] != ascending[:-1]])
    sizes = np.diff(firsts, append=len(keys))
    is_mixed = np.minimum.reduceat(labels, firsts) < np.maximum.reduceat(labels, firsts)
    mixed = np.repeat(is_mixed, sizes)
    labelled = np.sort(ascending[mixed] ^ labels[mixed].view(np.uint64))
    n_repeats = (sizes[~is_mixed] - 1).sum() + np.count_nonzero(labelled[1:] == labelled[:-1])
    return np.array([(sizes * (sizes - 1) // 2).sum(), n_repeats, len(labelled)])


@summary
def duplicates(data: Summaries) -> Plan[list[Finding]]:
    table, left_out = yield from need_all(survey, identifiers)
    salts, n_rows = salts_without(table, left_out), data.schema.n_rows
    totals, n_parts = np.zeros(3, np.int64), count_key_ranges(n_rows)
    if not is_beyond_chance(table, salts, n_rows**2, n_rows**2 / 2):
        return []
    for part in range(n_parts):
        totals += _repeats(*(yield from row_keys(data, KeyRecipe(salts, part=(part, n_parts)))))
    n_equal, n_repeats, n_in_conflict = totals.tolist()
    if not is_beyond_chance(table, salts, n_equal, n_rows * (n_rows - 1) / 2):
        return []
    aside = ", identifiers aside" * bool(left_out)
    cases = (
        (
            "duplicate_rows",
            (),
            n_repeats,
            f"{{}} repeat{'s' * (n_repeats == 1)} an earlier row{aside}.",
            "Drop the repeats, or keep them on one side of every split: they flatter validation.",
        ),
        (
            "conflicting_labels",
            table.target_names,
            n_in_conflict,
            f"{{}} equal another row{aside}, but differ from it in the target.",
            "Correct the labels, or add the column that tells such rows apart.",
        ),
    )
    return [
        Finding(kind, names, n / n_rows, text.format(rows_text(n, n_rows)), advice)
        for kind, names, n, text, advice in cases
        if n
    ]


def rows_text(count: int, n_rows: int) -> str:
    return f"{counted(count, 'row')} ({percent(count / n_rows)})"
