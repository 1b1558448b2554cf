"""The style of each column of delimited text, and what a pass over the file says about it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from fastmeta.data.files.arrays import first_match
from fastmeta.data.files.cells import LEVELS, MISSING, Booleans, Conventions, Style, near_twins
from fastmeta.data.files.dates import DAY_FIRST, MONTH_FIRST, TIMESTAMP, Dates
from fastmeta.data.files.numerals import Numerals
from fastmeta.data.files.tallies import Misfits
from fastmeta.data.files.text import shown

_LEVELS_COMPARED = 1000
_CODE = re.compile(r"[A-Z][a-z0-9]|[A-Z]{2,5}")


@dataclass
class Tally:
    """What some rows of a column held."""

    values: int = 0
    has_decimals: bool = False
    order_matters: bool = False  # Some date's day differs from its month.
    order_is_proven: bool = False
    has_na: bool = False  # Among levels, and read as missing without being asked to.
    doubt: str = ""
    misfits: Misfits | None = None
    levels: dict[str, None] | None = None

    def add(self, later: "Tally") -> None:
        self.values += later.values
        self.has_decimals |= later.has_decimals
        self.order_matters |= later.order_matters
        self.order_is_proven |= later.order_is_proven
        self.has_na |= later.has_na
        self.doubt = self.doubt or later.doubt
        if self.misfits and later.misfits:
            self.misfits.add(later.misfits)
        self.misfits = self.misfits or later.misfits
        if later.levels and len(self.levels or ()) <= _LEVELS_COMPARED:
            self.levels = {**(self.levels or {}), **later.levels}


@dataclass
class Column:
    name: str
    style: Style
    tally: Tally = field(default_factory=Tally)
    was_restyled: bool = False
    why_text: str = ""

    @property
    def type(self) -> pa.DataType:
        if isinstance(self.style, Numerals):
            return pa.float64() if self.tally.has_decimals or not self.tally.values else pa.int64()
        if isinstance(self.style, Dates):
            return TIMESTAMP
        return pa.bool_() if isinstance(self.style, Booleans) else LEVELS

    def convert(self, raw: pa.Array, conventions: Conventions) -> tuple[pa.Array, Tally]:
        """The values of a block. ``raw`` is levels, text, or numbers that Arrow has parsed."""
        tally, values = Tally(), raw
        if self.style is None:
            values = conventions.tidy_levels(raw)
            if values.null_count and conventions.missing == MISSING:
                tally.has_na = first_match(raw.dictionary, r"^\s*NA\s*$") is not None
            tally.levels = dict.fromkeys(values.dictionary[: _LEVELS_COMPARED + 1].to_pylist())
        elif pa.types.is_string(raw.type):
            cells = conventions.tidy(raw)
            values = self.style.convert(cells)
            tally.doubt = self.style.doubt(cells, values)
            if values.null_count > cells.null_count:
                tally.misfits = Misfits.between(cells, values)
            if isinstance(self.style, Dates) and self.style in (DAY_FIRST, MONTH_FIRST):
                tally.order_is_proven = self.style.only_reading_of(cells)
                differs = pc.not_equal(pc.day(values), pc.month(values))
                tally.order_matters = bool(pc.any(differs).as_py())
        tally.values = len(values) - values.null_count
        tally.has_decimals = pa.types.is_floating(values.type)
        return values, tally

    def review(
        self, conventions: Conventions, first_cells: Callable[[], list[str]], share: float
    ) -> bool:
        """Change a style that the tally proves wrong, and say if it was."""
        misfits, style = self.tally.misfits, self.style
        if not misfits or style is None:
            return False
        if not self.was_restyled:
            better = conventions.style_of(first_cells() + misfits.examples)
            if better and better != style and any(map(better.fits, misfits.examples)):
                self.style, self.was_restyled = better, True
                return True
        if not misfits.are_too_many(style, self.tally.values, share):
            return False
        if self.tally.values and not isinstance(style, Booleans):
            self.why_text = misfits.read_as_text(self.name, style.noun)
        self.style = None
        return True

    def warnings(self) -> Iterator[str]:
        name, levels = shown(self.name), self.tally.levels or {}
        if self.style and self.tally.misfits:
            yield self.tally.misfits.read_as_missing(self.name, self.style.noun)
        if self.tally.doubt:
            yield f"Column {name}: {self.tally.doubt}"
        if self.why_text:
            yield self.why_text
        elif len(levels) <= _LEVELS_COMPARED and (twins := near_twins(levels)):
            first, second = map(shown, twins)
            yield f"Column {name} has both {first} and {second}; they stay two levels."

    def code_like_na(self) -> str | None:
        """One of its levels, if they are codes and "NA" was read as missing among them."""
        levels = self.tally.levels or {}
        codes = [*filter(_CODE.fullmatch, levels)] if self.tally.has_na else []
        return codes[0] if 2 * len(codes) > len(levels) else None
