"""Turns pytest-benchmark's results into the tables of docs/performance.md."""

import re
from importlib import metadata
from pathlib import Path
from typing import Any

from fastmeta.backends.host import thread_count
from fastmeta.errors import format_bytes

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
LIBRARIES = ("numpy", "numba", "pyarrow", "scikit-learn", "pymfe", "shap")
HEADER = (
    "| case | fastmeta | first call | extra memory | beside | its time | ratio | bar | aim |\n"
    "| --- | ---: | ---: | ---: | --- | ---: | ---: | ---: | ---: |"
)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _time(seconds: float) -> str:
    return f"{_figure(seconds)} s" if seconds >= 1 else f"{_figure(seconds * 1000)} ms"


def _rows(result: dict[str, Any]) -> list[str]:
    facts, seconds = result["extra_info"], result["stats"]["median"]
    memory = "" if facts["memory"] is None else format_bytes(max(facts["memory"], 10**6))
    ours = [facts["case"], _time(seconds), _time(facts["first_call"]), memory]
    rows = []
    for peer in facts["peers"]:
        ratio = peer["seconds"] / seconds
        missed = " (missed)" if peer["bar"] and ratio < peer["bar"] else ""
        bar, aim = (_figure(peer[key]) if peer[key] else "" for key in ("bar", "aim"))
        rows.append(
            [
                *ours,
                peer["name"],
                _time(peer["seconds"]),
                f"**{_figure(ratio)}**",
                bar + missed,
                aim,
            ]
        )
        ours = [""] * len(ours)
    return [f"| {' | '.join(row)} |" for row in rows or [[*ours, *[""] * 5]]]


def _machine(results: dict[str, Any]) -> str:
    machine = results["machine_info"]
    installed = {found.name.lower(): found.version for found in metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in LIBRARIES if name in installed)
    processor = machine["cpu"].get("brand_raw", machine["machine"])
    return f"{processor}, {thread_count()} cores; Python {machine['python_version']}, {versions}."


def sections(results: dict[str, Any]) -> dict[str, str]:
    """A heading and a table for each benchmark module that ran."""
    grouped: dict[str, list[dict[str, Any]]] = {}
    for result in results["benchmarks"]:
        if "case" in result["extra_info"]:
            grouped.setdefault(result["extra_info"]["section"], []).append(result)
    texts = {}
    for name, cases in grouped.items():
        title, _, method = cases[0]["extra_info"]["title"].partition("\n")
        table = "\n".join([HEADER, *(row for case in cases for row in _rows(case))])
        notes = "\n".join(
            f"- {note}" for case in cases for note in case["extra_info"].get("notes", ())
        )
        parts = f"## {title.removesuffix('.')}", method.strip(), table, notes, _machine(results)
        texts[name] = "\n\n".join(filter(None, parts))
    return texts


def update_page(texts: dict[str, str]) -> None:
    """Replace these sections, and leave the others as they are."""
    page = PAGE.read_text()
    for name, text in texts.items():
        start, end = f"<!-- {name} -->", f"<!-- end of {name} -->"
        old = re.search(f"{start}.*{end}", page, re.DOTALL)
        section = f"{start}\n{text}\n{end}"
        page = page.replace(old[0], section) if old else f"{page}\n{section}\n"
    PAGE.write_text(page)
