"""Profiles as text: a table for people, JSON or CSV for programs."""

import json
from typing import TYPE_CHECKING, NamedTuple

from fastmeta.cli.options import Format
from fastmeta.cli.output import as_csv, as_json, as_table
from fastmeta.cli.wording import in_flags
from fastmeta.escaping import printable

if TYPE_CHECKING:
    from fastmeta.measures.profile import Profile


class Outcome(NamedTuple):
    file: str
    profile: "Profile | None"
    error: str | None = None


def render(outcomes: list[Outcome], names: list[str], format: Format, several: bool) -> str:
    if format in (Format.json, Format.jsonl):
        documents = [
            {"file": file, **(json.loads(profile.to_json()) if profile else {"error": error})}
            for file, profile, error in outcomes
        ]
        return as_json(documents if several else documents[0], format)
    if format is Format.csv:
        return as_csv([["file", *names, "notes", "error"], *(_csv_row(o, names) for o in outcomes)])
    if several:
        return _row_each(outcomes, names)
    lines = repr(outcomes[0].profile).split("\n")
    return "".join(f"{printable(in_flags(line))}\n" for line in lines)


def _csv_row(outcome: Outcome, names: list[str]) -> list[str | float | None]:
    from fastmeta.measures.many import join_notes

    file, profile, error = outcome
    if profile is None:
        return [file, *[None] * len(names), None, error]
    numbers = map(profile.get, names)  # Under "all", the keys follow each table's target.
    values = [int(v) if v is not None and v.is_integer() and abs(v) < 2**53 else v for v in numbers]
    return [file, *values, join_notes(profile.notes), None]


def _row_each(outcomes: list[Outcome], names: list[str]) -> str:
    from fastmeta.measures.many import join_notes
    from fastmeta.measures.profile import format_value

    def cell(profile: "Profile | None", name: str) -> str:
        return "failed" if not profile else format_value(profile[name]) if name in profile else ""

    rows = [[file, *(cell(profile, name) for name in names)] for file, profile, _ in outcomes]
    notes = [
        printable(f"{file}: {in_flags(join_notes(profile.notes))}") + "\n"
        for file, profile, _ in outcomes
        if profile and profile.notes
    ]
    return as_table([["file", *names], *rows], numeric=True) + "\n" * bool(notes) + "".join(notes)
