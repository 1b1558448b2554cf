"""Keeps the generated part of docs/performance.md and docs/tuning.md."""

import re
import statistics
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import report

DOCS = report.FOLDER.parent / "docs"
MARK = "<!-- The rest is written by `python -m benchmarks`. -->"
ORDER = (
    *("measures", "pymfe", "pairs", "audit", "trees", "selection", "filters", "rankers", "shap"),
    *("preprocessing", "reduction", "files", "startup", "awkward", "targets", "gpu"),
)
_FOUND = {path.stem.removeprefix("bench_") for path in report.FOLDER.glob("bench_*.py")}
SECTIONS = [name for name in ORDER if name in _FOUND] + sorted(_FOUND - set(ORDER))


class Section(NamedTuple):
    text: str
    machine: str | None


def _split_machine(text: str) -> Section:
    rest, _, machine = text.partition("Measured on ")
    return Section(rest.strip(), machine.strip().removesuffix(".") or None)


def _read(page: Path) -> tuple[str, dict[str, Section]]:
    """The part that is written by hand, and the sections."""
    introduction, generated = page.read_text("utf-8").split(MARK)
    top, *parts = re.split(r"^<!-- (\w+) -->$", generated, flags=re.MULTILINE)
    usual, sections = _split_machine(top).machine, {}
    for name, (text, machine) in zip(parts[::2], map(_split_machine, parts[1::2]), strict=True):
        sections[name] = Section(text, machine or (usual if "\n| " in text else None))
    return introduction, sections


def _write(page: Path, introduction: str, sections: dict[str, Section]) -> None:
    """The usual machine is named once. A section that ran on another says so."""
    shown = {name: sections[name] for name in SECTIONS if name in sections and sections[name].text}
    machines = [section.machine for section in shown.values() if section.machine]
    usual = statistics.mode(machines) if machines else None
    parts = [introduction + MARK, *([f"Measured on {usual}."] if usual else [])]
    for name, (text, machine) in shown.items():
        parts.append(f"<!-- {name} -->\n{text}")
        if machine not in (None, usual):
            parts.append(f"Measured on {machine}.")
    page.write_text("\n\n".join(parts) + "\n", "utf-8")


def update(name: str, results: dict[str, Any], docs: Path = DOCS) -> None:
    """Replace this section on both pages, and leave the others as they are."""
    pages = docs / "performance.md", docs / "tuning.md"
    for page, text in zip(pages, report.texts(name, results["cases"]), strict=True):
        introduction, sections = _read(page)
        sections[name] = Section(text, results["machine"] if "\n| " in text else None)
        _write(page, introduction, sections)
