"""Where a command writes. It is all checked before any work, so that a slip costs nothing."""

import os
from collections.abc import Iterable
from pathlib import Path

from fastmeta.cli.options import Format

_NAMED = {".json": Format.json, ".jsonl": Format.jsonl, ".csv": Format.csv}


def is_stdout(output: Path | None) -> bool:
    return str(output) == "-"


def table_file(output: Path | None) -> Path | None:
    """The file for a table, whose name must give a format; None for stdout."""
    from fastmeta.data.files import check_output

    if output is None or is_stdout(output):
        return None
    check_output(output)
    return output


def text_format(output: Path | None, format: Format | None) -> Format:
    """The format to write, which the name of the output must not belie."""
    suffix = output.suffix.lower() if output else ""
    if suffix not in (*_NAMED, ".txt", ""):
        raise ValueError(f"--output {output}: name it .txt, .json, .jsonl or .csv.")
    if format and _NAMED.get(suffix, format) is not format:
        raise ValueError(
            f"--output {output} is named as {_NAMED[suffix]}, but --format is {format}. "
            "Leave --format out, or change the name."
        )
    return format or _NAMED.get(suffix, Format.table)


def check_destinations(inputs: Iterable[Path | None], **outputs: Path | None) -> None:
    """Each output, by the name of its option, needs a folder, and a file that is only its own."""
    sources = [path for path in inputs if path is not None]
    earlier: dict[str, Path] = {}
    for name, path in outputs.items():
        if path is None or is_stdout(path):
            continue
        place, given = path.expanduser(), f"--{name} {path}"
        if place.is_dir():
            raise ValueError(f"{given} is a folder. Name a file in it.")
        if not place.parent.is_dir():
            raise ValueError(f"{given}: its folder does not exist. Create it first.")
        if place.exists() and not place.is_file():
            continue  # A device or a pipe loses nothing.
        for source in sources:
            if _is_same(place, source.expanduser()):
                raise ValueError(f"{given} would replace the input {source}. Choose another name.")
            if _is_within(place, source.expanduser()):
                raise ValueError(f"{given} is in the input {source}. Write outside that folder.")
        for other, taken in earlier.items():
            if _is_same(place, taken):
                raise ValueError(f"{given} is the same file as --{other}. Give each its own.")
        earlier[name] = place


def _is_same(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:  # One of them does not exist yet.
        return os.path.realpath(one) == os.path.realpath(other)


def _is_within(place: Path, folder: Path) -> bool:
    """A table written there would replace a part of the input, or be read as one next time."""
    if not folder.is_dir():
        return False
    from fastmeta.data.files.folders import files_in

    parts = files_in(folder)
    if place.exists() and any(_is_same(place, part) for part in parts):
        return True
    real = Path(os.path.realpath(place))
    homes = map(os.path.realpath, {folder, *(part.parent for part in parts)})
    return real.suffix.lower() in (".parquet", ".pq", "") and any(map(real.is_relative_to, homes))
