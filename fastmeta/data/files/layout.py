"""Finds the start of the table in a file: below its titles and its header."""

import re
from dataclasses import dataclass, field

from fastmeta.data.files import headers
from fastmeta.data.files.cells import compose, is_value
from fastmeta.data.files.dialect import Row, content_of, first_rows, usual_width
from fastmeta.data.files.headers import is_header, is_word, value_columns
from fastmeta.data.files.options import ReadOptions
from fastmeta.data.files.records import SPACES, Syntax, is_comment, is_rule
from fastmeta.data.files.text import MAX_COLUMNS, Lines, TextFile, shown

_SAVETXT = re.compile(r"\.\d{18}e")
_MAX_TITLES = 10  # Of those that have as many fields as the table.


@dataclass
class Layout:
    names: list[str]  # Empty for a column that has none.
    has_header: bool
    first_line: int  # Of the header, or else of the data.
    data_line: int
    header_rows: int = 1
    optional_last: bool = False  # The last field is only a delimiter at the end of the row.
    header: bytes = b""  # As written, if no row of data could look like it.
    remarks: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def _may_be_title(rows: list[Row], at: int, header: int) -> bool:
    row, names = rows[at], rows[header]
    if len(row.cells) != len(names.cells) or is_comment(row.record.text):
        return True
    if row.filled < names.filled and all(row.cells[: row.filled]):
        return True
    if 2 * row.filled <= len(row.cells):
        return True
    set_apart = not all(between.filled for between in rows[at:header])
    return set_apart and row.cells != names.cells and not any(map(is_value, row.cells))


def _table_start(rows: list[Row], width: int, text: TextFile) -> int:
    """The place of the first row that is neither a title nor a comment."""
    usable = [at for at, row in enumerate(rows) if row.filled and not row.is_comment]
    full = [at for at in usable if len(rows[at].cells) >= width and 2 * rows[at].filled > width]
    if not usable:
        return next(at for at, row in enumerate(rows) if row.filled)
    start = (full or usable)[0]
    for header in reversed(full[:_MAX_TITLES]):
        titles, body = [at for at in usable if at < header], rows[header + 1 :]
        if (
            titles
            and all(_may_be_title(rows, at, header) for at in titles)
            and headers.names_values(rows[header], content_of(body))
        ):
            return header
    if above := [at for at in usable if at < start]:
        headed = is_header(rows[start], content_of(rows[start + 1 :]))
        nearest = rows[above[-1]]
        if not headed and len(nearest.cells) > 1:
            # Not titles: a header with gaps or of another width, or rows with missing values.
            alike = [at for at in above if len(rows[at].cells) == len(nearest.cells)]
            return above[-1] if is_header(nearest, rows[start:]) else alike[0]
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
    if bare.cells[0].startswith("of "):  # The sign is a word there, as in "# of kids".
        bare = above
    fits = len(bare.cells) == width > 1 and is_header(bare, content_of(rows[start:]))
    has_values = value_columns(content_of(rows[start:]), width)
    if fits and not (has_values and is_header(rows[start], content_of(rows[start + 1 :]))):
        return bare
    return None


def _names(header: list[Row], body: list[Row], width: int) -> list[str]:
    names = [compose(name) for name in headers.joined_names(header)]
    while len(names) > width and not names[-1]:
        names.pop()
    ends_empty = not any(row.cells[-1] for row in body if len(row.cells) == width)
    return [*names, ""] if len(names) == width - 1 and body and ends_empty else names


def _name_row_labels(layout: Layout, body: list[Row], syntax: Syntax) -> None:
    """R gives its row names no heading."""
    labels = [row.cells[0] for row in body]
    is_one_short = {len(row.cells) for row in body} == {len(layout.names) + 1}
    if not is_one_short or len(set(labels)) < len(labels):
        return
    quoted = syntax.quote and all(row.record.text.startswith(syntax.quote) for row in body)
    is_sure = len(body) > 1 and (quoted or all(map(is_word, labels)))
    count = labels == [str(number + 1) for number in range(len(labels))]
    # With commas, the field too many may be the decimals of a number.
    if syntax.delimiter == "," and not (is_sure or (count and len(body) > 1)):
        return
    layout.names.insert(0, "")
    if not is_sure and (syntax.delimiter == "," or not count):
        layout.warnings.append(
            f"Line {layout.first_line:,} has one field fewer than the rows, so the first column "
            "is taken to have no name, as R writes it. If it is another, add its name."
        )


def _line_after(row: Row) -> int:
    return row.record.line + 1 + row.record.text.count("\n")


def _header_span(rows: list[Row], at: int, options: ReadOptions) -> range:
    """The places of the header's rows; none if the table starts with data."""
    first, body = rows[at], content_of(rows[at + 1 :])
    if options.get("header") is False:
        return range(at, at)
    if count := options.get("header_rows"):
        return range(at, min(at + count, len(rows)))
    if options.get("header"):
        return range(at, at + 1)
    if not is_header(first, body):
        return range(at, at)
    may_look_up = at and options.get("skip_rows") is None
    if may_look_up and rows[at - 1].filled and headers.begins_header(rows[at - 1], first):
        return range(at - 1, at + 1)
    if body and body[0] is rows[at + 1] and not headers.rows_of_types(body):
        return range(at, at + 1 + headers.continues_header(first, body[0], body[1:]))
    return range(at, at + 1)


def _read_header(
    layout: Layout, header: list[Row], below: list[Row], width: int, syntax: Syntax, guess: bool
) -> None:
    body, first = content_of(below), header[0]
    layout.names, layout.data_line = _names(header, body, width), _line_after(header[-1])
    _name_row_labels(layout, body, syntax)
    if len(first.cells) > 1 and any(map(is_word, first.cells)):
        layout.header = first.record.text.encode()
    if below and is_rule(below[0].record.text):
        layout.data_line = _line_after(below[0])
    if not guess:
        return
    is_numpys = syntax.delimiter == SPACES or any(_SAVETXT.search(r.record.text) for r in body)
    if first.record.text.startswith("# ") and first.cells[0][:1] != "#" and not is_numpys:
        layout.warnings.append(
            f"The # before {shown(first.cells[0])} is taken to mark a comment. To keep it in the "
            f"name, set the skip_rows option to {first.record.line - 1}."
        )
    if len(header) > 1:
        layout.warnings.append(
            f"Lines {first.record.line:,} and {header[1].record.line:,} together name the columns, "
            f"as in {shown(layout.names[-1])}. If not, set the skip_rows or header_rows option."
        )
    if count := headers.rows_of_types(body) or int(
        bool(body) and headers.is_units(body[0], body[1:])
    ):
        lines = " and ".join(
            f"line {r.record.line:,}, {shown(r.record.text)}," for r in body[:count]
        )
        layout.data_line = _line_after(body[count - 1])
        layout.warnings.append(
            f"Skipped {lines} as units, types or a second header. The header option keeps it as "
            "data, and the header_rows option puts it in the names."
        )


def _note_titles(layout: Layout, titles: list[Row], width: int) -> None:
    where = f"above line {layout.first_line:,}, from {shown(titles[0].record.text)}"
    layout.remarks.append(f"Skipped the titles or comments {where}.")
    last = titles[-1]
    is_prose = is_comment(last.record.text) and last.record.text.lstrip("#%/")[:1] in ("", " ")
    fits = len(last.cells) == width and last.filled >= min(width, 2)
    if (
        fits
        and (width > 1 or is_comment(last.record.text))
        and not is_prose
        and _line_after(last) == layout.first_line
    ):
        layout.warnings.append(
            f"Skipped line {last.record.line:,}, {shown(last.record.text)}, as a title or comment, "
            "though it has the table's fields. If it is a row or a header, set the skip_rows or "
            "header_rows option."
        )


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
    span = _header_span(rows, at, options)
    first, body = rows[span.start], content_of(rows[max(span.stop, at + 1) :])
    line = first.record.line
    guess = options.get("header") is None and not options.get("header_rows")
    layout = Layout([""] * len(first.cells), bool(span), line, line, len(span))
    if titles := [row for row in rows[: span.start] if row.filled]:
        _note_titles(layout, titles, width)
    if span:
        _read_header(layout, rows[span.start : span.stop], rows[span.stop :], width, syntax, guess)
    later = guess and options.get("skip_rows") is None and headers.later_header(rows[span.start :])
    if later and (later not in body[:1] or any(map(is_value, first.cells))):
        layout.warnings.append(
            f"Line {later.record.line:,}, {shown(later.record.text)}, is read as data. If it is "
            f"the header, set the skip_rows option to {later.record.line - 1}."
        )
    if guess and headers.may_be_either(first, body):
        layout.warnings.append(
            f"Line {line:,}, {shown(first.record.text)}, is read as "
            f"{'the header, but may be data' if span else 'data, but may be the header'}. "
            "The header option settles it."
        )
    elif guess and not span:
        layout.remarks.append(f"Line {line:,} is data, not a header: columns are numbered.")
    elif guess and 2 * sum(map(is_value, first.cells[:80])) > len(first.cells[:80]):
        layout.remarks.append(f"Line {line:,} is taken as the header, though it has numbers.")
    last_cells = [row.cells[-1] for row in body if len(row.cells) == len(layout.names)]
    layout.optional_last = len(layout.names) > 1 and not layout.names[-1] and not any(last_cells)
    return layout
