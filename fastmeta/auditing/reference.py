"""A second table, typed as the first is, with its columns and levels matched to the first's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from fastmeta.auditing.findings import Finding, listed
from fastmeta.data.source import Schema
from fastmeta.data.values import Indices
from fastmeta.engine.dataset import Dataset, as_dataset, schema_of
from fastmeta.progress import Progress
from fastmeta.summaries.correlation.whole import places_in_kind
from fastmeta.summaries.rows.numeric import InputColumns, with_all_rows


@dataclass(frozen=True)
class Reference:
    dataset: Dataset
    partners: dict[int, int]
    """For the table's attributes that it has too, its own attribute."""
    target: int | None
    """Its attribute that holds the target."""
    absent: list[int]
    retyped: dict[int, int]
    """The table's attributes that it lacks, and the partners that are of the other kind."""

    @property
    def schema(self) -> Schema:
        return schema_of(self.dataset)


def _numbered(names: Sequence[Any]) -> list[tuple[str, int]]:
    """Repeated names match in their order."""
    seen: Counter[str] = Counter()
    keys = []
    for name in map(str, names):
        keys.append((name, seen[name]))
        seen[name] += 1
    return keys


def _match_columns(schema: Schema, other: InputColumns, n_columns: int | None) -> dict[int, int]:
    """From positions in the table to positions in the reference."""
    target, used = schema.roles.target, set(other.features.tolist())
    if schema.input_names is not None and other.names is not None:
        theirs = {key: k for k, key in enumerate(_numbered(other.names)) if k in used}
        ours = enumerate(_numbered(schema.input_names))
        return {k: theirs[key] for k, key in ours if key in theirs}
    n_columns = n_columns or max(int(schema.roles.attributes[-1]), target or 0) + 1
    positions = list(range(n_columns))
    if target is not None and other.n_columns == n_columns - 1:
        positions.remove(target)
    if len(positions) != other.n_columns:
        raise ValueError(
            f"The table has {n_columns:,} columns, but the reference has {other.n_columns:,}. "
            "Without names in both, they are matched by position: give both the same columns."
        )
    return {ours: theirs for theirs, ours in enumerate(positions) if theirs in used}


def open_reference(
    reference: Any, schema: Schema, n_columns: int | None, progress: Progress
) -> Reference:
    """Its target is an ordinary attribute, so that rows without a label count."""
    try:
        other = InputColumns.of(reference, progress=progress)
    except (ValueError, TypeError) as error:  # They speak of X.
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"The reference cannot be used. {error}") from error
    matched, roles = _match_columns(schema, other, n_columns), schema.roles
    wanted = {k: matched[p] for k, p in enumerate(roles.attributes.tolist()) if p in matched}
    if not wanted:
        raise ValueError(
            "The reference has none of the table's columns, such as "
            f"{listed(schema.names(roles.attributes[:3]))}. Give both the same names."
        )
    absent = sorted(set(range(schema.n_attributes)) - set(wanted))
    target = None if roles.target is None else matched.get(roles.target)
    if other.example is None:
        dataset = with_all_rows(other.table)
    else:
        places = places_in_kind(schema)
        # Numbers that the table takes as levels are levels here too; where it has text they clash.
        forced = [
            position
            for k, position in wanted.items()
            if roles.is_qualitative[k] and not _has_words(schema.levels[places[k]])
        ] + [target] * (target is not None and bool(schema.target.classes))
        every = np.arange(other.n_columns)
        kept = [*wanted.values(), *([] if target is None else [target])]
        dataset = as_dataset(
            other.table,
            categorical=np.isin(every, np.array(forced, np.intp)).tolist(),
            ignore=(~np.isin(every, kept)).tolist(),
            progress=progress,
        )
    own = schema_of(dataset).roles
    attributes = {position: k for k, position in enumerate(own.attributes.tolist())}
    partners = {k: attributes[position] for k, position in wanted.items()}
    clashing = [k for k, j in partners.items() if roles.is_qualitative[k] != own.is_qualitative[j]]
    retyped = {k: partners.pop(k) for k in clashing}
    target = attributes.get(target)
    if target is not None and own.is_qualitative[target] != bool(schema.target.classes):
        target = None
    return Reference(dataset, partners, target, absent, retyped)


def _as_text(level: Any) -> str:
    is_whole = isinstance(level, Real) and float(level).is_integer() and not isinstance(level, bool)
    return str(int(level)) if is_whole else str(level)


def _has_words(levels: Sequence[Any]) -> bool:
    return any(isinstance(level, str) and not level.lstrip("-").isdecimal() for level in levels)


def match_levels(ours: Sequence[Any], theirs: Sequence[Any]) -> Indices:
    """Our code for each of theirs, the missing one too. New ones follow our missing one."""
    codes = {level: code for code, level in enumerate(ours)}
    matched = np.array([codes.get(level, -1) for level in theirs] + [len(ours)], np.intp)
    if len(unknown := np.flatnonzero(matched < 0)):  # One file's 1 is another's "1".
        codes = {_as_text(level): code for level, code in codes.items()}
        matched[unknown] = [codes.get(_as_text(theirs[k]), -1) for k in unknown.tolist()]
    matched[matched < 0] = len(ours) + 1 + np.arange(np.count_nonzero(matched < 0))
    return matched


def mismatches(names: list[str], absent: list[int], retyped: list[int]) -> list[Finding]:
    cases = (
        (
            "missing_column",
            absent,
            "The reference lacks {}.",
            "A model cannot use a column that only one table has: add it, or drop it.",
        ),
        (
            "changed_type",
            retyped,
            "One table has numbers and the other has labels in {}.",
            "Look for a stray word among the numbers, and give both the same type.",
        ),
    )
    return [
        Finding(kind, tuple(own), len(own) / len(names), text.format(listed(own)), advice)
        for kind, attributes, text, advice in cases
        if (own := [names[k] for k in attributes])
    ]
