"""A column, or the pattern of its gaps, that predicts the target suspiciously well.

Tables here are (..., cells, groups). A score is the share of a blind guess's error that a column
removes. Each comes with a lower bound, which allows for the rows and for the number of columns.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from fastmeta.auditing.chance import FALSE_ALARMS, most_errors
from fastmeta.auditing.findings import Finding, percent, quoted
from fastmeta.auditing.survey import Survey, bins_for, survey
from fastmeta.data.values import Indices
from fastmeta.engine.memory import allowance
from fastmeta.engine.scheduler import Plan, Summaries, need, summary
from fastmeta.summaries.histograms import Counts, Cuts, histograms, sorted_responses
from fastmeta.summaries.information import surprise
from fastmeta.summaries.moments import Floats

# The lower bounds that make a leak.
CLASSES, BALANCED, VARIANCE, GAPS = 0.85, 0.92, 0.95, 0.5
NEARLY_PERFECT, ITS_BOUND = 0.98, 0.5  # For a table too short to reach those.
MARKED, LEAST_MARKED = 0.75, 0.25  # The latter is the share of a class that its mark must cover.
TESTS_PER_COLUMN = 8
LEAST_FILLED = 0.1
LEAST_INFORMATION = 0.2  # Of the classes' entropy, for a column to get cuts between the classes.
MAX_LEVELS = 10_000

_ADVICE = (
    "Check that it is known at the time of prediction. If it is not, drop it: no score will hold."
)
_ERRORS = "predicts the target alone: it removes {} of the errors of always guessing one class."
_RARE = "predicts the target alone: it removes {} of the errors, with both classes weighted alike."
_VARIANCE = "predicts the target alone: it explains {} of the variance of the target's ranks."
_GAPS = "is missing according to the target: either removes {} of the errors in guessing the other."
_MARK = (
    "{} almost only in one class, which removes {{}} of the errors in guessing it on those rows."
)


class _Score(NamedTuple):
    value: Floats
    bound: Floats

    def passes(self, least: float) -> Any:
        return (self.bound >= least) | ((self.value >= NEARLY_PERFECT) & (self.bound >= ITS_BOUND))


def _hits(tables: Any) -> Any:
    """The rows whose group is the commonest among the others in their cell."""
    if sparse.issparse(tables):
        cells, n_cells = tables.tocoo(), tables.shape[0]
        top = np.zeros(n_cells, np.int64)
        np.maximum.at(top, cells.row, cells.data)
        n_top = np.bincount(cells.row[cells.data == top[cells.row]], minlength=n_cells)
    else:
        top = tables.max(axis=-1)
        n_top = (tables == top[..., None]).sum(axis=-1)
    return (top * ((top > 1) & (n_top == 1))).sum(axis=-1)


def _errors_removed(tables: Counts, risk: float, hits: Any = None) -> _Score:
    """Goodman and Kruskal's lambda, with each row predicted from the others in its cell."""
    by_group = tables.sum(axis=-2)
    n_rows = by_group.sum(axis=-1)
    errors = n_rows - (_hits(tables) if hits is None else hits)
    blind = n_rows - by_group.max(axis=-1)
    blind = np.where(blind > 0, blind, np.nan)
    return _Score(1 - errors / blind, 1 - most_errors(errors, n_rows, risk) * n_rows / blind)


def _balanced(tables: Counts, risk: float) -> _Score:
    """Youden's J for two classes, likewise. It sees a leak of a rare class."""
    sizes = tables.sum(axis=-2)
    shares = tables / np.maximum(sizes, 1)[..., None, :]
    is_right = (tables - 1) / np.maximum(sizes - 1, 1)[..., None, :] > shares[..., ::-1]
    errors = sizes - (tables * is_right).sum(axis=-2)
    rates = np.where(sizes > 0, errors / np.maximum(sizes, 1), 1.0)
    return _Score(1 - rates.sum(axis=-1), 1 - most_errors(errors, sizes, risk).sum(axis=-1))


def _variance_explained(tables: Counts, risk: float) -> _Score:
    """The adjusted R² of the mean rank in each cell, where the groups are the target's bins."""
    by_group, by_cell = tables.sum(axis=-2), tables.sum(axis=-1)
    n_rows = by_group.sum(axis=-1)
    ranks = by_group.cumsum(axis=-1) - (by_group + n_rows[..., None]) / 2
    total = (by_group * ranks**2).sum(axis=-1)
    between = ((tables * ranks[..., None, :]).sum(axis=-1) ** 2 / np.maximum(by_cell, 1)).sum(-1)
    # Rows in the target's commonest bin may be all but a few, and then those few are the evidence.
    freedom = n_rows - np.count_nonzero(by_cell, axis=-1)
    evidence = np.minimum(freedom, 2 * (n_rows - by_group.max(axis=-1) - 1))
    left = np.maximum(1 - between / np.where((total > 0) & (evidence > 0), total, np.nan), 0)
    left *= (n_rows - 1) / np.maximum(freedom, 1)
    evidence = np.maximum(evidence, 1)
    unseen = -np.log(risk) / evidence / 2  # What the rows may have missed, though they fit.
    return _Score(1 - left, 1 - left * evidence / special.chdtri(evidence, 1 - risk) - unseen)


def _marks_a_class(marked: Counts, sizes: Counts, risk: float) -> _Score:
    """Of (columns, classes) counts of some rows: how surely they are those of a single class."""
    top, n_marked, size = marked.max(axis=1), marked.sum(axis=1), sizes[marked.argmax(axis=1)]
    blind = np.where(top >= LEAST_MARKED * size, 1 - size / sizes.sum(), np.nan)
    errors = n_marked - top
    bound = most_errors(errors, n_marked, risk / len(sizes))
    return _Score(1 - errors / np.maximum(n_marked, 1) / blind, 1 - bound / blind)


def _judge(tables: Any, has_classes: bool, risk: float) -> Iterator[tuple[int, float, str]]:
    """Of (columns, cells + 1, groups), with the missing last: the leaks, the best test first.

    A lone column needs no first axis, and may be sparse if it has more than two classes.
    """
    errors_removed: Callable[[Counts, float], _Score] = _errors_removed
    if sparse.issparse(tables):  # Only the hits tell the cells apart, so they can be pooled.
        errors_removed = partial(_errors_removed, hits=_hits(tables[:-1]))
        tables = np.array([tables[:-1].sum(axis=0), tables[-1:].sum(axis=0)])
    tables = tables[None] if tables.ndim == 2 else tables
    values, n_rows = tables[:, :-1], tables[0].sum()
    is_filled = values.sum(axis=(1, 2)) >= LEAST_FILLED * n_rows
    tests = [(errors_removed, CLASSES, _ERRORS)] if has_classes else []
    if has_classes and tables.shape[2] == 2:
        tests.append((_balanced, BALANCED, _RARE))
    for measure, least, text in tests or [(_variance_explained, VARIANCE, _VARIANCE)]:
        score = measure(values, risk)
        for k in np.flatnonzero(score.passes(least) & is_filled).tolist():
            yield k, float(score.value[k]), text
    gappy = np.flatnonzero(tables[:, -1].any(axis=1))
    gaps = np.stack([values[gappy].sum(axis=1), tables[gappy, -1]], axis=1)
    for pattern in [gaps.swapaxes(1, 2), gaps][: 1 + has_classes]:
        score = _errors_removed(pattern, risk)
        for k in np.flatnonzero(score.bound >= GAPS).tolist():
            yield int(gappy[k]), float(score.value[k]), _GAPS
    for side, verb in enumerate(["has a value", "is missing"] * has_classes):
        score = _marks_a_class(gaps[:, side], tables[0].sum(axis=0), risk)
        for k in np.flatnonzero(score.bound >= MARKED).tolist():
            yield int(gappy[k]), float(score.value[k]), _MARK.format(verb)


def _class_cuts(data: Summaries, table: Survey) -> Cuts:
    """Edges between neighbouring classes: bins of equal frequency would hide a rare class."""
    counts, stats = table.binned.tables[:, :-1], table.moments
    by_class, by_bin = counts.sum(axis=1), counts.sum(axis=2, keepdims=True)
    entropy = surprise(by_class, by_class.sum(axis=1, keepdims=True)).sum(axis=1)
    gain = entropy - surprise(counts, by_bin).sum(axis=(1, 2))
    chosen = np.flatnonzero(gain > LEAST_INFORMATION * entropy)
    size = 32 * (data.schema.n_groups + 1) ** 2
    best = chosen[np.argsort(-gain[chosen], kind="stable")]
    chosen = np.sort(best[: allowance(data.backend, size * len(best), 1 / 8) // size])
    sizes, scale = stats.class_count[chosen], stats.scale[chosen, None]
    order = np.argsort(np.where(sizes > 0, stats.class_mean[chosen], np.inf), axis=1)
    parts = stats.class_mean, stats.class_m2, stats.class_minimum, stats.class_maximum
    sizes, mean, m2, low, high = (
        np.take_along_axis(own, order, axis=1) for own in (sizes, *(p[chosen] for p in parts))
    )
    spread = np.sqrt(m2 / np.maximum(sizes, 1))
    both = spread[:, :-1] + spread[:, 1:]
    share = np.clip(spread[:, :-1] / np.where(both > 0, both, 1.0), 0.25, 0.75)
    edges = (mean[:, :-1] + share * np.diff(mean, axis=1)) / scale
    edges = np.where(high[:, :-1] < low[:, 1:], high[:, :-1], edges)
    return Cuts(chosen, np.sort(np.where(sizes[:, 1:] > 0, edges, np.inf), axis=1))


def target_edges(ascending: Floats) -> Floats:
    """Of bins of equal frequency. A value that fills a bin has it alone."""
    bins = bins_for(len(ascending))
    ends = ascending[np.arange(1, bins + 1) * (len(ascending) - 1) // bins]
    edges = ends[:-1]
    return np.unique(np.where(edges == ends[1:], np.nextafter(edges, -np.inf), edges))


@summary
def leaks(data: Summaries) -> Plan[list[Finding]]:
    schema, has_classes = data.schema, bool(data.schema.target.classes)
    if not schema.target.task or len(schema.target.classes) == 1:
        return []
    yield () if has_classes else (sorted_responses,)  # Begun now, to share the first pass.
    table = yield from need(survey)
    batches: list[tuple[Indices, Counts]]
    if has_classes:
        cuts = _class_cuts(data, table)
        batches = [(table.numeric[cuts.numeric], (yield from histograms(data, cuts)).numeric)]
        batches.append((table.numeric, table.binned.tables))
        batches += [(np.array([k]), table.table(k)) for k in table.nominal]
    elif len(responses := (yield from need(sorted_responses))):
        nominal = np.flatnonzero([len(levels) <= MAX_LEVELS for levels in schema.levels])
        every, edges = np.arange(len(table.numeric)), target_edges(responses)
        counts = yield from histograms(data, Cuts(every, table.binned.edges, nominal, edges))
        batches = [(table.numeric, counts.numeric)]
        batches += zip(table.nominal[nominal, None], counts.nominal, strict=True)
    else:
        return []
    risk = FALSE_ALARMS / (TESTS_PER_COLUMN * schema.n_attributes)
    findings: dict[int, Finding] = {}
    for attributes, tables in batches:
        if len(attributes) and tables.shape[-2] > 1:
            for k, score, text in _judge(tables, has_classes, risk):
                name = table.names[attributes[k]]
                problem = f"{quoted(name)} {text.format(percent(round(score, 12)))}"
                findings.setdefault(
                    attributes[k], Finding("leak", (name,), score, problem, _ADVICE)
                )
    return [findings[k] for k in sorted(findings)]
