"""All that the start of a delimited file says about it, and its rows of data in blocks."""

import re
from collections.abc import Iterator
from itertools import count
from typing import Any

from fastmeta.data.files.cells import MISSING, Conventions
from fastmeta.data.files.dialect import detect_syntax, first_rows, run_together
from fastmeta.data.files.footer import cut_footer
from fastmeta.data.files.layout import detect_layout
from fastmeta.data.files.numerals import POINT, proven_decimal, reads_either_way
from fastmeta.data.files.options import ReadOptions
from fastmeta.data.files.parsing import Records
from fastmeta.data.files.records import SPACES
from fastmeta.data.files.text import Lines, TextFile, shown

SAMPLE_BYTES = 1 << 20
_CODE = re.compile(r"0[0-9]{4,}|[0-9]{20,}")  # A number would lose its zeros or last digits.
_SAMPLE_LINES = 12
_FOOTER_BYTES = 1 << 14
_USUAL: dict[str, list[Any]] = {
    "encoding": ["utf-8"],
    "delimiter": [",", "\t"],
    "quote": ['"'],
    "escaped": [False],
    "decimal": ["."],
}


def _unique_names(given: list[str]) -> tuple[list[str], list[str]]:
    """A name for every column, and the names that were given twice."""
    taken, seen, names, repeated = set(given), {""}, [], []
    suffixes: dict[str, Iterator[int]] = {}
    for index, name in enumerate(given):
        if name in seen:
            repeated += [name] * bool(name)
            stem = name = name or f"column_{index}"
            while name in taken:
                name = f"{stem}.{next(suffixes.setdefault(stem, count(1)))}"
        taken.add(name)
        seen.add(name)
        names.append(name)
    return names, repeated


class Survey:
    def __init__(self, text: TextFile, options: ReadOptions) -> None:
        self._text, self._options = text, options
        self._footer_notes: list[str] = []
        start, self.sample_is_all = self._start()
        self.syntax = detect_syntax(start, options)
        if start.data.lstrip(b'"').startswith(b"sep="):
            start = start.from_line(start.first + 1)
        if not self.sample_is_all:
            start = Lines(start.data[: self.syntax.after_last_row(start.data) or None], start.first)
        self.layout = detect_layout(text, start, self.syntax, options)
        self.names, self._repeated = _unique_names(self.layout.names)

        self.sample_lines = start.from_line(self.layout.data_line)
        if self.sample_is_all:
            self.sample_lines = self._without_footer(self.sample_lines)
        rows = first_rows(self.syntax, self.sample_lines)
        cells = [cell for row in rows for cell in row.cells[: 4000 // len(rows) + 30]]
        self.codes = {
            name: cell
            for row in reversed(rows)
            for name, cell in zip(self.names[:100], row.cells, strict=False)
            if _CODE.fullmatch(cell)
        }
        is_guess = self.syntax.delimiter == "\t" and "delimiter" not in options
        self._run_together = run_together(rows) if is_guess else ""
        given = options.get("decimal")
        decimal = given or proven_decimal(cells)
        is_continental = self.syntax.delimiter == ";" or decimal == ","
        if not given and self.syntax.delimiter == "," == decimal:
            # Quoted commas may be lists, so each column must show for itself that they are not.
            decimal = None
        self._unclear_points = [
            cell
            for cell in (cells if is_continental and not decimal else ())
            if "." in cell and POINT.fits(cell) and reads_either_way(cell)
        ]
        missing = options.get("missing")
        self.conventions = Conventions(
            missing=MISSING if missing is None else ("", *missing),
            decimal=decimal or ".",
            decimal_is_known=bool(decimal),
            decimal_is_given=bool(given),
            dayfirst=options.get("dayfirst"),
        )
        self.sample = self.block(self.sample_lines)

    def _start(self) -> tuple[Lines, bool]:
        """The first lines after those to skip, and whether they are the whole file."""
        first, data = (self._options.get("skip_rows") or 0) + 1, b""
        for block in self._text.blocks(SAMPLE_BYTES):
            # One block more than the sample, so that no footer is in it.
            enough = len(data) > SAMPLE_BYTES // 2 and data.count(b"\n") >= _SAMPLE_LINES
            if enough and len(block.data) > _FOOTER_BYTES:
                return Lines(data, first), False
            data += block.from_line(first).data
        return Lines(data, first), True

    def block(self, lines: Lines) -> Records:
        return Records(lines, self._text, self.syntax, self.layout, self.conventions)

    def _without_footer(self, lines: Lines) -> Lines:
        width, rows = len(self.names), self._options.get("skip_footer")
        lines, self._footer_notes = cut_footer(lines, self.syntax, width, rows)
        return lines

    def data_blocks(self, size: int) -> Iterator[Lines]:
        self._text.check_unchanged()
        if self.sample_is_all and size >= len(self.sample_lines.data):
            yield self.sample_lines
            return
        # Blocks are held back until enough follows them to hold the footer.
        footer_rows = self._options.get("skip_footer") or 0
        held: list[Lines] = []
        for block in self._text.blocks(size, self.syntax.after_last_row, self.layout.data_line):
            held.append(block)
            while len(held) > 1 and self._holds_footer(held[1:], footer_rows):
                yield held.pop(0)
        if held:
            last = b"".join(block.data for block in held)
            rest = self._without_footer(Lines(last, held[0].first)).data
            for block in held:
                yield block._replace(data=rest[: len(block.data)])
                rest = rest[len(block.data) :]

    @staticmethod
    def _holds_footer(blocks: list[Lines], rows: int) -> bool:
        enough_rows = not rows or sum(block.data.count(b"\n") for block in blocks) > 2 * rows
        return enough_rows and sum(len(block.data) for block in blocks) > _FOOTER_BYTES

    def detected(self) -> dict[str, Any]:
        return {
            "format": "csv",
            "encoding": self._text.encoding or "utf-8",
            "delimiter": self.syntax.delimiter,
            "quote": self.syntax.quote,
            "escaped": self.syntax.escaped,
            "decimal": self.conventions.decimal,
            "header": self.layout.has_header,
            "skip_rows": self.layout.first_line - 1,
            **({"header_rows": self.layout.header_rows} if self.layout.header_rows > 1 else {}),
            **self._text.origin,
        }

    def remarks(self) -> list[str]:
        unusual = [
            f"{key} {'(runs of spaces)' if value == SPACES else repr(value)}"
            for key, value in self.detected().items()
            if value not in _USUAL.get(key, [value]) and key not in self._options
        ]
        return [f"Detected {', '.join(unusual)}."] * bool(unusual) + self.layout.remarks

    def warnings(self) -> list[str]:
        renamed = [
            f"Several columns are named {shown(name)}: the later ones end in .1, .2 and so on."
            for name in self._repeated[:1]
        ]
        guessed = [
            f"{shown(cell)} is read with a decimal point, though files with semicolons or decimal "
            "commas often have points between thousands. If this one does, set the decimal option "
            "to ','."
            for cell in self._unclear_points[:1]
        ]
        if self._run_together:
            guessed.append(
                f"{shown(self._run_together)} is read as one cell. If spaces divide fields as tabs "
                "do, quote the text that has spaces, and set the delimiter option to 'space'."
            )
        return self._text.warnings + self.layout.warnings + renamed + guessed + self._footer_notes
