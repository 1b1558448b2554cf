"""Turns a section's results into its text, for users and for contributors.

Users get the comparisons with other libraries, and the times that stand alone. Contributors get
the comparisons with fastmeta itself and with floors, and every bar and aim. In a section's
docstring, the paragraph after the title is for users, and later ones are for contributors.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from fastmeta.errors import format_bytes

FOLDER = Path(__file__).parent
# The names of the peers that are no other library.
INTERNAL = re.compile(
    "floor:|fastmeta|the plain table|the table without it|Gaussians with the same gaps"
    "|(a loop over )?characterize|two classes|not adjusted|from all values"
)
GOAL = re.compile(r"\b(floor|bar|aim|limit)\b")
GOAL_IN_BRACKETS = re.compile(r" \((bar|aim|limit): [^)]*\)")
FOR_USERS = "case", "beside", "ratio", "fastmeta", "its time", "first call", "extra memory"
FOR_CONTRIBUTORS = "case", "beside", "ratio", "bar", "aim", "fastmeta", "its time", "extra memory"

Row = dict[str, str]


class Texts(NamedTuple):
    """Either is empty if the section has nothing for that page."""

    users: str
    contributors: str


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _time(seconds: float) -> str:
    return f"{_figure(seconds)} s" if seconds >= 1 else f"{_figure(seconds * 1000)} ms"


def _rows(case: dict[str, Any]) -> Iterator[Row]:
    ours = {
        "case": case["case"],
        "fastmeta": _time(case["seconds"]),
        "first call": _time(case["first_call"]),
        "extra memory": "" if case["memory"] is None else format_bytes(max(case["memory"], 10**6)),
    }
    if not case["peers"]:
        yield ours
    for peer in case["peers"]:
        ratio = peer["seconds"] / case["seconds"]
        goals = {key: _figure(peer[key]) for key in ("bar", "aim") if peer[key]}
        if peer["bar"] and ratio < peer["bar"]:
            goals["bar"] += " (missed)"
        theirs = {"beside": peer["name"], "its time": _time(peer["seconds"])}
        yield ours | theirs | goals | {"ratio": f"**{_figure(ratio)}**"}


def _table(rows: list[Row], columns: tuple[str, ...]) -> str:
    if not rows:
        return ""
    used = [column for column in columns if any(row.get(column) for row in rows)]
    lines = [used, ["---" if column in ("case", "beside") else "---:" for column in used]]
    for above, row in zip([{}, *rows], rows, strict=False):
        is_repeat = above.get("case") == row["case"]
        blank = ("case", "fastmeta", "first call", "extra memory") if is_repeat else ()
        lines.append(["" if column in blank else row.get(column, "") for column in used])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _docstring(section: str) -> list[str]:
    module = ast.parse((FOLDER / f"bench_{section}.py").read_text("utf-8"))
    return (ast.get_docstring(module) or section).split("\n\n")


def heading(section: str) -> str:
    return f"## {_docstring(section)[0].removesuffix('.')}"


def _text(section: str, method: list[str], table: str, notes: list[str]) -> str:
    parts = heading(section), *method, table, "\n".join(f"- {note}" for note in notes)
    return "\n\n".join(filter(None, parts))


def texts(section: str, cases: dict[str, dict[str, Any] | None]) -> Texts:
    """`cases` has the figures of each test, or None where it failed."""
    passed = [case for case in cases.values() if case]
    rows = [row for case in passed for row in _rows(case)]
    notes = [note for case in passed for note in case.get("notes", ())]
    failed = [f"`{name}` failed, and has no figure." for name, case in cases.items() if not case]

    external = [row for row in rows if not INTERNAL.match(row.get("beside", ""))]
    plain_notes = [GOAL_IN_BRACKETS.sub("", note) for note in notes]
    plain_notes = [note for note in plain_notes if not GOAL.search(note)] + failed
    tuned = [row for row in rows if row not in external or row.keys() & {"bar", "aim"}]
    goal_notes = [note for note in notes if GOAL.search(note)] + failed

    _, *method = _docstring(section)
    users = _text(section, method[:1], _table(external, FOR_USERS), plain_notes)
    # A section that users do not see keeps its whole method.
    method = method[1:] if external else method
    contributors = _text(section, method, _table(tuned, FOR_CONTRIBUTORS), goal_notes)
    return Texts(users if external else "", contributors if method or tuned or goal_notes else "")
