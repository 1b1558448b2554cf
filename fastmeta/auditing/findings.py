"""What an audit says."""

import json
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from fastmeta.escaping import printable

SEVERITIES = ("error", "warning", "note")
KINDS = {
    "leak": "error",
    "constant_target": "error",
    "shared_rows": "error",
    "changed_type": "error",
    "missing_column": "warning",
    "identifier": "warning",
    "conflicting_labels": "warning",
    "placeholder": "warning",
    "drift": "warning",
    "new_levels": "warning",
    "duplicate_rows": "warning",
    "small_class": "warning",
    "copy": "warning",
    "near_copy": "note",
    "missing_labels": "note",
    "empty": "note",
    "constant": "note",
}
"""Each kind's severity, the worst first."""

SHOWN_PER_KIND = 8
MAX_LISTED = 5
MAX_LABEL = 60


@dataclass(frozen=True)
class Finding:
    kind: str
    columns: tuple[str, ...]
    """Empty for a finding about whole rows, or about a target that is no column."""
    figure: float
    """How large the fault is, from 0 to 1."""
    problem: str
    advice: str

    @property
    def severity(self) -> str:
        return KINDS[self.kind]

    @property
    def message(self) -> str:
        return f"{self.problem} {self.advice}"

    def to_dict(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in ("severity", "kind", "columns", "figure")}
        return fields | {"columns": list(self.columns), "message": self.message}

    def __str__(self) -> str:
        return printable(f"{self.severity}, {self.kind}: {self.message}")


class Findings(tuple[Finding, ...]):
    """The findings of ``fastmeta.audit``, worst first. Print it to read them."""

    __slots__ = ()

    @classmethod
    def ranked(cls, findings: Iterable[Finding]) -> "Findings":
        places = {kind: place for place, kind in enumerate(KINDS)}
        return cls(sorted(findings, key=lambda one: (places[one.kind], -one.figure)))

    def to_json(self) -> str:
        """An array of objects, each with severity, kind, columns, figure and message."""
        return json.dumps([finding.to_dict() for finding in self], indent=2)

    def by_kind(self) -> dict[str, list[Finding]]:
        kinds: dict[str, list[Finding]] = {}
        for finding in self:
            kinds.setdefault(finding.kind, []).append(finding)
        return kinds

    def headline(self) -> str:
        counts = Counter(finding.severity for finding in self)
        return ", ".join(counted(counts[s], s) for s in SEVERITIES if counts[s]) or "No findings"

    def __repr__(self) -> str:
        lines = [f"{self.headline()}."]
        for kind, own in self.by_kind().items():
            texts = [printable(finding.problem) for finding in own[:SHOWN_PER_KIND]]
            if len(own) > SHOWN_PER_KIND:
                texts.append(f"And {len(own) - SHOWN_PER_KIND:,} more; the JSON has all.")
            advice = dict.fromkeys(finding.advice for finding in own[:SHOWN_PER_KIND])
            lines += ["", f"{KINDS[kind]}: {kind}"]
            lines += [_wrapped("  - ", text) for text in texts]
            lines += [_wrapped("  ", text) for text in advice]
        return "\n".join(lines)


def _wrapped(start: str, text: str) -> str:
    indent = " " * len(start)
    return textwrap.fill(
        text, 100, initial_indent=start, subsequent_indent=indent, break_on_hyphens=False
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(share: float) -> str:
    """Never rounded to none or to all."""
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{share:.1%}".replace(".0%", "%")


def quoted(label: object) -> str:
    text = str(label)
    return repr(text if len(text) <= MAX_LABEL else f"{text[: MAX_LABEL - 1]}…")


def listed(labels: Sequence[object]) -> str:
    words = [quoted(label) for label in labels[:MAX_LISTED]]
    if len(labels) > MAX_LISTED:
        words.append(f"{len(labels) - MAX_LISTED:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
