"""Dates as people write them: 2024-01-31, 31/01/2024, 31 Jan 2024, with or without a time."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastmeta.data.files.arrays import first_match, from_numpy, from_texts, keep_where, to_numpy

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NAME = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY, _MONTH = r"(?P<day>3[01]|[12]\d|0?[1-9])", r"(?P<month>1[0-2]|0?[1-9])"
_YEAR, _SHORT_YEAR = r"(?P<year>\d{4})", r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>2[0-3]|[01]?\d):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)? ?(?P<half>[ap]m)?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_LAYOUTS = {
    "year first": rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
    "month first": rf"{_MONTH}[-/]{_DAY}[-/]{_SHORT_YEAR}",
    "day first": rf"{_DAY}[-/]{_MONTH}[-/]{_SHORT_YEAR}",
    "dotted": rf"{_DAY}\.{_MONTH}\.{_YEAR}",
    "day and name": rf"{_DAY}\.?[- ]?{_NAME}[- ,]*{_SHORT_YEAR}",
    "name and day": rf"{_NAME} {_DAY},? {_YEAR}",
}
TIMESTAMP = pa.timestamp("us")


def _integers(digits: pa.Array, width: int = 1) -> NDArray[Any]:
    """A part that a date leaves out is 0."""
    return to_numpy(pc.utf8_rpad(digits, width, "0").cast(pa.int64()))


def _has(texts: pa.Array, text: str) -> NDArray[Any]:
    return to_numpy(pc.match_substring(texts, text, ignore_case=True).cast(pa.int8())).view(bool)


@dataclass(frozen=True)
class Dates:
    """One way of writing dates. Times with a zone become UTC."""

    noun: ClassVar[str] = "date"
    layout: str

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(rf"(?i)^{_LAYOUTS[self.layout]}{_TIME}$", re.ASCII)

    def fits(self, text: str) -> bool:
        return bool(self.pattern.match(text))

    def convert(self, cells: pa.Array) -> pa.Array:
        if self.layout == "year first":
            try:
                return cells.cast(TIMESTAMP)
            except pa.ArrowInvalid:
                pass
        distinct = cells.dictionary_encode()
        return self._parse(distinct.dictionary).take(distinct.indices)

    def _parse(self, cells: pa.Array) -> pa.Array:
        found = pc.extract_regex(cells, self.pattern.pattern)
        matched = to_numpy(found.is_valid().cast(pa.int8())) == 1
        part = found.drop_null().field
        if "name" in self.layout:
            month = to_numpy(pc.index_in(pc.utf8_lower(part("month")), from_texts(_MONTHS)))
        else:
            month = _integers(part("month")) - 1
        year = _integers(part("year"))
        short = to_numpy(pc.utf8_length(part("year"))) == 2
        year = year + short * np.where(year < 69, 2000, 1900)  # As POSIX has it.
        months = ((year - 1970) * 12 + month).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (_integers(part("day")) - 1).astype("m8[D]")

        hour, afternoon = _integers(part("hour")), _has(part("half"), "pm")
        hour = np.where(_has(part("half"), "m") & (hour == 12), 0, hour)
        hour = hour + 12 * (afternoon & (hour < 12))
        zone = 60 * _integers(part("zone_hour")) + _integers(part("zone_minute"))
        zone = np.where(_has(part("sign"), "-"), -zone, zone)
        seconds = 60 * (60 * hour + _integers(part("minute")) - zone) + _integers(part("second"))
        time = (10**6 * seconds + _integers(part("fraction"), 6)).astype("timedelta64[us]")

        instants = np.zeros(len(cells), "datetime64[us]")
        instants[matched] = days + time
        matched[matched.copy()] = days.astype("datetime64[M]") == months  # Not 30 February.
        return from_numpy(instants, matched)

    def doubt(self, cells: pa.Array, values: pa.Array) -> str:
        """A warning if some year has two digits."""
        if _SHORT_YEAR not in _LAYOUTS[self.layout]:
            return ""
        short = self.pattern.pattern.replace(_SHORT_YEAR, r"\d\d")
        if (at := first_match(keep_where(cells, values.is_valid()), short)) is None:
            return ""
        return (
            f"{cells[at].as_py()!r} is read as {values[at].as_py().date()}: two-digit years are "
            "taken to lie from 1969 to 2068. If they do not, write all four digits."
        )

    def only_reading_of(self, cells: pa.Array) -> bool:
        """Whether some cell is a date in this order of day and month, and not in the other."""
        other = MONTH_FIRST if self == DAY_FIRST else DAY_FIRST
        ours = keep_where(cells, pc.match_substring_regex(cells, self.pattern.pattern))
        return pc.all(pc.match_substring_regex(ours, other.pattern.pattern)).as_py() is False


DATE_STYLES = [Dates(layout) for layout in _LAYOUTS]
MONTH_FIRST, DAY_FIRST = Dates("month first"), Dates("day first")
