"""The rows and fields of delimited text.

Arrow parses the data. This slower code sees only what Arrow cannot: the start of a file whose
dialect is unknown, where a block may end, and the line that a row stands on.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

from fastmeta.data.files.text import Lines

SPACES = " "
PADDING = " \t\r\n\0\u00a0\u202f\u3000\u200b\ufeff"


class Record(NamedTuple):
    """A row: its first line, its bytes' place in the block, and its text."""

    line: int
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Syntax:
    delimiter: str  # SPACES stands for any run of spaces and tabs.
    quote: str = '"'
    padded: bool = False  # Spaces may come between a delimiter and a quote.
    escaped: bool = False  # A quote in a value has a backslash before it, as Spark writes it.

    @property
    def arrow_can_parse(self) -> bool:
        return len(self.delimiter.encode()) == 1 and not self.padded

    def unescaped(self, data: bytes) -> bytes:
        """With quotes doubled in the usual way. Every byte keeps its place."""
        q = self.quote.encode()
        if not self.escaped or not q or b"\\" + q not in data:
            return data
        return b"\\\\".join(part.replace(b"\\" + q, q + q) for part in data.split(b"\\\\"))

    @cached_property
    def _field_starts_after(self) -> bytes:
        spaces = b" \t" if self.padded or self.delimiter == SPACES else b""
        return re.escape(self.delimiter.encode()[-1:] + spaces) + rb"\r\n"

    def _outside_quotes(self, stop: bytes) -> re.Pattern[bytes]:
        """Matches up to a character of ``stop`` outside quotes, or a quote that stays open."""
        q, before = self.quote.encode(), self._field_starts_after
        if not q:
            return re.compile(rb"[^%b]*+" % stop)
        quoted = rb"%b[^%b]*+(?:%b%b[^%b]*+)*+%b" % ((q,) * 6)
        return re.compile(rb"(?:[^%b%b]++|(?<=[^%b])%b|%b)*+" % (q, stop, before, q, quoted))

    @cached_property
    def _record(self) -> re.Pattern[bytes]:
        return self._outside_quotes(rb"\r\n")

    @cached_property
    def _field(self) -> re.Pattern[str]:
        q, gap = self.quote, r"[ \t]+" if self.delimiter == SPACES else re.escape(self.delimiter)
        quoted = rf"{' *' * self.padded}{q}((?:[^{q}]|{q}{q})*+){q}"
        return re.compile(rf"(?:{quoted})?(.*?)({gap}|\Z)", re.DOTALL)

    def open_quote(self, data: bytes, end: int) -> int | None:
        """Where the quote is that is still open at ``end``, if there is one."""
        q = self.quote.encode()
        if not q or (start := data.rfind(q, 0, end)) < 0:
            return None
        # A lone quote within a field closes it or is plain text. Either way none is open after
        # it, which saves reading the block from its start.
        closing = re.compile(rb"(?<=[^%b%b])%b(?!%b)" % (self._field_starts_after, q, q, q))
        found = closing.search(data, max(start - 4096, 0), end)
        scanned = self._outside_quotes(b"").match(data, found.end() if found else 0, end)
        return scanned.end() if scanned and scanned.end() < end else None

    def after_last_row(self, data: bytes) -> int:
        data = self.unescaped(data)
        end = data.rfind(b"\n") + 1
        while (quote := self.open_quote(data, end)) is not None:
            end = data.rfind(b"\n", 0, quote) + 1
        return end

    def records(self, block: Lines) -> Iterator[Record]:
        """Every row, blank ones too. A quote that is never closed takes all that is left."""
        data, line, start = self.unescaped(block.data), block.first, 0
        while start < len(data):
            found = self._record.match(data, start)
            stop = found.end() if found else start
            if data[stop : stop + 1] not in b"\r\n":
                stop = len(data)
            end = stop + (2 if data.startswith(b"\r\n", stop) else 1)
            yield Record(line, start, end, data[start:stop].decode())
            line += data.count(b"\n", start, end)
            start = end

    def split(self, text: str) -> list[str]:
        if self.delimiter == SPACES:
            text = text.strip(" \t")
        if not self.quote or self.quote not in text:
            spaced = self.delimiter == SPACES
            return re.split(r"[ \t]+", text) if spaced else text.split(self.delimiter)
        fields = []
        for quoted, rest, delimiter in self._field.findall(text):
            fields.append(quoted.replace(self.quote * 2, self.quote) + rest)
            if not delimiter:
                break
        return fields

    def cells(self, text: str) -> list[str]:
        return list(map(str.strip, self.split(text), repeat(PADDING)))


def is_rule(text: str) -> bool:
    """The line that Markdown and SQL shells draw under a header."""
    return "---" in text and not text.strip("-+:|,; \t")


def is_comment(text: str) -> bool:
    """A remark, or the fence that comes along when a table is copied from Markdown."""
    return text.lstrip().startswith(("#", "```", "//", "%"))
