"""Finds the end of the table in a file: above its totals and footnotes."""

import re
from collections import deque

from fastmeta.data.files.cells import is_value
from fastmeta.data.files.dialect import Row
from fastmeta.data.files.headers import is_word
from fastmeta.data.files.records import Syntax, is_comment
from fastmeta.data.files.text import Lines, shown

_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal|合计|合計|итого):?")
_ROW_COUNT = re.compile(r"\(\d+ rows?( affected)?\)|\d+ rows? selected\.?")
_FOOTER_ROWS = 20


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
        set_apart = filled[place] > filled[place - 1] + 1 and is_word(row.cells[0])
        if set_apart or (marked and place == end - 1):
            end = place
    labels = [next(filter(None, rows[at].cells)) for at in filled[:end]]
    if len(labels) > 2 and _TOTAL.fullmatch(labels[-1]) and labels.count(labels[-1]) == 1:
        end -= any(map(is_value, rows[filled[end - 1]].cells))
    return filled[end:]
