"""A selection in a file: what ``select --save`` writes, and ``select --apply`` reads."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from fastmeta.cli.output import as_csv
from fastmeta.escaping import printable
from fastmeta.stored import FORMAT, Migration, migrated, strict_float
from fastmeta.version import __version__

if TYPE_CHECKING:
    from fastmeta.data.tables import OpenFile

MIGRATIONS: list[Migration] = []
KIND = "fastmeta selection"

_PICKLE = b"\x80"
_LISTING = re.compile(r"column(,| +)score\r?\n")


@dataclass(frozen=True)
class Selection:
    columns: list[str]
    """All that are written, in their order."""
    target: list[str] = field(default_factory=list)
    """One, or none."""
    copied: list[str] = field(default_factory=list)
    """Those of ``--keep``. Like the target, a new file may lack them."""
    categorical: list[str] = field(default_factory=list)
    numbered: list[str] = field(default_factory=list)
    """The made-up names of all the columns of a file that had no header."""

    def to_json(self, method: str, scores: dict[str, float]) -> str:
        head = {"kind": KIND, "format": FORMAT + len(MIGRATIONS), "version": __version__}
        notes = {"method": method, "scores": {k: strict_float(x) for k, x in scores.items()}}
        return json.dumps(head | vars(self) | notes, indent=2, allow_nan=False) + "\n"

    @classmethod
    def read(cls, path: Path, names: Sequence[str]) -> Self:
        """From ``--save``, or from the list that ``select`` printed or the table that it wrote.

        The last two are matched with the ``names`` of the new file, and take its order.
        """
        text = _text_of(path)
        if listing := _LISTING.match(text):
            return cls._among(names, *_listed(text[listing.end() :], is_csv=listing[1] == ","))
        if not text.lstrip().startswith(("{", "[")):
            from fastmeta.data.tables import open_quietly

            written = open_quietly(path, {"header": True}, stream=True, lenient=True).table
            header = {*written.column_names}  # In CSV, a name like a formula got an apostrophe.
            return cls._among(names, header, lambda name: name if name in header else f"'{name}")
        try:
            documents = _documents(text)
            if all(isinstance(one, dict) and "column" in one for one in documents):
                return cls._among(names, _texts([one["column"] for one in documents]), str)
            (saved,) = documents
            if saved["kind"] != KIND:
                raise ValueError(f"it is a {saved['kind']!r}")
            if (newest := migrated(saved, saved["format"], MIGRATIONS)) is not None:
                return cls(*(_texts(newest[one.name]) for one in fields(cls)))
        except (KeyError, RecursionError, TypeError, ValueError) as error:
            detail = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{path} is not a selection ({detail}). --save writes one.") from None
        raise ValueError(
            f"{path} has the format {saved['format']!r}, and this version of fastmeta reads up "
            f"to format {FORMAT + len(MIGRATIONS)}. Upgrade fastmeta."
        )

    @classmethod
    def _among(
        cls, names: Sequence[str], listed: Iterable[str], shown: Callable[[str], str]
    ) -> Self:
        wanted = set(listed)
        found = [name for name in names if shown(name) in wanted]
        return cls(found + sorted(wanted.difference(map(shown, found))))

    def present_in(self, opened: "OpenFile", left_out: Sequence[str]) -> list[str]:
        """Its columns that the file has, of which only the optional ones may be absent."""
        names, path = opened.table.column_names, opened.path
        if self.numbered and (numbered := numbered_names(opened)):
            lacks_last = self.numbered == [*numbered, *self.target]
            if numbered != self.numbered and not lacks_last:
                raise ValueError(
                    f"{path} has no header and {len(names):,} columns, but the selection counts "
                    f"among {len(self.numbered):,}. Give it the same columns, or a header."
                )
        present, wanted = set(names), [name for name in self.columns if name not in left_out]
        optional = {*self.target, *self.copied}
        if absent := [name for name in wanted if name not in present and name not in optional]:
            more = f" and {len(absent) - 5:,} more" * (len(absent) > 5)
            them = "them" if absent[1:] else "it"
            raise ValueError(
                f"{path} lacks {', '.join(map(repr, absent[:5]))}{more}, which the selection "
                f"keeps. Add {them} to the file, or leave {them} out with --ignore."
            )
        return [name for name in dict.fromkeys(wanted) if name in present]


def numbered_names(opened: "OpenFile") -> list[str]:
    from fastmeta.data.files.report import detected_in

    has_header = detected_in(opened.table.schema).get("header", True)
    return [] if has_header else opened.table.column_names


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
    return [line.rpartition(" ")[0].rstrip() for line in lines], lambda name: printable(
        name
    ).rstrip()


def _documents(text: str) -> list[Any]:
    """The items of a JSON list, the lines of JSON Lines, or the one object."""
    try:
        whole = json.loads(text)
    except json.JSONDecodeError:
        if not text.lstrip().startswith('{"column"'):
            raise
        return [json.loads(line) for line in text.splitlines() if line.strip()]
    return whole if isinstance(whole, list) else [whole]


def _texts(values: Any) -> list[str]:
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise TypeError("its columns must be a list of names")
    return values
