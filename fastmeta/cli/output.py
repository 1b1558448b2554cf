"""Text for a terminal or a file. What users wrote in their data stays text."""

import csv
import io
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fastmeta.cli.destinations import is_stdout
from fastmeta.cli.options import Format
from fastmeta.cli.wording import for_command
from fastmeta.escaping import printable


def complain(message: str) -> None:
    print(f"fastmeta: {printable(message)}", file=sys.stderr)


def describe_error(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}"
    return for_command(error) or type(error).__name__


def as_table(rows: Iterable[Sequence[str]], *, numeric: bool = False) -> str:
    """Aligned columns. With ``numeric``, all but the first are aligned to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(
            cell.rjust(width) if numeric and place else cell.ljust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in cells
    )
    return "".join(f"{line.rstrip()}\n" for line in lines)


def as_csv(rows: Iterable[Sequence[str | float | None]]) -> str:
    def inert(cell: str) -> str:
        # A leading apostrophe tells a spreadsheet that this is no formula.
        return printable(f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell)

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def as_json(document: Any, format: Format) -> str:
    """For jsonl, a line for each item of a list, or one for anything else."""
    if format is Format.json:
        return json.dumps(document, indent=2) + "\n"
    items = document if isinstance(document, list) else [document]
    return "".join(f"{json.dumps(item)}\n" for item in items)


def emit(text: str, output: Path | None) -> None:
    """Write to stdout, or replace a file atomically."""
    if output is None or is_stdout(output):
        encoding = sys.stdout.encoding or "utf-8"
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
        sys.stdout.flush()
        return
    from fastmeta.data.files import replacing

    with replacing(output) as stream:
        stream.write(text.encode())
