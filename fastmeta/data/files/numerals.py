"""Numbers as people write them: 1,234.5 or 1.234,5 or (12) or $3."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from fastmeta.data.files.arrays import first_match, keep_where, map_non_ascii

_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # The full-width forms.
_TO_ASCII |= {0x2212: 45, 0x2013: 45, 0x00A0: 32, 0x202F: 32, 0x2009: 32, 0x2019: 39}
_UNIT = re.compile(
    r"^[-+(]?((?:US|R|C|A)?[$€£¥₹]|(?:USD|EUR|GBP|CHF) )"
    r"|(?<=[\d ])([$€£¥₹%]|°[CF]?|[kmc]m|[km]g|m[sl])\)?$|(?<=\d)( [^\d\s]{1,8})$"
)
_CURRENCY = r"(?:US|R|C|A)?[$€£¥₹]|USD|EUR|GBP|CHF|kr\.?|zł|Kč"
# The accounting format writes zero as a dash beside the currency.
_ZERO = re.compile(rf"^(?:(?:{_CURRENCY}) *-|- *(?:{_CURRENCY}))$")
_EITHER_WAY = re.compile(r"(?<![\d.,])[1-9]\d{0,2}[.,]\d{3}(?![\d.,eE])")


def _to_ascii(text: str) -> str:
    return text if text.isascii() else text.translate(_TO_ASCII)


def _has_late_signs(cells: pa.Array) -> bool:
    return bool(pc.or_(pc.ends_with(cells, ")"), pc.ends_with(cells, "-")).true_count)


def is_zero(text: str) -> bool:
    return bool(_ZERO.match(_to_ascii(text)))


@dataclass(frozen=True)
class Numerals:
    """One way of writing numbers."""

    noun: ClassVar[str] = "number"
    decimal: str = "."
    unit: str = ""

    @property
    def _grouping(self) -> str:
        return "[, ']" if self.decimal == "." else "[. ']"

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """In the syntax that Python and Arrow share."""
        point, group = f"[{self.decimal}]", self._grouping
        whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
        if self.decimal == ".":
            whole += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # Lakhs and crores.
        size = rf"(?:(?:{whole})(?:{point}\d*)?|{point}\d+)(?:e[+-]?\d+)?"
        return re.compile(
            rf"(?i)^(?:[+-]? ?{size}|\( ?{size} ?\)|{size}-|[+-]?inf(?:inity)?)$", re.A
        )

    def fits(self, text: str) -> bool:
        bare = _to_ascii(text).replace(self.unit, "", 1).strip()
        return bool(self.pattern.match(bare)) or (bool(self.unit) and is_zero(text))

    def doubt(self, cells: pa.Array, values: pa.Array) -> str:
        """A warning if some cell may be a label, such as "5-" for five and up."""
        at = first_match(cells, r"^(?:\d+-|\(\d+\))$") if _has_late_signs(cells) else None
        if at is None:
            return ""
        return (
            f"{cells[at].as_py()!r} is read as {values[at].as_py():g}, as in accounts. If it is a "
            "label, the text option keeps it."
        )

    def convert(self, cells: pa.Array) -> pa.Array:
        """int64 if that holds them all, or else float64; null where a cell is no number."""
        cells = map_non_ascii(cells, _to_ascii)
        if self.unit:
            cells = pc.replace_substring_regex(cells, _ZERO.pattern, "0")
            cells = pc.utf8_trim(
                pc.replace_substring(cells, self.unit, "", max_replacements=1), " "
            )
        cells = keep_where(cells, pc.match_substring_regex(cells, self.pattern.pattern))
        for mark in self._grouping[1:-1]:
            cells = pc.replace_substring(cells, mark, "")
        cells = pc.replace_substring(cells, ",", ".")
        if _has_late_signs(cells):
            cells = pc.replace_substring_regex(cells, r"^\((.*)\)$|^(.*)-$", r"-\1\2")
        try:
            return cells.cast(pa.int64())
        except pa.ArrowInvalid:
            return cells.cast(pa.float64())


POINT, COMMA = Numerals("."), Numerals(",")


def is_number(text: str) -> bool:
    return POINT.fits(text) or COMMA.fits(text)


def reads_either_way(text: str) -> bool:
    """1,234 and 1.234 are a thousand to some and one to others."""
    return bool(_EITHER_WAY.search(text))


def shared_unit(counts: Mapping[str, int]) -> str:
    """The currency or unit beside most of these cells, if they have one."""
    units: Counter[str] = Counter()
    for text, count in counts.items():
        if found := _UNIT.search(_to_ascii(text)):
            units[found[found.lastindex or 0]] += count
    return next((u for u, n in units.most_common(1) if 2 * n > sum(counts.values())), "")


def proven_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark, if some of these cells can be read in only one way."""
    votes: Counter[str] = Counter()
    for cell in cells:
        text = cell.strip("$€£¥₹% ")
        # Several points alone may be an IP address.
        if "," in text or text.count(".") == 1:
            fitting = [style.decimal for style in (POINT, COMMA) if style.fits(text)]
            votes.update(fitting if len(fitting) == 1 else [])
            if abs(votes["."] - votes[","]) > 100:
                break
    return max(".,", key=votes.__getitem__) if votes else None
