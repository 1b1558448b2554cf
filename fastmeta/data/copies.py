"""A file's columns on their way to another file, with nothing lost by having been read."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastmeta.data.files.arff import ArffFile
from fastmeta.data.files.dates import TIMESTAMP
from fastmeta.data.files.delimited import CsvFile
from fastmeta.data.files.text import CHANGED
from fastmeta.data.tables import OpenFile, batches_of

_TIME_PARTS = {
    "time": r"\d:\d\d",
    "fraction": r":\d\d[.,]\d",
    "zone": r"(?i):\d\d(?:[.,]\d+)? ?(?:[ap]m ?)?(?:Z|UTC|GMT|[+-]\d\d)",
}
_ARFF_TIME_PARTS = {"time": "HkKhmsSazZX", "fraction": "S", "zone": "zZX"}
# What a value's type keeps whole: no sign, zero or digit would go.
_PLAIN = {
    pa.int64(): r"^(?:0|-?[1-9]\d*)$",
    pa.float64(): r"^-?(?:(?:0|[1-9]\d{0,14})(?:\.0|\.\d*[1-9])?(?:[eE][+-]?\d+)?|inf)$",
    pa.bool_(): r"(?i)^(?:true|false)$",
}


@dataclass(frozen=True)
class _Plan:
    as_text: list[str]
    """The columns whose cells are written in place of their values."""
    time_parts: dict[str, set[str]]
    """What each column of dates has in the file, besides the day."""


def for_writing(
    opened: OpenFile,
    columns: Sequence[int],
    copied: Collection[int],
    *,
    target: int | None,
    parquet: bool,
) -> Iterator[tuple[pa.RecordBatch, list[pa.Array]]]:
    """Each batch as it was read, and its ``columns`` to write; those ``copied`` as they stood."""
    file, schema = opened.file, opened.table.schema
    given = schema.names
    kinds = {given[k]: schema.field(k).type for k in columns}
    plan = _Plan([], {})
    cells = _Rows(iter(()))
    if isinstance(file, CsvFile):
        copies = {given[k] for k in copied}
        if parquet and target is not None and not _may_be_codes(kinds[given[target]]):
            copies.discard(given[target])  # A model needs numbers, and null for no label.
        plan = _plan_delimited(file, kinds, copies, parquet)
        cells = _Rows(file.cells(plan.as_text, keep_markers=True))
    elif isinstance(file, ArffFile):
        plan = _plan_arff(file)
    for batch in filter(len, batches_of(opened.table)):
        texts = dict(zip(plan.as_text, cells.take(len(batch)), strict=True)) if plan.as_text else {}
        arrays = [texts.get(given[k], batch.column(k)) for k in columns]
        for place, name in enumerate(given[k] for k in columns):
            if name in plan.time_parts and name not in texts:
                arrays[place] = _as_precise_as(arrays[place], plan.time_parts[name], parquet)
        yield batch, arrays


def _may_be_codes(kind: pa.DataType) -> bool:
    return not (pa.types.is_floating(kind) or pa.types.is_dictionary(kind))


def _plan_delimited(
    file: CsvFile, kinds: dict[str, pa.DataType], copies: set[str], parquet: bool
) -> _Plan:
    """One pass over the copies and dates, so that a column is the same in every batch."""
    typed = {name for name in copies if not pa.types.is_dictionary(kinds[name])}
    parts = {name: set[str]() for name, kind in kinds.items() if kind == TIMESTAMP}
    names, filled = sorted(typed | parts.keys()), set()
    for batch in file.cells(names, keep_markers=not parquet) if names else ():
        for name, cells in zip(names, batch.columns, strict=True):
            if cells.null_count < len(cells):
                filled.add(name)
            if name in typed and not _type_keeps(cells, kinds[name], parquet):
                typed.remove(name)
            if name in parts:
                parts[name] |= {part for part, sign in _TIME_PARTS.items() if _some(cells, sign)}
        if not typed and not parts:
            break
    return _Plan(sorted(copies - (typed & filled)), parts)


def _plan_arff(file: ArffFile) -> _Plan:
    parts = {
        one.name: {part for part, letters in _ARFF_TIME_PARTS.items() if one.dates.has(letters)}
        for one in file.attributes
        if one.kind == "date"
    }
    return _Plan([], parts)


def _some(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(cells, pattern).true_count)


def _type_keeps(cells: pa.Array, kind: pa.DataType, parquet: bool) -> bool:
    """In CSV the very characters must come back. In Parquet, 2.0 may be a number."""
    if parquet and kind in _PLAIN:
        if pc.match_substring_regex(cells, _PLAIN[kind]).false_count:
            return False
        # A double has only so many digits, and only so wide a range.
        return kind != pa.float64() or bool(_digits(cells).equals(_digits(cells.cast(kind))))
    try:
        values = cells.cast(kind)
    except pa.ArrowInvalid:
        return False
    if parquet:
        return True
    # The reader takes "nan" for missing, where Arrow would give it back.
    has_nan = kind == pa.float64() and pc.is_nan(values).true_count
    return not has_nan and kind != TIMESTAMP and bool(values.cast(pa.string()).equals(cells))


def _digits(numbers: pa.Array) -> Any:
    """The significant ones."""
    mantissas = pc.replace_substring_regex(numbers.cast(pa.string()), r"[eE].*|[-.]", "")
    return pc.utf8_trim(mantissas, "0")


def _as_precise_as(times: pa.Array, parts: set[str], parquet: bool) -> pa.Array:
    if "time" not in parts:
        return times.cast(pa.date32())
    if parquet:
        return times.cast(pa.timestamp("us", "UTC")) if "zone" in parts else times
    times = times if "fraction" in parts else times.cast(pa.timestamp("s"))
    if "zone" not in parts:
        return times
    # Arrow would write the Z too, but only where it finds a database of time zones.
    return pc.replace_substring_regex(times.cast(pa.string()), r"^(.*)$", r"\1Z")


class _Rows:
    """Cuts batches anew, to match those of the values."""

    def __init__(self, batches: Iterable[pa.RecordBatch]) -> None:
        self._batches = filter(len, batches)
        self._rest: pa.RecordBatch | None = None

    def take(self, count: int) -> list[pa.Array]:
        pieces = []
        while count:
            if (batch := self._rest or next(self._batches, None)) is None:
                raise ValueError(CHANGED)
            pieces.append(batch.slice(0, count))
            self._rest = batch.slice(len(pieces[-1]))
            count -= len(pieces[-1])
        return [pa.concat_arrays(own) for own in zip(*(p.columns for p in pieces), strict=True)]
