"""One HTML file that needs no other, and runs no script."""

import base64
from collections.abc import Callable, Iterable
from importlib.resources import files
from itertools import groupby
from typing import Any

from numpy.typing import NDArray

from fastmeta import ops
from fastmeta.engine.dataset import Dataset, schema_of
from fastmeta.escaping import as_html
from fastmeta.measures.choice import list_measures
from fastmeta.measures.profile import Profile, format_value
from fastmeta.plot.report import pictures
from fastmeta.plot.report.readings import reading

MAX_ROWS = 500
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"

Row = dict[str, Any]


def report_page(
    title: str,
    profile: Profile,
    dataset: Dataset,
    keeping: Callable[[NDArray[Any]], Dataset],
    backend: str | None,
) -> str:
    """``keeping(positions)`` is the same table with only those of the input's columns."""
    rows = profile.attributes.to_pylist()
    names, bits = ([row[key] for row in rows] for key in ("name", "mutual_information"))
    best_first = sorted(range(len(rows)), key=lambda k: -(bits[k] or 0))
    varying = [k for k in best_first if rows[k]["minimum"] != rows[k]["maximum"]]

    def correlate(chosen: list[int]) -> NDArray[Any]:
        narrow = keeping(schema_of(dataset).roles.attributes[chosen])
        r: NDArray[Any] = ops.correlation(narrow, backend=backend)
        return r

    drawn = [
        pictures.ranking(names, bits),
        pictures.box_counting(dataset, backend),
        *pictures.correlations(names, varying, correlate),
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
{_overview(profile, dataset)}
<div class="pictures">{"".join(map(_figure, drawn))}</div>
<h2>Measures</h2>
{_measures(profile)}
<h2>Attributes</h2>
{_attributes([rows[k] for k in best_first], ranked=None not in bits)}
</html>
"""


def _overview(profile: Profile, dataset: Dataset) -> str:
    (n_rows, n_attributes), settings = dataset.shape, profile.settings
    facts = (
        f"Rows: {n_rows:,}. Attributes: {n_attributes:,}. Task: {settings['task'] or 'none'}. "
        f"Bins: {settings['bins']}. fastmeta {settings['version']}, on {profile.backend}."
    )
    note = profile.notes.get("data")
    return f"<p>{facts}</p>" + (f'<p class="note">{as_html(note)}</p>' if note else "")


def _figure(picture: pictures.Picture) -> str:
    image = ""
    if picture.svg:
        source = f"data:image/svg+xml;base64,{base64.b64encode(picture.svg).decode()}"
        image = f'<img alt="{picture.title}" src="{source}">'
    return f"<section><h2>{picture.title}</h2><p>{as_html(picture.caption)}</p>{image}</section>\n"


def _cell(value: str | float | None, kind: str = "") -> str:
    if isinstance(value, str):
        return f'<td class="{kind}"><bdi>{as_html(value)}</bdi></td>'
    return f'<td class="number">{"" if value is None else format_value(float(value))}</td>'


def _table(header: Iterable[str], n_text: int, lines: Iterable[str]) -> str:
    """The header's cells from ``n_text`` on stand over numbers."""
    head = "".join(
        f'<th class="{"number" * (place >= n_text)}">{name}</th>'
        for place, name in enumerate(header)
    )
    body = "".join(f"<tr>{line}</tr>\n" for line in lines)
    return f'<div class="scroll" tabindex="0"><table><tr>{head}</tr>\n{body}</table></div>'


def _measures(profile: Profile) -> str:
    lines, notes = [], profile.notes
    described = [(name, list_measures(name)[0]) for name in profile]
    for group, members in groupby(described, lambda pair: pair[1].group):
        lines.append(f'<th colspan="4" class="group">{group.rpartition(".")[2].title()}</th>')
        for name, (_, _, definition, _) in members:
            remark = _cell(notes[name], "note") if name in notes else _cell(reading(profile, name))
            lines.append(_cell(name, "name") + _cell(profile[name]) + _cell(definition) + remark)
    return _table(["measure", "value", "definition", "reading"], 4, lines)


def _short(value: Any) -> Any:
    """Four digits, so that all columns fit a screen. Whole numbers keep theirs."""
    is_fraction = isinstance(value, float) and not value.is_integer()
    return float(f"{value:.4g}") if is_fraction else value


def _attributes(rows: list[Row], ranked: bool) -> str:
    keys = [key for key in rows[0] if any(row[key] is not None for row in rows)]
    lines = ("".join(_cell(_short(row[key]), key) for key in keys) for row in rows[:MAX_ROWS])
    remark = "By information gain, the greatest first." if ranked else "In the table's order."
    if len(rows) > MAX_ROWS:
        remark += f" The first {MAX_ROWS} of {len(rows):,}; <code>--format json</code> has all."
    return f"<p>{remark}</p>" + _table([key.replace("_", " ") for key in keys], 2, lines)
