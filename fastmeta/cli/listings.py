"""What ``select --apply`` reads: a saved selection, or what ``select`` printed or wrote."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from fastmeta.cli.output import as_csv
from fastmeta.data.tables import open_quietly
from fastmeta.escaping import printable
from fastmeta.selection.saved import SavedSelection

_PICKLE = b"\x80"
_LISTING = re.compile(r"column(,| +)score\r?\n")


def read_selection(path: Path, names: Sequence[str]) -> SavedSelection:
    """A list or a table is matched with the ``names`` of the new file, and takes its order."""
    text = _text_of(path)
    if listing := _LISTING.match(text):
        return _among(names, *_listed(text[listing.end() :], is_csv=listing[1] == ","))
    if not text.lstrip().startswith(("{", "[")):
        written = open_quietly(path, {"header": True}, stream=True, lenient=True).table
        header = {*written.column_names}  # In CSV, a name like a formula got an apostrophe.
        return _among(names, header, lambda name: name if name in header else f"'{name}")
    if (listed := _listed_in_json(text)) is not None:
        return _among(names, listed, str)
    return SavedSelection.from_json(text, path)


def _among(
    names: Sequence[str], listed: Iterable[str], shown: Callable[[str], str]
) -> SavedSelection:
    wanted = set(listed)
    present = [name for name in names if shown(name) in wanted]
    return SavedSelection(present + sorted(wanted.difference(map(shown, present))))


def _text_of(path: Path) -> str:
    """All of a file that may be a selection or a list, and only the start of a table."""
    if (place := path.expanduser()).is_dir():
        return ""
    with place.open("rb") as file:
        if (start := file.read(4096)).startswith(_PICKLE):
            raise ValueError(
                f"{path} is a pickle, which could run any code. --save writes a selection as JSON."
            )
        # PowerShell saves what a command prints as UTF-16.
        encoding = "utf-16" if start.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
        head = start.decode(encoding, "replace")
        is_ours = _LISTING.match(head) or head.lstrip().startswith(("{", "["))
        return (start + file.read()).decode(encoding, "replace") if is_ours else head


def _listed(text: str, *, is_csv: bool) -> tuple[list[str], Callable[[str], str]]:
    """The names in a printed list, and how a name is printed there."""
    lines = [line for line in text.splitlines() if line.strip()]
    if is_csv:
        cells = [row[0] for row in csv.reader(lines)]
        return cells, lambda name: next(csv.reader([as_csv([(name, 0)])]))[0]
    names = [line.rpartition(" ")[0].rstrip() for line in lines]
    return names, lambda name: printable(name).rstrip()


def _listed_in_json(text: str) -> list[str] | None:
    """The names that ``--format json`` or ``jsonl`` printed; None for any other JSON."""
    lines = text.splitlines() if text.lstrip().startswith('{"column"') else None
    try:
        rows = json.loads(f"[{','.join(filter(str.strip, lines))}]" if lines else text)
        names = [row["column"] for row in rows]
    except (KeyError, RecursionError, TypeError, ValueError):
        return None
    return names if isinstance(rows, list) and all(isinstance(n, str) for n in names) else None
