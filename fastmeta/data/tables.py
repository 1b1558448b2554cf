"""A file as a table in memory if it fits, or else as a stream that is read for every pass."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from fastmeta.backends.host import memory_budget
from fastmeta.data.files import ReadOptions, notes_of
from fastmeta.data.files.batches import ReadBatches, TableFile
from fastmeta.data.files.delimited import CsvFile
from fastmeta.data.files.reading import open_file
from fastmeta.data.files.report import warn_about, warnings_of
from fastmeta.data.files.text import CHANGED
from fastmeta.data.frames import ColumnFrame, Frame, as_frame
from fastmeta.data.lazy import Streamed
from fastmeta.data.roles import ColumnKeys, find_columns
from fastmeta.progress import reporter

CHUNK_BYTES = 32 << 20
PART_BYTES = 128 << 20
_SMALLEST_CHUNK = 1 << 16


@dataclass(frozen=True, repr=False)
class FileStream(Streamed):
    """A file, or some of its rows. ``on_cluster`` hands the reading to Dask."""

    schema: pa.Schema
    num_rows: int
    read: ReadBatches
    chunk_bytes: int
    file: TableFile | None = None
    on_cluster: bool = False

    def __repr__(self) -> str:
        return f"<fastmeta file stream: {self.num_rows:,} rows, {len(self.schema):,} columns>"

    @property
    def column_names(self) -> list[str]:
        return list(self.schema.names)

    def example(self) -> Frame:
        """A made-up row that shows the columns' types."""
        frame = as_frame(pa.Table.from_arrays([*map(_one, self.schema.types)], schema=self.schema))
        frame.notes += notes_of(self.schema)
        return frame

    def frames(self, columns: Sequence[int]) -> Iterator[Frame]:
        """Only these columns are read, but they keep their positions."""
        names = self.column_names
        wanted = [names[index] for index in columns]
        # Codes and Python's levels take several times the room of a narrow selection.
        most_rows = max(self.chunk_bytes // 64, 1)
        batches = self.read(wanted, min(self.chunk_bytes, 8 * len(wanted) * most_rows))
        for table in _joined(self._counted(batches), self.chunk_bytes, most_rows):
            by_position = dict(zip(columns, table.select(wanted).columns, strict=True))
            yield ColumnFrame(names, (table.num_rows, len(names)), by_position.__getitem__)

    def _counted(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        left = self.num_rows
        for batch in batches:
            if (left := left - batch.num_rows) < 0:
                break
            if batch.num_rows:
                yield batch
        if left:
            raise ValueError(CHANGED)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Read the file again, a batch at a time."""
        return self._counted(self.read(None, self.chunk_bytes))

    def parts(self, part_bytes: int | None = None) -> list["FileStream"]:
        """Runs of rows that other processes can read by themselves."""
        parts = self.file.parts(part_bytes or PART_BYTES) if self.file else []
        own = replace(self, file=None, on_cluster=False)
        return [replace(own, num_rows=rows, read=read) for rows, read in parts] or [own]


def _one(kind: pa.DataType) -> pa.Array:
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return pa.Array.from_buffers(kind, 1, [None, pa.py_buffer(bytes(8))])
    return pa.nulls(1, kind)


def _joined(batches: Iterable[pa.RecordBatch], size: int, most_rows: int) -> Iterator[pa.Table]:
    """Small batches together: each chunk costs the engine a set of tallies."""
    held: list[pa.RecordBatch] = []
    rows = 0
    for batch in batches:
        held.append(batch)
        rows += batch.num_rows
        if 2 * rows >= min(size // (8 * batch.num_columns), most_rows):
            yield pa.Table.from_batches(held)
            held, rows = [], 0
    if held:
        yield pa.Table.from_batches(held)


@dataclass(frozen=True)
class OpenFile:
    path: str | os.PathLike[str]
    file: TableFile
    table: pa.Table | FileStream

    def warn(self, unused: Collection[str] = ()) -> None:
        """Give the reader's warnings, but for those about columns whose values nobody uses."""
        if unused and isinstance(self.file, CsvFile):
            warn_about(self.path, self.file.warnings(set(unused)))
        else:
            warn_about(self.path, warnings_of(self.table.schema))

    def refuse_unclear(self, ignore: ColumnKeys) -> None:
        if isinstance(self.file, CsvFile) and self.file.unclear:
            self.file.refuse_unclear(self.names_of(ignore))

    def names_of(self, ignore: ColumnKeys) -> list[str]:
        table, names = self.table, self.table.column_names
        frame = table.example() if isinstance(table, FileStream) else as_frame(table)
        return [names[position] for position in find_columns(frame, ignore, "ignore")]


def open_table(
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    *,
    stream: bool = False,
    on_cluster: bool = False,
    bar: bool = False,
    ignore: ColumnKeys = None,
) -> pa.Table | FileStream:
    """The table of ``open_quietly``, with the reader's warnings."""
    opened = open_quietly(
        path, options, stream=stream, on_cluster=on_cluster, bar=bar, ignore=ignore
    )
    opened.warn(() if ignore is None else opened.names_of(ignore))
    return opened.table


def open_quietly(
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    *,
    stream: bool = False,
    on_cluster: bool = False,
    bar: bool = False,
    ignore: ColumnKeys = None,
    lenient: bool = False,
) -> OpenFile:
    """A table if it takes at most half the memory budget, or else a stream.

    A text file is read through once either way, which ``bar`` shows if the file is large. A column
    that reads two ways is an error, or text if it is among those to ``ignore``. A ``lenient``
    caller does not know those yet, and calls ``refuse_unclear`` itself.
    """
    budget = memory_budget()
    chunk_bytes = min(CHUNK_BYTES, max(budget // 16, _SMALLEST_CHUNK))
    # Workers have their own working folder.
    file = open_file(Path(path).expanduser().absolute() if on_cluster else path, options or {})
    limit = -1 if stream or on_cluster else budget // 2
    is_large = Path(path).expanduser().stat().st_size > CHUNK_BYTES
    with reporter(bar and is_large, "reading") as report:
        table = file.read(limit, chunk_bytes, report)
    if table is None:
        table = FileStream(file.schema, file.n_rows, file.batches, chunk_bytes, file, on_cluster)
    opened = OpenFile(path, file, table)
    if not lenient:
        opened.refuse_unclear(ignore)
    return opened


def batches_of(table: pa.Table | FileStream) -> Iterator[pa.RecordBatch]:
    """The rows in batches of a modest size."""
    if isinstance(table, FileStream):
        yield from table.batches()
    else:
        yield from table.to_batches(max(CHUNK_BYTES // (8 * table.num_columns), 1))
