"""Reads the row groups of a Parquet file, in memory that does not grow with its width.

Arrow opens a reader for every column that it is asked for at once. Each holds pages, a dictionary
and buffers, which together can be several times the rows that come out.
"""

from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyarrow import parquet

from fastmeta.backends.host import memory_budget, thread_count

BUFFER_BYTES = 1 << 16
BAND_BYTES = 8 << 20  # Of values, read in one call. Ctrl-C has to wait for it.
MAX_READER_BYTES = 4 << 20
FREE_READER_BYTES = 64 << 20  # Saving less than this is not worth decoding anything twice.


def _bands(names: list[str], width: int) -> Iterator[list[str]]:
    return (names[first : first + width] for first in range(0, len(names), width))


def read_groups(file: parquet.ParquetFile, groups: range, n_bytes: int) -> pa.Table:
    """All columns of these groups, which take ``n_bytes``."""
    schema, threads, columns = file.schema_arrow, thread_count(), []
    for band in _bands(schema.names, max(len(schema) * BAND_BYTES // max(n_bytes, 1), threads)):
        columns += file.read_row_groups(list(groups), band, threads > 1).select(band).columns
    return pa.Table.from_arrays(columns, schema=schema)


def _between(batches: Iterable[pa.RecordBatch], start: int, stop: int) -> pa.Table:
    kept, seen = [], 0
    for batch in batches:
        if seen + batch.num_rows > start:
            kept.append(batch.slice(max(start - seen, 0), stop - max(start, seen)))
        if (seen := seen + batch.num_rows) >= stop:
            break
    return pa.Table.from_batches(kept)


def stream_groups(
    file: parquet.ParquetFile, groups: range, names: list[str], batch_rows: int
) -> Iterator[pa.RecordBatch]:
    """Some columns of these groups.

    If their readers do not fit the budget, a window of rows is put together from bands of columns.
    Arrow cannot skip rows, so a group of several windows is decoded again for each.
    """
    sizes, threaded = [file.metadata.row_group(k).num_rows for k in groups], thread_count() > 1
    reader_bytes = min(BUFFER_BYTES + 4 * 8 * max(sizes, default=0), MAX_READER_BYTES)
    needed = len(names) * reader_bytes
    # Asking for the free memory takes as long as reading a small file.
    if needed <= FREE_READER_BYTES or needed <= (budget := memory_budget()) // 2:
        yield from file.iter_batches(batch_rows, list(groups), names, threaded)
        return
    # Two windows are alive while the last batch of one is in use.
    window = batch_rows * max(budget // 6 // (8 * len(names) * batch_rows), 1)
    width = max(min(budget // 8, FREE_READER_BYTES) // reader_bytes, 1)
    for group, n_rows in zip(groups, sizes, strict=True):
        for start in range(0, n_rows, window):
            columns = []
            for band in _bands(names, width):
                batches = file.iter_batches(window, [group], band, threaded)
                columns += _between(batches, start, start + window).select(band).columns
            yield from pa.Table.from_arrays(columns, names).to_batches(batch_rows)
