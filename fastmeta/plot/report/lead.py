"""The top of the page, for a reader with two minutes: findings, the target and the ranking."""

import numpy as np

from fastmeta.auditing.findings import KINDS, Finding, Findings, percent
from fastmeta.auditing.survey import format_value
from fastmeta.data.target import Target
from fastmeta.escaping import as_html
from fastmeta.plot.report import markup
from fastmeta.plot.report.columns import TAIL, even_edges
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.quantiles.exact import between

OPEN_PER_KIND = 3
MAX_PER_KIND = 100
MAX_BARS = 15
TARGET_BARS = 40
LEAST_BITS, LEAST_SHARE = 0.0005, 0.01  # For a bar; the share is of the best sound column.
MISLEADING = ("leak", "identifier")


def _problems(findings: list[Finding]) -> str:
    return "".join(f"<li>{as_html(finding.problem)}</li>" for finding in findings)


def findings_section(findings: Findings) -> str:
    lines = []
    for kind, own in findings.by_kind().items():
        content = f"<ul>{_problems(own[:OPEN_PER_KIND])}</ul>"
        if rest := own[OPEN_PER_KIND:MAX_PER_KIND]:
            others = "<p><code>fastmeta audit --format json</code> lists the others.</p>"
            more = f"<ul>{_problems(rest)}</ul>" + others * (len(own) > MAX_PER_KIND)
            content += markup.folded(f"{len(own) - OPEN_PER_KIND:,} more", more)
        advice = " ".join(dict.fromkeys(finding.advice for finding in own))
        content += f'<p class="advice">{as_html(advice)}</p>'
        lines.append(markup.cell(markup.tag(kind, KINDS[kind]), "what") + markup.cell(content))
    if not lines:
        return (
            "<h2>Findings</h2><p>None: the audit found no leak, identifier, copy, placeholder, "
            "constant column or repeated row.</p>\n"
        )
    return f"<h2>Findings: {findings.headline()}</h2>{markup.table('findings', (), lines)}"


def column_tags(findings: Findings) -> dict[str, str]:
    """For each column's name, a tag for each kind of finding that names it."""
    tags: dict[str, str] = {}
    for kind, own in findings.by_kind().items():
        for name in {name for finding in own for name in finding.columns}:
            tags[name] = f"{tags.get(name, '')} {markup.tag(kind, KINDS[kind])}"
    return tags


def _bars(lines: list[tuple[str, str, str]]) -> str:
    kinds = "label", "", "number"
    return markup.table("bars", (), ("".join(map(markup.cell, line, kinds)) for line in lines))


def _classes(target: Target) -> str:
    counts, total = target.class_counts, int(target.class_counts.sum())
    is_long = len(counts) > MAX_BARS
    shown = np.argsort(-counts, kind="stable")[:MAX_BARS] if is_long else np.arange(len(counts))
    lines = [
        (
            markup.text(target.classes[k], 60),
            markup.bar(counts[k] / counts.max()),
            f"{counts[k]:,} <small>{percent(counts[k] / total)}</small>",
        )
        for k in shown.tolist()
    ]
    some = f"The {MAX_BARS} largest of {len(counts):,} classes. " * is_long
    guess = (
        f"Always guessing the largest class is right in {percent(counts.max() / total)} of rows."
    )
    return f"<p>{some}{guess}</p>{_bars(lines)}"


def _quantity(ascending: Floats) -> str:
    last = len(ascending) - 1
    ends, tails = (ascending[[int(last * q), last - int(last * q)]].tolist() for q in (0, TAIL))
    is_whole = bool((np.floor(ascending) == ascending).all())
    edges, low, high = even_edges(ends, tails, is_whole, TARGET_BARS)
    counts = np.diff(np.searchsorted(ascending, edges, "right"), prepend=0, append=last + 1)
    places = last * np.array([0.25, 0.5, 0.75])
    sides = (ascending[round_off(places).astype(int)] for round_off in (np.floor, np.ceil))
    lower, median, upper = map(format_value, between(next(sides), next(sides), places % 1))
    marks = (
        format_value(low) + " or less" * (low > ends[0]),
        format_value(low / 2 + high / 2),
        format_value(high) + " or more" * (high < ends[1]),
    )
    return (
        f"<p>From {format_value(ends[0])} to {format_value(ends[1])}. The median is {median}, and "
        f"half of the rows lie between {lower} and {upper}.</p>"
        + markup.histogram(counts, "Histogram of the target", kind="large")
        + f'<div class="axis">{"".join(f"<span>{mark}</span>" for mark in marks)}</div>'
    )


def target_section(names: tuple[str, ...], target: Target, responses: Floats) -> str:
    """``responses`` ascend."""
    title = f"The target: {markup.text(names[0])}" if names else "The target"
    content = _classes(target) if target.classes else _quantity(responses)
    return f"<section><h2>{title}</h2>{content}</section>\n"


def ranking_section(names: list[str], gains: Floats, findings: Findings) -> str:
    tags = column_tags(Findings(finding for finding in findings if finding.kind in MISLEADING))
    order = np.argsort(-gains, kind="stable").tolist()
    least = max(
        LEAST_BITS, LEAST_SHARE * next((gains[k] for k in order if names[k] not in tags), 0)
    )
    best = [k for k in order[:MAX_BARS] if gains[k] >= least]
    lines = [
        (
            markup.text(names[k], 60) + tags.get(names[k], ""),
            markup.bar(gains[k] / gains.max(), "suspect" * (names[k] in tags)),
            f"{gains[k]:.3f}",
        )
        for k in best
    ]
    caption = (
        "What each column alone says about the target, in bits, less what it would score by chance."
        if best
        else "No column alone says more about the target than it would by chance."
    )
    return f"<section><h2>Ranking</h2><p>{caption}</p>{_bars(lines)}</section>\n"
