"""Hands a block of delimited text to Arrow's parser, after mending it if need be."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice

import pyarrow as pa
from pyarrow import csv

from fastmeta.data.files.cells import Conventions
from fastmeta.data.files.layout import Layout
from fastmeta.data.files.records import PADDING, SPACES, Syntax, is_comment
from fastmeta.data.files.text import Lines, TextFile, shown


def _arrays(table: pa.Table) -> list[pa.Array]:
    return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]


def _is_unevenly_spaced(data: bytes) -> bool:
    gaps = (b"\t", b"  ", b"\n ", b" \n", b" \r")
    return data[:1] == b" " or data[-1:] == b" " or any(gap in data for gap in gaps)


class Records:
    """Whole rows of a file. Columns are known by their position."""

    def __init__(
        self, lines: Lines, text: TextFile, syntax: Syntax, layout: Layout, cells: Conventions
    ) -> None:
        self._text, self._syntax, self._cells = text, syntax, cells
        self._layout, self._width = layout, len(layout.names)
        self.place = (lines.offset, len(lines.data), lines.first)
        self.repeated_headers: list[int] = []
        self._lines = self._without_headers(lines._replace(data=syntax.unescaped(lines.data)))
        self._data = data = self._lines.data
        self._delimiter, self._quote = syntax.delimiter, syntax.quote
        self._row_lines: list[int] | None = None
        self.skipped_lines: list[int] = []
        quoted = bool(syntax.quote) and syntax.quote.encode() in data
        if quoted and (at := syntax.open_quote(data, len(data))) is not None:
            raise text.error(
                self._lines.number_at(at),
                "a quote is never closed. The file may be cut short; if quotes are plain text "
                "in it, set the quote option to ''.",
            )
        uneven = syntax.delimiter == SPACES and _is_unevenly_spaced(data)
        if not syntax.arrow_can_parse or (uneven and quoted):
            self.mend()
        elif uneven:
            self._data = b"\n".join(b" ".join(line.split()) for line in data.split(b"\n"))

    def _without_headers(self, lines: Lines) -> Lines:
        """Files that were joined repeat their header. Blank lines in its place keep the count."""
        header = self._layout.header
        if not header or b"\n" in header or header not in lines.data:
            return lines

        def blank(found: re.Match[bytes]) -> bytes:
            if self._syntax.open_quote(lines.data, found.start()) is not None:
                return found[0]
            self.repeated_headers.append(lines.number_at(found.start()))
            return b""

        pattern = rb"(?m)^(?:\xef\xbb\xbf)?%b(?=\r*$)" % re.escape(header)
        return lines._replace(data=re.sub(pattern, blank, lines.data))

    @cached_property
    def has_hexadecimal(self) -> bool:
        """Arrow would take 0x10 for 16, but only in a block with no decimals."""
        return any(x in self._data and b"0" + x in self._data for x in (b"x", b"X"))

    def has_bare_delimiters(self) -> bool:
        if self._row_lines is not None or self._width == 1:
            return False
        bare = rb"(?m)^[ \t%b]++\r?$" % re.escape((self._delimiter + self._quote).encode())
        return re.search(bare, self._data) is not None

    def parse(self, types: Mapping[int, pa.DataType], chosen: Sequence[int] = ()) -> list[pa.Array]:
        """All the columns, or the ``chosen`` ones. Arrow infers the types that are not given."""
        try:
            table = self._read(types, chosen)
        except pa.ArrowInvalid:
            self.mend()
            table = self._read(types, chosen)
        return _arrays(table)

    def parse_as(
        self, types: Mapping[int, pa.DataType], chosen: Sequence[int]
    ) -> list[pa.Array] | None:
        """``parse`` with nothing to infer, which is faster; None if anything is amiss."""
        try:
            return _arrays(self._read(types, chosen))
        except pa.ArrowInvalid:
            return None

    def _read(self, types: Mapping[int, pa.DataType], chosen: Sequence[int]) -> pa.Table:
        missing = [space + marker for marker in self._cells.missing for space in ("", " ")]
        return csv.read_csv(
            pa.BufferReader(self._data if self._data.endswith(b"\n") else self._data + b"\n"),
            csv.ReadOptions(
                column_names=list(map(str, range(self._width))),
                block_size=len(self._data) + 2,
                use_threads=False,
            ),
            csv.ParseOptions(delimiter=self._delimiter, quote_char=self._quote or False),
            csv.ConvertOptions(
                column_types={str(index): kind for index, kind in types.items()},
                include_columns=list(map(str, chosen)),
                null_values=missing,
                decimal_point=self._cells.decimal,
                check_utf8=False,
            ),
        )

    def mend(self) -> None:
        """Write the block again as plain CSV, without blank rows and comments."""
        rows = list(self._rows())
        self._row_lines = [line for line, _ in rows]
        self._data = "\n".join(row for _, row in rows).encode()
        self._delimiter, self._quote = ",", '"'

    def _rows(self) -> Iterator[tuple[int, str]]:
        self.skipped_lines = []
        for record in self._syntax.records(self._lines):
            fields = self._syntax.split(record.text)
            if not "".join(fields).strip(PADDING) and (self._width > 1 or not record.text):
                self.skipped_lines += [record.line] * (len(fields) > 1)
                continue
            if len(fields) != self._width:
                if is_comment(record.text):
                    self.skipped_lines.append(record.line)
                    continue
                fields = self._fitted(fields, record.line, record.text)
            quoted = '","'.join(field.replace('"', '""') for field in fields)
            yield record.line, f'"{quoted}"'

    def _fitted(self, fields: list[str], line: int, text: str) -> list[str]:
        """Only a delimiter at the end of a row may come and go."""
        if len(fields) == self._width - 1 and self._layout.optional_last:
            return [*fields, ""]
        if len(fields) > self._width and not "".join(fields[self._width :]).strip(PADDING):
            return fields[: self._width]
        if '\\"' in text and not self._syntax.escaped:
            fix = "If a backslash escapes a quote, set the escaped option"
        elif len(fields) > self._width:
            fix = f"Quote values that hold {self._syntax.delimiter!r}"
        else:
            fix = "The file may be cut short: complete or remove the row"
        raise self._text.error(
            line,
            f"the row has {len(fields):,} field{'s' * (len(fields) > 1)} where line "
            f"{self._layout.first_line:,} has {self._width:,}: {shown(text)}. {fix}, or set the "
            "delimiter, skip_rows or skip_footer option.",
        )

    def line_of(self, row: int) -> int:
        if self._row_lines is not None:
            return self._row_lines[row]
        blank = " \t" if self._syntax.delimiter == SPACES else ""
        records = (r for r in self._syntax.records(self._lines) if r.text.strip(blank))
        return next(islice(records, row, None)).line
