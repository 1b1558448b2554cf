"""What the readers of all formats offer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, TypeAlias

import pyarrow as pa

from fastmeta.progress import Report

_ARRAY_BYTES = 1000  # Besides its buffers. A wide file comes in very many short arrays.

ReadBatches: TypeAlias = Callable[[Sequence[str] | None, int], Iterator[pa.RecordBatch]]
"""Takes the names of the columns wanted, and about how many bytes to read at a time.

The batches may hold other columns too.
"""


class TableFile(Protocol):
    """``read`` comes first: a text file's schema and rows are known only after it."""

    n_rows: int

    @property
    def schema(self) -> pa.Schema: ...

    def read(self, limit: float, block_bytes: int, report: Report) -> pa.Table | None:
        """The table, or None if it would take more than ``limit`` bytes."""

    def batches(self, names: Sequence[str] | None, block_bytes: int) -> Iterator[pa.RecordBatch]:
        """A ``ReadBatches`` for the whole file."""

    def parts(self, part_bytes: int) -> list[tuple[int, ReadBatches]]:
        """Runs of rows that can be read apart, with their sizes; none if the file cannot be cut."""


def keep_within(
    limit: float, batches: Iterable[pa.RecordBatch]
) -> tuple[list[pa.RecordBatch] | None, int]:
    """The batches unless they outgrow the limit, and their rows either way."""
    kept, size, rows = [], 0, 0
    for batch in batches:
        size += batch.get_total_buffer_size() + _ARRAY_BYTES * batch.num_columns
        rows += batch.num_rows
        kept.append(batch)
        if size > limit:
            kept.clear()
    return (kept if size <= limit else None), rows


def in_groups(sizes: Iterable[int], group_size: int) -> Iterator[range]:
    """The places of neighbours that together reach ``group_size``, or are all that is left."""
    first = total = end = 0
    for end, size in enumerate(sizes, 1):
        if (total := total + size) >= group_size:
            yield range(first, end)
            first, total = end, 0
    if first < end:
        yield range(first, end)
