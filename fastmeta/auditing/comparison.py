"""The checks against a reference table."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, compress, islice
from typing import Any

import numpy as np

from fastmeta.auditing import drift
from fastmeta.auditing.chance import FALSE_ALARMS
from fastmeta.auditing.findings import Finding, quoted
from fastmeta.auditing.leaks import target_edges
from fastmeta.auditing.reference import Reference, match_levels, mismatches
from fastmeta.auditing.rows import is_beyond_chance, rows_text, salts_without
from fastmeta.auditing.survey import Survey
from fastmeta.engine.dataset import Dataset
from fastmeta.engine.scheduler import Summaries
from fastmeta.summaries.correlation.whole import places_in_kind
from fastmeta.summaries.histograms import Counts, Cuts, histograms
from fastmeta.summaries.moments import Floats, moments
from fastmeta.summaries.repeats import KeyRecipe, count_key_ranges, row_keys

Run = Callable[[Dataset, Callable[[Summaries], Any]], Any]


def _count(reference: Reference, edges: dict[int, Floats], data: Summaries) -> dict[int, Counts]:
    """For each attribute of the reference, its counts by level or between its ``edges``."""
    schema = reference.schema
    numeric, nominal = np.array(sorted(edges), np.intp), np.flatnonzero(schema.roles.is_qualitative)
    padded = np.full((len(edges), max(map(len, edges.values()), default=1)), np.inf)
    for line, k in zip(padded, numeric.tolist(), strict=True):
        line[: len(edges[k])] = edges[k]
    cuts = Cuts(places_in_kind(schema)[numeric], padded, np.arange(len(nominal)))
    counted = data.run(histograms(data, cuts))
    counts = {k: own.sum(axis=1) for k, own in zip(nominal.tolist(), counted.nominal, strict=True)}
    for k, own in zip(numeric.tolist(), counted.numeric.sum(axis=2), strict=True):
        counts[k] = np.append(own[: len(edges[k]) + 1], own[-1])
    return counts


def _of_levels(
    subject: drift.Subject,
    counts: tuple[Counts, Counts],
    levels: tuple[Sequence[Any], Sequence[Any]],
) -> tuple[Iterator[Finding], Iterator[Finding]]:
    """Drift, and new levels. The counts have the missing last."""
    codes = match_levels(*levels)[:-1]
    names = [*levels[0], None, *compress(levels[1], codes > len(levels[0]))]
    ours, theirs = np.zeros((2, len(names)), np.int64)
    ours[: len(levels[0])] = counts[0][:-1]
    np.add.at(theirs, codes, counts[1][:-1])
    arguments = subject, ours, theirs, names
    return drift.level_drift(*arguments), drift.new_levels(*arguments)


def _first(*tests: Iterable[Finding]) -> Iterator[Finding]:
    return islice(chain(*tests), 1)


def _drift(
    table: Survey, reference: Reference, skipped: Collection[int], responses: Floats, run: Run
) -> Iterator[Finding]:
    schema, theirs, places = table.schema, reference.schema, places_in_kind(reference.schema)
    partners = {k: j for k, j in reference.partners.items() if k not in skipped}
    is_qualitative, target = schema.roles.is_qualitative, reference.target
    edges = {
        j: table.binned.edges[table.places[k]] for k, j in partners.items() if not is_qualitative[k]
    }
    if target is not None and len(responses):
        edges[target] = target_edges(responses)
    counts = run(reference.dataset, partial(_count, reference, edges))
    risk = FALSE_ALARMS / (len(partners) + 1)
    for k, j in partners.items():
        subject = drift.Subject(quoted(table.names[k]), (table.names[k],), risk)
        ours = table.table(k).sum(axis=1)
        if is_qualitative[k]:
            levels = schema.levels[table.places[k]], theirs.levels[places[j]]
            moved, new = _of_levels(subject, (ours, counts[j]), levels)
            yield from new
        else:
            is_date = bool(table.is_date[k])
            moved = drift.value_drift(subject, ours[:-1], counts[j][:-1], edges[j], is_date)
        yield from _first(drift.gap_drift(subject, ours, counts[j]), moved)
    if target is None:
        return
    subject = drift.Subject("The target", table.target_names, risk)
    if schema.target.classes:
        both = np.append(schema.target.class_counts, 0), counts[target]
        moved, new = _of_levels(
            subject, both, (schema.target.classes, theirs.levels[places[target]])
        )
        yield from chain(_first(moved), new)
    elif len(responses):
        ends = np.searchsorted(responses, edges[target], "right")
        ours = np.diff(ends, prepend=0, append=len(responses))
        yield from drift.value_drift(subject, ours, counts[target][:-1], edges[target], False)


def _keys(recipe: KeyRecipe, data: Summaries) -> Any:
    return np.unique(data.run(row_keys(data, recipe))[0], return_counts=True)


def _shared_rows(
    table: Survey, dataset: Dataset, reference: Reference, skipped: Collection[int], run: Run
) -> Iterator[Finding]:
    schema, theirs, places = table.schema, reference.schema, places_in_kind(reference.schema)
    salts = salts_without(table, [*skipped, *reference.absent, *reference.retyped])
    their_salts, recoded = np.zeros(theirs.n_attributes, np.uint64), {}
    for k, j in reference.partners.items():
        their_salts[j] = salts[k]
        if salts[k] and schema.roles.is_qualitative[k]:
            codes = match_levels(schema.levels[table.places[k]], theirs.levels[places[j]])
            if (codes != np.arange(len(codes))).any():
                recoded[int(places[j])] = codes.astype(np.float64)
    n_shared = n_equal = 0
    n_parts = count_key_ranges(schema.n_rows + theirs.n_rows)
    for part in range(n_parts):
        keys, sizes = run(dataset, partial(_keys, KeyRecipe(salts, None, (part, n_parts))))
        recipe = KeyRecipe(their_salts, recoded, (part, n_parts))
        their_keys, their_sizes = run(reference.dataset, partial(_keys, recipe))
        if len(their_keys):
            nearest = np.searchsorted(their_keys, keys).clip(max=len(their_keys) - 1)
            is_shared = their_keys[nearest] == keys
            n_shared += int(sizes[is_shared].sum())
            n_equal += int(sizes[is_shared] @ their_sizes[nearest[is_shared]])
    if is_beyond_chance(table, salts, n_equal, schema.n_rows * theirs.n_rows):
        aside = ", identifiers aside" * bool(skipped)
        yield Finding(
            "shared_rows",
            (),
            n_shared / schema.n_rows,
            f"The reference also has {rows_text(n_shared, schema.n_rows)} of the table{aside}.",
            "If one table tests a model that was trained on the other, drop them from the test.",
        )


def _mismatches(table: Survey, reference: Reference, run: Run) -> list[Finding]:
    """A column without any value has no type to clash."""
    retyped = [k for k in reference.retyped if table.n_present[k]]
    places = places_in_kind(reference.schema)
    blank = []
    if labelled := [k for k in retyped if table.schema.roles.is_qualitative[k]]:
        counts = run(reference.dataset, lambda data: data[moments].count)
        blank = [k for k in labelled if not counts[places[reference.retyped[k]]]]
    absent = sorted(reference.absent + blank)
    return mismatches(table.names, absent, sorted(set(retyped) - set(blank)))


def compare(
    table: Survey,
    dataset: Dataset,
    reference: Reference,
    identifiers: Collection[int],
    responses: Floats,
    run: Run,
) -> Iterator[Finding]:
    """``run(dataset, job)`` computes on either table. ``responses`` ascend, or are empty."""
    yield from _mismatches(table, reference, run)
    yield from _drift(table, reference, identifiers, responses, run)
    yield from _shared_rows(table, dataset, reference, identifiers, run)
