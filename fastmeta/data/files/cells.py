"""How the cells of a column are written, judged from some of them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from fastmeta.data.files.arrays import from_texts, keep_where, map_non_ascii
from fastmeta.data.files.dates import DATE_STYLES, DAY_FIRST, MONTH_FIRST, Dates
from fastmeta.data.files.numerals import Numerals, is_number, is_zero, reads_either_way, shared_unit
from fastmeta.data.files.records import PADDING

MISSING = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N")
# These may be levels, but among numbers or dates they stand for no value, however many they are.
PLACEHOLDERS = {"-", "--", "---", "\u2013", "\u2014", ".", "..", "*"}
PLACEHOLDERS |= {"na", "n.a.", "n/a", "nan", "nat", "none", "null", "nil", "missing", "unknown"}
PLACEHOLDERS |= {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:[.,][0-9]*)?")
LEVELS = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True)
class Booleans:
    noun: ClassVar[str] = "boolean"

    def fits(self, text: str) -> bool:
        return text.lower() in ("true", "false")

    def doubt(self, cells: pa.Array, values: pa.Array) -> str:
        return ""

    def convert(self, cells: pa.Array) -> pa.Array:
        cells = pc.ascii_lower(cells)
        return keep_where(cells, pc.is_in(cells, from_texts(["true", "false"]))).cast(pa.bool_())


# None is text.
Style: TypeAlias = Numerals | Dates | Booleans | None


def is_value(text: str) -> bool:
    """A number, date or boolean in any style: something that a column is not named."""
    if _PLAIN_NUMBER.fullmatch(text):
        return True
    if not any(map(str.isdigit, text)):
        return Booleans().fits(text) or is_number(text) or is_zero(text)
    bare = text.replace(shared_unit({text: 1}), "") if text[:1] in "$€£¥₹-(0123456789" else text
    return is_number(bare) or any(style.fits(text) for style in DATE_STYLES)


def compose(text: str) -> str:
    """An accent is the same whether or not it is stored apart; a no-break space is a space."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


@dataclass(frozen=True)
class Conventions:
    """What holds for all the cells of a file."""

    missing: Sequence[str]
    decimal: str
    decimal_is_known: bool  # Given, or shown by a cell that can be read in only one way.
    decimal_is_given: bool
    dayfirst: bool | None

    @cached_property
    def _missing(self) -> pa.Array:
        return from_texts(self.missing)

    def tidy(self, cells: pa.Array) -> pa.Array:
        """Without padding, and null where missing."""
        cells = pc.utf8_trim(cells, PADDING)
        return keep_where(cells, pc.invert(pc.is_in(cells, self._missing)))

    def tidy_levels(self, column: pa.Array) -> pa.Array:
        levels = map_non_ascii(self.tidy(column.dictionary), compose)
        if levels.equals(column.dictionary):
            return column
        merged = levels.dictionary_encode()
        return pa.DictionaryArray.from_arrays(
            merged.indices.take(column.indices), merged.dictionary
        )

    def style_of(self, cells: Iterable[str]) -> Style:
        """The style that fits most of these cells, which are tidy and present."""
        counts = Counter(cells)
        for placeholder in [text for text in counts if text.lower() in PLACEHOLDERS]:
            del counts[placeholder]
        for zero in [*filter(is_zero, counts)]:
            counts[re.sub("[-\u2013]", "0", zero)] += counts.pop(zero)
        if not counts or all(map(Booleans().fits, counts)):
            return Booleans() if counts else None
        with_digits = {text: n for text, n in counts.items() if any(map(str.isdigit, text))}
        if 2 * sum(with_digits.values()) < counts.total() - counts["inf"] - counts["-inf"]:
            return None
        fitting = partial(_count_fitting, counts)
        styles: list[Numerals | Dates] = [*self._number_styles(with_digits), *self._date_styles()]
        best = max(styles, key=fitting)
        return best if 2 * fitting(best) >= counts.total() else None

    def _number_styles(self, counts: Mapping[str, int]) -> list[Numerals]:
        """The file's own decimal mark comes first, and so wins a tie."""
        other = "," if self.decimal == "." else "."
        contested = self.decimal_is_known and any(map(reads_either_way, counts))
        addresses = all(text.count(".") == 3 and "," not in text for text in counts)
        marks = [self.decimal] + [other] * (not (self.decimal_is_given or contested or addresses))
        return [Numerals(mark, unit) for unit in ("", shared_unit(counts)) for mark in marks]

    def _date_styles(self) -> list[Dates]:
        ruled_out = {True: MONTH_FIRST, False: DAY_FIRST, None: None}[self.dayfirst]
        return [style for style in DATE_STYLES if style != ruled_out]


def _count_fitting(counts: Mapping[str, int], style: Numerals | Dates) -> int:
    return sum(count for text, count in counts.items() if style.fits(text))


def near_twins(levels: Iterable[str]) -> tuple[str, str] | None:
    """Two levels that differ only in case, width, spacing or a final period."""
    seen: dict[str, str] = {}
    for level in levels:
        key = " ".join(unicodedata.normalize("NFKC", level).casefold().rstrip(".").split())
        if len(key) > 1 and seen.setdefault(key, level) != level:
            return seen[key], level
    return None
