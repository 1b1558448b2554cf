"""A file as a source, for tables that are never whole in memory."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fastmeta.data.levels import Coder, Labels, LevelCounter, settled_task
from fastmeta.data.roles import ColumnKeys, assign_roles
from fastmeta.data.source import Chunk
from fastmeta.data.tables import FileStream
from fastmeta.data.values import Values
from fastmeta.progress import Report


class StreamSource:
    """Reads the qualitative columns and the target once at the start, to learn their levels."""

    device: int | None = None

    def __init__(
        self,
        stream: FileStream,
        y: Any,
        task: str,
        categorical: ColumnKeys,
        ignore: ColumnKeys,
        report: Report,
    ) -> None:
        self.stream, self.chunk_bytes, example = stream, stream.chunk_bytes, stream.example()
        roles = assign_roles(example, y, categorical, ignore)
        target, self.labels, own_task = None, None, None
        if roles.target is not None:
            column = example.column(roles.target)
            own_task = settled_task(column, task, roles.target_is_categorical)
        elif y is not None and stream.num_rows:
            target, self.labels = Labels.of(y, stream.num_rows, task)
        counter = LevelCounter(roles, own_task)
        for frame in stream.frames(counter.columns) if counter.columns else ():
            counter.add(frame)
            report(counter.n_rows, stream.num_rows)
        self.schema = counter.schema(example, stream.num_rows, target)
        self.coder = Coder.of(self.schema)

    def chunks(self) -> Iterator[Chunk]:
        start = 0
        for frame in self.stream.frames(self.coder.columns):
            stop = start + frame.n_rows
            yield self.coder.chunk(frame, self.labels and self.labels.rows(start, stop))
            start = stop

    def stretches(self, count: int) -> Iterator[tuple[Values, int]]:
        """The quantitative attributes of a few rows from each of ``count`` places, and how many.

        There are none if the file cannot be read from so many places.
        """
        parts = [part for part in self.stream.parts(self.chunk_bytes) if part.num_rows]
        columns = self.schema.roles.quantitative
        for k in range(count if len(parts) >= count else 0):
            part = parts[k * (len(parts) - 1) // (count - 1)]
            part = replace(part, chunk_bytes=self.chunk_bytes // count)
            frame = next(part.frames(columns.tolist()))
            yield frame.values(columns), frame.n_rows
