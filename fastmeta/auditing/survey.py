"""What all checks start from: counts over every row, and a sample that says where to look."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fastmeta.auditing.levels import levels_by_class
from fastmeta.backends import host
from fastmeta.backends.cpu import CpuBackend
from fastmeta.data.source import Schema
from fastmeta.data.values import Indices
from fastmeta.engine.memory import allowance
from fastmeta.engine.scheduler import Plan, Summaries, need_all, summary
from fastmeta.summaries.correlation.whole import all_rows, places_in_kind, ranks_of
from fastmeta.summaries.histograms import Counts
from fastmeta.summaries.information import Tables
from fastmeta.summaries.moments import Floats, Moments, moments
from fastmeta.summaries.quantiles.bins import Binned, binned
from fastmeta.summaries.rows.excerpt import excerpt

SAMPLE_ROWS = 5000
LEAST_SAMPLE_ROWS = 100
MAX_SAMPLE_VALUES = 5_000_000
BYTES_PER_SAMPLED = 96
MAX_BINS = 32
ROWS_PER_BIN = 8
ROWS_PER_LEVEL = 3
_DAY, _LAST_SECOND = 86_400, 253_402_300_800  # The end of the year 9999.


def bins_for(n_rows: int) -> int:
    return min(max(n_rows // ROWS_PER_BIN, 2), MAX_BINS)


def format_value(value: float, is_date: bool = False) -> str:
    if is_date and abs(value) < _LAST_SECOND:
        moment = np.datetime64(math.floor(value), "s")
        return str(moment).replace("T", " ") if value % _DAY else str(moment).partition("T")[0]
    if abs(value) < 1e15 and (float(value).is_integer() or abs(value) >= 1e4):
        return f"{value + 0.0:,.0f}" if abs(value) >= 1e4 else f"{value + 0.0:.0f}"
    return f"{value:.5g}"


@dataclass(frozen=True)
class Sample:
    values: Floats
    """(attributes, rows). A level is its code, and missing is NaN."""
    is_whole: bool

    @cached_property
    def ranks(self) -> NDArray[np.int32]:
        """As ``protocol/ranks.py`` defines them. Half a rank is a code for the value."""
        return np.asarray(ranks_of(CpuBackend(), self.values))

    @cached_property
    def counts(self) -> Counts:
        """How often each such code occurs, the missing first."""
        n_lines, n_rows = self.values.shape
        places = (self.ranks >> 1) + (n_rows + 1) * np.arange(n_lines)[:, None]
        return np.bincount(places.ravel(), minlength=n_lines * (n_rows + 1)).reshape(n_lines, -1)

    @cached_property
    def n_present(self) -> Counts:
        return np.asarray(self.values.shape[1] - self.counts[:, 0])

    @cached_property
    def n_distinct(self) -> Counts:
        return np.asarray(np.count_nonzero(self.counts[:, 1:], axis=1))


@summary
def _sample(data: Summaries) -> Plan[Sample]:
    schema, n_all = data.schema, all_rows(data.schema)
    wanted = min(SAMPLE_ROWS * n_all // schema.n_rows * schema.n_attributes, MAX_SAMPLE_VALUES)
    room = allowance(host, BYTES_PER_SAMPLED * wanted, 1 / 4) // BYTES_PER_SAMPLED
    size = min(max(room // schema.n_attributes, LEAST_SAMPLE_ROWS), n_all)
    rows = np.sort(np.random.default_rng(0).choice(n_all, size, replace=False))
    picked = yield from excerpt(data, rows, "Raise the budget.")
    values = np.ascontiguousarray(picked.values[picked.labels >= 0].T)
    gaps = np.full(len(values), np.inf)
    gaps[schema.roles.is_qualitative] = [len(levels) for levels in schema.levels]
    values[(values == gaps[:, None]) | np.isinf(values)] = np.nan
    if not values.size:  # Labels are so rare that the sample has none.
        values = np.full((len(values), 1), np.nan)
    return Sample(values, size == n_all)


@dataclass(frozen=True)
class Survey:
    """Arrays have a value for each attribute, unless they are those of a summary."""

    schema: Schema
    moments: Moments
    binned: Binned
    levels: Tables
    sample: Sample

    @cached_property
    def names(self) -> list[str]:
        return self.schema.names(self.schema.roles.attributes)

    @cached_property
    def target_names(self) -> tuple[str, ...]:
        """Empty unless the target is a column."""
        position = self.schema.roles.target
        return () if position is None else tuple(self.schema.names(np.array([position])))

    @cached_property
    def numeric(self) -> Indices:
        return np.flatnonzero(~self.schema.roles.is_qualitative)

    @cached_property
    def nominal(self) -> Indices:
        return np.flatnonzero(self.schema.roles.is_qualitative)

    @cached_property
    def places(self) -> Indices:
        return places_in_kind(self.schema)

    @cached_property
    def is_date(self) -> NDArray[np.bool_]:
        dates = np.zeros(len(self.names), bool)
        dates[self.numeric] = self.schema.dates
        return dates

    def table(self, attribute: int) -> Counts:
        """(bins or levels + 1, classes), the missing last. That of levels may be a CSR array."""
        place, offsets = self.places[attribute], self.levels.offsets
        if self.schema.roles.is_qualitative[attribute]:
            return self.levels.counts[offsets[place] : offsets[place + 1]]
        return np.asarray(self.binned.tables[place])

    @cached_property
    def n_present(self) -> Counts:
        counts = np.empty(len(self.names), np.int64)
        counts[self.numeric] = self.moments.count
        gaps = self.levels.counts[self.levels.offsets[1:] - 1].sum(axis=1)
        counts[self.nominal] = self.schema.n_rows - gaps
        return counts

    @cached_property
    def n_levels(self) -> Counts:
        """That occur; 0 for a quantitative attribute."""
        counts, occurs = np.zeros(len(self.names), np.int64), self.levels.counts.sum(axis=1) > 0
        occurs[self.levels.offsets[1:] - 1] = False
        counts[self.nominal] = np.add.reduceat(occurs, self.levels.offsets[:-1], dtype=np.int64)
        return counts

    @cached_property
    def varies(self) -> NDArray[np.bool_]:
        varies = self.n_levels > 1
        varies[self.numeric] = self.moments.varies
        return varies

    @cached_property
    def may_be_codes(self) -> NDArray[np.bool_]:
        """Whether its values may name groups of rows. Measurements tie too, where rows repeat."""
        values, is_few = self.sample.values, 10 * self.sample.n_distinct <= self.sample.n_present
        codes: NDArray[np.bool_] = is_few | ~(np.floor(values) < values).any(axis=1)
        codes[self.nominal] = (ROWS_PER_LEVEL * self.n_levels <= self.n_present)[self.nominal]
        return codes


@summary
def survey(data: Summaries) -> Plan[Survey]:
    bins = binned.given(bins=bins_for(data.schema.n_rows))
    return Survey(data.schema, *(yield from need_all(moments, bins, levels_by_class, _sample)))
