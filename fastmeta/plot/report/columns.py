"""The table with a line and a small picture for each column."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastmeta.auditing.findings import percent
from fastmeta.auditing.survey import Survey, format_value, survey
from fastmeta.data.values import Indices
from fastmeta.engine.scheduler import Summaries
from fastmeta.plot.report import markup
from fastmeta.summaries.histograms import Cuts, histograms
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.quantiles.exact import quantiles
from fastmeta.summaries.repeats import distinct_values

BARS = 24
TAIL = 0.01
SHOWN_LEVELS = 3

HEADER = (
    ("column", "name"),
    ("kind", "kind"),
    ("missing", "number"),
    ("distinct", "number"),
    ("distribution", "picture"),
    ("values", ""),
)


class Description(NamedTuple):
    """Of a column, as HTML."""

    kind: str
    distinct: str
    picture: str
    values: str


def even_edges(extremes: Any, tails: Any, is_whole: bool, bars: int) -> tuple[Floats, float, float]:
    """The edges between bars, and the range. Far outliers fall into the bars at the ends."""
    reach = (tails[1] / 2 - tails[0] / 2) or math.inf
    low, high = max(extremes[0], tails[0] - reach), min(extremes[1], tails[1] + reach)
    if is_whole and abs(low) + abs(high) < 2**52:  # Each bar then spans as many whole numbers.
        low, high = math.floor(low), math.ceil(high)
        step = math.ceil((high - low + 1) / bars)
        return np.arange(low + step, high + 1, step) - 0.5, low, high
    shares = np.arange(1, bars) / bars
    return np.maximum.accumulate(low * (1 - shares) + high * shares), low, high


def _of_numbers(data: Summaries, table: Survey, attributes: Indices) -> Iterator[Description]:
    places, stats = table.places[attributes], table.moments
    marks = data[quantiles.given(levels=(TAIL, 0.5, 1 - TAIL))].values[places].tolist()
    distinct = data.run(distinct_values(data, attributes))
    ends = np.c_[stats.minimum[places], stats.maximum[places]].tolist()
    edges = np.full((len(attributes), BARS - 1), np.inf)
    for k in np.flatnonzero(table.varies[attributes]).tolist():
        own = even_edges(ends[k], marks[k][::2], bool(distinct.is_whole[k]), BARS)[0]
        edges[k, : len(own)] = own
    counts = data.run(histograms(data, Cuts(places, edges))).numeric.sum(axis=2)
    for k, attribute in enumerate(attributes.tolist()):
        is_date, (low, high), median = bool(table.is_date[attribute]), ends[k], marks[k][1]
        if is_date and low % 86_400 == high % 86_400 == 0:
            median -= median % 86_400
        values = ""
        if table.n_present[attribute]:
            least, middle, most = (format_value(own, is_date) for own in (low, median, high))
            values = f"{least} to {most}; median {middle}" if low < high else least
        bars = counts[k, : np.isfinite(edges[k]).sum() + 1]
        picture = markup.histogram(bars, "Histogram", BARS // 3)
        n_distinct = "over " * (not distinct.is_exact) + f"{distinct.n_distinct[k]:,}"
        yield Description("date" if is_date else "number", n_distinct, picture, values)


def _of_levels(table: Survey, attribute: int) -> Description:
    counts = table.table(attribute)[:-1].sum(axis=1)
    levels = table.schema.levels[table.places[attribute]]
    common = np.argsort(-counts, kind="stable")[: min(BARS, table.n_levels[attribute])]
    values = ", ".join(
        f"{markup.text(levels[k], 30)} <small>{percent(counts[k] / table.schema.n_rows)}</small>"
        for k in common[:SHOWN_LEVELS]
    )
    picture = markup.histogram(counts[common], "The commonest levels", BARS // 3, "levels")
    more = ", …" * (len(common) > SHOWN_LEVELS)
    return Description("category", f"{table.n_levels[attribute]:,}", picture, values + more)


def column_lines(shown: list[int], tags: dict[str, str], data: Summaries) -> list[str]:
    """A row of cells for each of the attributes. ``tags`` follow the names."""
    table = data[survey]
    numeric = np.intersect1d(table.numeric, shown)
    described = dict(zip(numeric.tolist(), _of_numbers(data, table, numeric), strict=True))
    lines = []
    for k in shown:
        kind, distinct, picture, values = described.get(k) or _of_levels(table, k)
        missing = 1 - table.n_present[k] / table.schema.n_rows
        name = markup.text(table.names[k]) + tags.get(table.names[k], "")
        contents = name, kind, percent(missing) if missing else "", distinct, picture, values
        lines.append("".join(map(markup.cell, contents, (own for _, own in HEADER))))
    return lines
