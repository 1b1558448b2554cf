"""One HTML file that needs no other, and runs no script."""

import base64
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta import ops
from fastmeta.auditing.audit import audit
from fastmeta.auditing.findings import counted
from fastmeta.auditing.survey import Survey, survey
from fastmeta.engine.dataset import Dataset, compute, schema_of
from fastmeta.engine.scheduler import Summaries
from fastmeta.escaping import as_html
from fastmeta.measures.choice import list_measures
from fastmeta.measures.profile import Profile, format_value
from fastmeta.plot.report import columns, lead, markup, pictures
from fastmeta.plot.report.readings import reading
from fastmeta.selection.rankers import information_gain
from fastmeta.summaries.correlation.associations import associate_panels
from fastmeta.summaries.histograms import sorted_responses

OPEN_ROWS = 100
MAX_ROWS = 500
STATISTICS = (
    "mean",
    "std",
    "asymmetry",
    "kurtosis",
    "entropy",
    "mutual_information",
    "fisher_ratio",
)
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def report_page(
    title: str,
    profile: Profile,
    dataset: Dataset,
    keeping: Callable[[NDArray[Any]], Dataset],
    backend: str | None,
) -> str:
    """``keeping(positions)`` is the same table with only those of the input's columns."""
    run = partial(compute, dataset, name="report", backend=backend)
    findings, schema = audit(dataset, backend=backend, progress=True), schema_of(dataset)
    table: Survey = run(lambda data: data[survey])
    gains, opening = np.zeros(schema.n_attributes), ""
    if task := schema.target.task:
        responses = run(lambda data: data[sorted_responses]) if task == "regression" else gains[:0]
        opening = lead.target_section(table.target_names, schema.target, responses)
        if "constant_target" not in findings.by_kind():
            gains = information_gain(dataset, adjusted=True, backend=backend)
            opening += lead.ranking_section(table.names, gains, findings)
    best_first = np.argsort(-gains, kind="stable").tolist()
    shown = best_first[:MAX_ROWS]
    lines = run(partial(columns.column_lines, shown, lead.column_tags(findings)))
    identifiers = {name for own in findings.by_kind().get("identifier", ()) for name in own.columns}
    varying = [k for k in best_first if table.varies[k] and table.names[k] not in identifiers]

    def correlate(chosen: list[int]) -> NDArray[Any]:
        narrow = keeping(schema.roles.attributes[chosen])
        return np.asarray(ops.correlation(narrow, backend=backend))

    drawn = [
        pictures.associations(table.names, varying, lambda own: run(partial(_associate, own))),
        pictures.components([k for k in varying if not schema.roles.is_qualitative[k]], correlate),
        pictures.box_counting(dataset, backend),
    ]
    style = (files(__package__) / "style.css").read_text("utf-8")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{as_html(title)}</title>
<style>{style}</style>
<h1>{as_html(title)}</h1>
{_overview(table)}
{lead.findings_section(findings)}
{_reading_notes(profile)}
<div class="pair">{opening}</div>
<h2>Columns</h2>
{_columns(lines, schema.n_attributes, ranked=bool(gains.any()))}
<div class="pair">{"".join(map(_figure, drawn))}</div>
<h2>Measures</h2>
{_measures(profile)}
{_statistics(profile, table, shown)}
<footer>fastmeta {profile.settings["version"]}, on {profile.backend}, with \
{profile.settings["bins"]} bins.</footer>
</html>
"""


def _associate(chosen: list[int], data: Summaries) -> NDArray[Any]:
    matrix = np.empty((len(chosen), len(chosen)))

    def store(rows: slice, others: slice, r: Any) -> None:
        matrix[rows, others] = data.backend.to_host(r)
        matrix[others, rows] = matrix[rows, others].T

    data.run(associate_panels(data, store, attributes=np.array(chosen)))
    return matrix


def _overview(table: Survey) -> str:
    schema, n_dates = table.schema, int(table.is_date.sum())
    kinds = {
        "numbers": schema.n_quantitative - n_dates,
        "categories": schema.n_qualitative,
        "dates": n_dates,
    }
    mix = ", ".join(
        f"{counted(count, 'column')} of {kind}" for kind, count in kinds.items() if count
    )
    target = f", and a target for {schema.target.task}" if schema.target.task else ""
    return f"<p>{counted(schema.n_rows, 'row')}; {mix}{target}.</p>"


def _reading_notes(profile: Profile) -> str:
    if not (note := profile.notes.get("data")):
        return ""
    return markup.folded("Notes on how it was read", f'<p class="remark">{as_html(note)}</p>')


def _columns(lines: list[str], n_attributes: int, ranked: bool) -> str:
    remark = "In the order of the ranking." if ranked else "In the table's order."
    if n_attributes > len(lines):
        remark += (
            f" The first {len(lines)} of {n_attributes:,}; <code>--format json</code> has all."
        )
    content = markup.table("columns", columns.HEADER, lines[:OPEN_ROWS])
    if rest := lines[OPEN_ROWS:]:
        content += markup.folded(f"{len(rest)} more", markup.table("columns", columns.HEADER, rest))
    return f"<p>{remark}</p>{content}"


def _figure(picture: pictures.Picture) -> str:
    image = ""
    if picture.svg:
        source = f"data:image/svg+xml;base64,{base64.b64encode(picture.svg).decode()}"
        image = f'<img alt="{picture.title}" src="{source}">'
    return f"<section><h2>{picture.title}</h2><p>{as_html(picture.caption)}</p>{image}</section>\n"


def _number(value: float | None) -> str:
    return markup.cell("" if value is None else format_value(float(value)), "number")


def _measures(profile: Profile) -> str:
    lines, notes = [], profile.notes
    described = [(name, list_measures(name)[0]) for name in profile]
    for group, members in groupby(described, lambda pair: pair[1].group):
        lines.append(f'<th colspan="4" class="group">{group.rpartition(".")[2].title()}</th>')
        for name, (_, _, definition, _) in members:
            remark = as_html(notes.get(name) or reading(profile, name))
            words = markup.cell(as_html(definition)) + markup.cell(
                remark, "remark" * (name in notes)
            )
            lines.append(markup.cell(as_html(name), "name") + _number(profile[name]) + words)
    header = ("measure", "name"), ("value", "number"), ("definition", ""), ("reading", "")
    return markup.table("measures", header, lines)


def _statistics(profile: Profile, table: Survey, shown: list[int]) -> str:
    rows = profile.attributes.take(shown).to_pylist()
    for k, row in zip(shown, rows, strict=True):
        if table.is_date[k]:  # These would be in seconds.
            row["mean"] = row["std"] = None
    keys = [key for key in STATISTICS if any(row[key] is not None for row in rows)]
    lines = (
        markup.cell(markup.text(row["name"]), "name") + "".join(_number(row[key]) for key in keys)
        for row in rows
    )
    header = [("column", "name"), *((key.replace("_", " "), "number") for key in keys)]
    return markup.folded("Each column's statistics", markup.table("statistics", header, lines))
