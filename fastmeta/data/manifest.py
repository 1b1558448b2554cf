"""A manifest: a CSV file that lists data files, each with its target."""

import csv
import difflib
from pathlib import Path
from typing import NamedTuple

from fastmeta.errors import warn

COLUMNS = ("file", "target", "ignore", "categorical", "family", "task")
TASKS = ("auto", "classification", "regression")


class Entry(NamedTuple):
    name: str
    path: Path
    target: str | None = None
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    family: str | None = None
    task: str = "auto"


def read_manifest(manifest: Path) -> list[Entry]:
    """Its columns are ``file`` and ``target``, and optionally the other ``COLUMNS``."""
    from fastmeta.data.roles import NameOrPosition  # The command's --help imports this module.

    header, *rows = _read_rows(manifest) or [[]]
    columns = [name.strip().lower() for name in header]
    _warn_of_slips(manifest, columns)
    if missing := [name for name in ("file", "target") if name not in columns]:
        raise ValueError(f"{manifest}: a manifest needs a header with a {missing[0]!r} column.")
    entries = []
    for row in rows:
        cells = dict(zip(columns, map(str.strip, row), strict=False))
        if not (name := cells.get("file")):
            raise ValueError(f"{manifest}: the row {','.join(row)!r} names no file.")
        ignore, categorical = (
            tuple(
                NameOrPosition(one.strip()) for one in cells.get(key, "").split(";") if one.strip()
            )
            for key in ("ignore", "categorical")
        )
        target = NameOrPosition(cells["target"]) if cells.get("target") else None
        if (task := cells.get("task", "").lower() or "auto") not in TASKS:
            warn(f"{manifest}: the task {task!r} is not used. Choose from {', '.join(TASKS)}.")
            task = "auto"
        path, family = _locate(manifest, name), cells.get("family") or None
        entries.append(Entry(name, path, target, ignore, categorical, family, task))
    if not entries:
        raise ValueError(f"{manifest}: the manifest lists no files.")
    return entries


def _warn_of_slips(manifest: Path, columns: list[str]) -> None:
    """Other columns are the user's own, unless they resemble one of ours that is absent."""
    absent = [name for name in COLUMNS if name not in columns]
    for column in (name for name in columns if name not in COLUMNS):
        near = difflib.get_close_matches(column, absent, n=1, cutoff=0.7)
        if near := near or [name for name in absent if column.startswith(name)]:
            warn(f"{manifest}: the column {column!r} is not used. Did you mean {near[0]!r}?")


def _read_rows(manifest: Path) -> list[list[str]]:
    from fastmeta.data.files.text import TextFile

    text = b"".join(block.data for block in TextFile(manifest).blocks()).decode()
    lines = [line for line in text.splitlines() if line.strip(",;\t ")]
    try:
        return list(csv.reader(lines, delimiter=max(",;\t", key="".join(lines[:1]).count)))
    except csv.Error as error:
        raise ValueError(f"{manifest}: this is not a CSV file ({error}).") from None


def _locate(manifest: Path, name: str) -> Path:
    """Beside the manifest, or in the folder that is named as it is."""
    places = [manifest.parent / name, manifest.parent / manifest.stem / name]
    return next((place for place in places if place.exists()), places[0])
