"""Finds the table in a file: below its titles and header, above its totals and footnotes."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from fastmeta.data.files.cells import MISSING, PLACEHOLDERS, compose, is_value
from fastmeta.data.files.dialect import Row, content_of, first_rows, usual_width
from fastmeta.data.files.options import ReadOptions
from fastmeta.data.files.records import Syntax, is_comment, is_rule
from fastmeta.data.files.text import MAX_COLUMNS, Lines, TextFile, shown

_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal|合计|合計|итого):?")
_ROW_COUNT = re.compile(r"\(\d+ rows?( affected)?\)|\d+ rows? selected\.?")
_FOOTER_ROWS = 20


@dataclass
class Layout:
    names: list[str]  # Empty for a column that has none.
    has_header: bool
    first_line: int  # Of the header, or else of the data.
    data_line: int
    optional_last: bool = False  # The last field is only a delimiter at the end of the row.
    header: bytes = b""  # As written, if no row of data could look like it.
    remarks: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def _is_word(cell: str) -> bool:
    return cell not in MISSING and cell.lower() not in PLACEHOLDERS and not is_value(cell)


def _value_columns(body: list[Row], width: int) -> list[int]:
    """The columns that hold numbers, dates or booleans. Of a wide table, only its two ends."""
    found = []
    for index in sorted({*range(min(width, 40)), *range(max(width - 40, 0), width)}):
        cells = [row.cells[index] for row in body[:40] if len(row.cells) > index]
        values, words = sum(map(is_value, cells)), sum(map(_is_word, cells))
        if values and values >= 9 * (words - (len(cells) > 2)):
            found.append(index)
    return found


def _rises(cells: Sequence[str]) -> bool:
    try:
        return all(a < b for a, b in pairwise(map(float, cells)))
    except ValueError:
        return False


def _is_numbered(first: list[str], others: list[list[str]]) -> bool:
    """Whether numbers are names: positions, years, or a long scale such as wavelengths."""
    if len(first) < 2 or not _rises(first):
        return False
    counts_up = all(map(str.isdecimal, first)) and int(first[1]) == int(first[0]) + 1
    whole = any(all(map(str.isdecimal, cells)) for cells in others)
    if counts_up and (first[0] == "0" or 1900 <= int(first[0]) <= 2100) and not whole:
        return True
    rare = sum(map(_rises, others)) <= len(others) / 10
    return rare and (len(first) >= 8 or (counts_up and len(first) >= 4 and len(others) >= 10))


def _is_header(row: Row, body: list[Row]) -> bool:
    body = [other for other in body if len(other.cells) >= len(row.cells)]
    if not body:
        return any(map(_is_word, row.cells))
    columns = _value_columns([other for other in body if other.cells != row.cells], len(row.cells))
    if any(_is_word(row.cells[index]) for index in columns):
        return True
    if named := [index for index in columns if row.cells[index]]:
        first, *others = [[other.cells[index] for index in named] for other in [row, *body]]
        return _is_numbered(first, others)
    # Among words, a name is one that does not come again below.
    again = [any(cell == r.cells[i] for r in body) for i, cell in enumerate(row.cells[:80]) if cell]
    return 2 * sum(again) < len(again) or len(body) == sum(r.cells == row.cells for r in body)


def _is_units(row: Row, body: list[Row]) -> bool:
    columns = _value_columns(body, len(row.cells))
    cells = [row.cells[index] for index in columns]
    if any(map(is_value, cells)) or all(cell in MISSING for cell in cells):
        return False
    rest = [cell for index, cell in enumerate(row.cells[:40]) if index not in columns]
    unlabelled = not any(_is_word(cell) and cell[0] not in "([-" for cell in rest)
    words = sum(map(_is_word, cells))
    if rest and unlabelled:
        return bool(words) or len(cells) > 1
    return len({cell for cell in cells if _is_word(cell)}) > 1 or any(c[:1] == "[" for c in cells)


def _table_start(rows: list[Row], width: int, text: TextFile) -> int:
    """The place of the first row that is neither a title nor a comment."""
    usable = [at for at, row in enumerate(rows) if row.filled and not is_comment(row.record.text)]
    full = [at for at in usable if len(rows[at].cells) >= width and 2 * rows[at].filled > width]
    if not usable:
        return next(at for at, row in enumerate(rows) if row.filled)
    start = (full or usable)[0]
    if len(full) > 2 and not rows[start + 1].filled and not any(map(is_value, rows[start].cells)):
        # A title may have as many fields as the table, but a blank row and a header follow it.
        below, body = rows[full[1]], content_of(rows[full[1] + 1 :])
        if any(_is_word(below.cells[i]) for i in _value_columns(body, width)) and not any(
            map(is_value, below.cells)
        ):
            return full[1]
    if above := [at for at in usable if at < start]:
        headed = _is_header(rows[start], content_of(rows[start + 1 :]))
        nearest = rows[above[-1]]
        if not headed and len(nearest.cells) > 1:
            # Not titles: a header with gaps or of another width, or rows with missing values.
            alike = [at for at in above if len(rows[at].cells) == len(nearest.cells)]
            return above[-1] if _is_header(nearest, rows[start:]) else alike[0]
        if not headed and width == 2 and above[-1] == start - 1 and "," in rows[start].record.text:
            raise text.error(
                rows[start].record.line,
                f"{shown(rows[start].record.text)} may be two fields, or one with a comma. Set the "
                "delimiter option to ';' for one column, or skip_rows to pass over a title.",
            )
        for at in above:
            set_apart = not all(row.filled for row in rows[at:start])
            if 2 * rows[at].filled > width and not set_apart:
                return at
    return start


def _commented_header(rows: list[Row], start: int, syntax: Syntax) -> Row | None:
    """NumPy writes its header as a comment, and a first column may be named #."""
    if not start or not rows[start - 1].record.text.startswith(("#", "%")):
        return None
    above, width = rows[start - 1], len(rows[start].cells)
    bare = Row(above.record, syntax.cells(above.record.text.removeprefix("# ")))
    fits = len(bare.cells) == width > 1 and _is_header(bare, content_of(rows[start:]))
    has_values = _value_columns(content_of(rows[start:]), width)
    if fits and not (has_values and _is_header(rows[start], content_of(rows[start + 1 :]))):
        return bare
    return None


def _names(header: Row, body: list[Row], width: int, syntax: Syntax) -> list[str]:
    names = [compose(name) for name in header.cells]
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) == width - 1 and body:
        if not any(row.cells[-1] for row in body if len(row.cells) == width):
            return [*names, ""]
        labels = {row.cells[0] for row in body}
        quoted = syntax.quote and all(row.record.text.startswith(syntax.quote) for row in body)
        if len(labels) == len(body) > 1 and (quoted or all(map(_is_word, labels))):
            return ["", *names]  # R gives its row names no heading.
    return names


def detect_layout(text: TextFile, start: Lines, syntax: Syntax, options: ReadOptions) -> Layout:
    rows = first_rows(syntax, start)
    if not any(row.filled for row in rows):
        raise text.error(None, "the file is empty: there is no header and no row to read.")
    width = usual_width(rows)
    if width > MAX_COLUMNS:
        raise text.error(start.first, f"{width:,} columns are over the limit of {MAX_COLUMNS:,}.")
    if options.get("skip_rows") is None:
        at = _table_start(rows, width, text)
        if options.get("header") is not False and (bare := _commented_header(rows, at, syntax)):
            at -= 1
            rows[at] = bare
    else:
        at = next(at for at, row in enumerate(rows) if row.filled)
    first, body = rows[at], content_of(rows[at + 1 :])
    has_header = options.get("header")
    if has_header is None:
        has_header = _is_header(first, body)

    line = first.record.line
    layout = Layout([""] * len(first.cells), has_header, line, line)
    if titles := [row.record for row in rows[:at] if row.filled]:
        where = f"above line {line:,}, from {shown(titles[0].text)}"
        layout.remarks.append(f"Skipped the titles or comments {where}.")
    if has_header:
        layout.names = _names(first, body, width, syntax)
        layout.data_line = line + 1 + first.record.text.count("\n")
        if len(first.cells) > 1 and any(map(_is_word, first.cells)):
            layout.header = first.record.text.encode()
        if rules := [row.record for row in rows[at + 1 : at + 2] if is_rule(row.record.text)]:
            layout.data_line = rules[0].line + 1
        if body and options.get("header") is None and _is_units(body[0], body[1:]):
            units = body[0].record
            layout.data_line = units.line + 1 + units.text.count("\n")
            layout.warnings.append(
                f"Skipped line {units.line:,}, {shown(units.text)}, as units or a second header. "
                "The header option keeps it."
            )
    if options.get("header") is None:
        if not has_header:
            layout.remarks.append(f"Line {line:,} is data, not a header: columns are numbered.")
        elif 2 * sum(map(is_value, first.cells[:80])) > len(first.cells[:80]):
            layout.remarks.append(f"Line {line:,} is taken as the header, though it has numbers.")
    last_cells = [row.cells[-1] for row in body if len(row.cells) == len(layout.names)]
    layout.optional_last = len(layout.names) > 1 and not layout.names[-1] and not any(last_cells)
    return layout


def cut_footer(
    block: Lines, syntax: Syntax, width: int, count: int | None
) -> tuple[Lines, list[str]]:
    """The last block without its totals and footnotes, or without ``count`` rows, and a note."""
    if count == 0:
        return block, []
    offset = 0 if count else syntax.after_last_row(block.data[: -(1 << 14)])
    tail = Lines(block.data[offset:], block.number_at(offset))
    records = deque(syntax.records(tail), maxlen=None if count else 10 * _FOOTER_ROWS)
    rows = [Row(record, syntax.cells(record.text)) for record in records]
    filled = [at for at, row in enumerate(rows) if row.filled]
    footer = filled[-count:] if count else _footer(rows, filled, width)
    if not footer:
        return block, []
    first = rows[footer[0]].record
    note = (
        f"Skipped the end of the file from line {first.line:,}, {shown(first.text)}, as totals "
        "or footnotes. Set the skip_footer option to 0 to keep it."
    )
    silent = count or all(is_comment(rows[at].record.text) for at in footer)
    return Lines(block.data[: offset + first.start], block.first), [] if silent else [note]


def _footer(rows: list[Row], filled: list[int], width: int) -> list[int]:
    if width == 1:
        return [at for at in filled[-1:] if rows[at].record.text.startswith("```")]
    end = len(filled)
    # A short last row may be a file cut short, so a footnote must follow a blank row.
    for place in reversed(range(max(end - _FOOTER_ROWS, 1), end)):
        row = rows[filled[place]]
        if row.filled > 1 and len(row.cells) >= width:
            break
        marked = is_comment(row.record.text) or _ROW_COUNT.fullmatch(row.cells[0])
        set_apart = filled[place] > filled[place - 1] + 1 and _is_word(row.cells[0])
        if set_apart or (marked and place == end - 1):
            end = place
    labels = [next(filter(None, rows[at].cells)) for at in filled[:end]]
    if len(labels) > 2 and _TOTAL.fullmatch(labels[-1]) and labels.count(labels[-1]) == 1:
        end -= any(map(is_value, rows[filled[end - 1]].cells))
    return filled[end:]
