"""Finds the delimiter and the quote of a file from its first rows."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from fastmeta.data.files.cells import MISSING, is_value
from fastmeta.data.files.numerals import is_number
from fastmeta.data.files.options import ReadOptions
from fastmeta.data.files.records import SPACES, Record, Syntax, is_comment, is_rule
from fastmeta.data.files.text import MAX_COLUMNS, Lines

# A tie goes to the character that is least likely to be part of a value.
_DELIMITERS = ("\t", ";", "|", ",", SPACES)
_OTHER_DELIMITER = re.compile("[;|,]")
_MAX_ROWS, _MIN_ROWS, _ENOUGH_BYTES = 200, 12, 50_000


class Row(NamedTuple):
    record: Record
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def is_comment(self) -> bool:
        """A colour or a rank may start with # too, but has no space after it, and values beside."""
        if not is_comment(self.record.text):
            return False
        is_label = re.match(r"[#%/]+\w", self.cells[0])
        return not (is_label and any(map(is_value, self.cells[1:40])))


def first_rows(syntax: Syntax, start: Lines) -> list[Row]:
    """Enough rows to judge by, besides blank ones and comments."""
    rows, counted = [], 0
    for record in syntax.records(start):
        rows.append(Row(record, syntax.cells(record.text)))
        counted += bool(rows[-1].filled) and not rows[-1].is_comment
        if len(rows[-1].cells) > MAX_COLUMNS:
            break
        if counted >= (_MAX_ROWS if record.end < _ENOUGH_BYTES else _MIN_ROWS):
            break
    return rows


def content_of(rows: list[Row]) -> list[Row]:
    filled = [row for row in rows if row.filled and not is_rule(row.record.text)]
    return [row for row in filled if not row.is_comment] or filled


def usual_width(rows: list[Row]) -> int:
    """The commonest number of fields above one; 1 if the file is a single column."""
    widths = [len(row.cells) for row in content_of(rows)]
    commonest = Counter(width for width in widths if width > 1).most_common(1)
    if not commonest:
        return 1
    width, count = commonest[0]
    ends_the_sample = count > 1 and set(widths[-count:]) == {width}
    return width if widths[0] > 1 or 2 * count >= len(widths) or ends_the_sample else 1


def _with_quote(delimiter: str, start: Lines, options: ReadOptions) -> Syntax:
    head = start.data[:_ENOUGH_BYTES].rpartition(b"\n")[0] or start.data
    gap = re.escape(delimiter.encode())
    if (quote := options.get("quote")) is None:
        singles = re.findall(rb"(?m)(?:^|%b) *'((?:[^'\n]|'')*'(?=%b|\r?$))?" % (gap, gap), head)
        doubles = re.search(rb'(?m)(?:^|%b) *"' % gap, head)
        quote = "'" if singles and all(singles) and not doubles else '"'
    if (escaped := options.get("escaped")) is None:
        # In plain CSV, only a delimiter, a line break or a quote may follow a quote in a value.
        opened = rb'(?m)(?:^|%b)"(?:[^"\\\n]|\\[^"\n])*+\\"(?!%b|"|\s*$)' % (gap, gap)
        escaped = quote == '"' and b'\\"' in start.data and bool(re.search(opened, start.data))
    syntax = Syntax(delimiter, quote, escaped=escaped)
    if quote and delimiter != SPACES and f" {quote}".encode() in head:
        fields = (
            field
            for row in first_rows(syntax, start)
            for field in _unquoted(row.record.text, syntax).split(delimiter)[1:]
        )
        return replace(syntax, padded=any(f.lstrip(" ").startswith(quote) for f in fields))
    return syntax


def _unquoted(text: str, syntax: Syntax) -> str:
    q, gap = syntax.quote, r"[ \t]" if syntax.delimiter == SPACES else re.escape(syntax.delimiter)
    return re.sub(rf"(^|{gap}){q}(?:[^{q}]|{q}{q})*+{q}", r"\1", text)


def run_together(rows: list[Row]) -> str:
    """A cell of a column that holds several numbers in every row, with spaces between."""
    for cells in zip(*(row.cells[:30] for row in rows[:10]), strict=False):
        words = {word for cell in cells for word in cell.split()}.difference(MISSING)
        if all(" " in cell and not is_value(cell) for cell in cells) and all(map(is_number, words)):
            return str(cells[0])
    return ""


def _merit(syntax: Syntax, start: Lines) -> tuple[float, ...]:
    """Rows of one width count most, then fields that are whole values."""
    rows = content_of(first_rows(syntax, start))
    if (width := usual_width(rows)) == 1:
        return (0,)
    regular = [row for row in rows if len(row.cells) == width]
    cells = [cell for row in regular[-10:] for cell in row.cells[:30]]
    values = sum(map(is_value, cells)) / len(cells)
    share = len(regular) / len(rows)
    if syntax.delimiter != SPACES:
        is_partial = syntax.delimiter == "\t" and run_together(regular[1:] or regular)
        return (share, -1 if is_partial else values)
    # Spaces are also found in prose, in dates, and after the true delimiter.
    if all(is_value(row.record.text.strip()) for row in rows[1:]) and len(rows[0].cells) == 1:
        return (-1,)
    if any(cell[-1:] in (",", ";", "|") for cell in cells) or not (values or share == 1):
        return (-1,)
    if values > 0.9:
        return (share, values)
    words = (word for row in rows for word in _unquoted(row.record.text, syntax).split())
    contested = any(_OTHER_DELIMITER.search(word) and not is_value(word) for word in words)
    return (share / 2, values) if contested or not values else (share, 0)


def detect_syntax(start: Lines, options: ReadOptions) -> Syntax:
    hint = re.match(rb'"?sep=(.)"?[,;]*\r?\n', start.data)  # Excel's own.
    if delimiter := options.get("delimiter") or (hint and hint[1].decode()):
        return _with_quote(delimiter, start, options)
    present = [d for d in _DELIMITERS if d.encode() in start.data]
    merits = {s: _merit(s, start) for s in (_with_quote(d, start, options) for d in present)}
    useful = [syntax for syntax, merit in merits.items() if merit > (0,)]
    return max(useful, key=merits.__getitem__) if useful else _with_quote(",", start, options)
