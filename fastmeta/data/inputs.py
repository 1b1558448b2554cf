"""Chooses the source for an input."""

import os
from typing import Any

from fastmeta.data.column import is_from
from fastmeta.data.frames import as_frame
from fastmeta.data.interchange import collected
from fastmeta.data.lazy import is_dask, is_stream
from fastmeta.data.memory import memory_source
from fastmeta.data.roles import ColumnKeys
from fastmeta.data.source import Source
from fastmeta.data.target import check_identifier, check_task
from fastmeta.progress import Progress, reporter


def open_source(
    X: Any,
    y: Any = None,
    *,
    task: str = "auto",
    categorical: ColumnKeys = None,
    ignore: ColumnKeys = None,
    progress: Progress = None,
) -> Source:
    """``y`` is labels, a column's name or position, or None.

    ``progress=True`` shows bars of their own for the first readings. A callable hears only of the
    passes that follow, as its count must never start again.
    """
    check_task(task)
    source = _source(collected(X), y, task, categorical, ignore, bar=progress is True)
    if task == "auto":
        check_identifier(source.schema.target)
    return source


def _source(
    X: Any, y: Any, task: str, categorical: ColumnKeys, ignore: ColumnKeys, *, bar: bool
) -> Source:
    if isinstance(X, str | os.PathLike):
        from fastmeta.data.tables import open_table

        X = open_table(X, bar=bar, ignore=ignore)
    if is_dask(y) and not is_dask(X):
        y = y.compute()
    if is_dask(X) or (is_stream(X) and X.on_cluster):
        from fastmeta.data.partitioned import PartitionedSource

        with reporter(bar, "finding the levels") as report:
            return PartitionedSource(X, y, task, categorical, ignore, report)
    if is_stream(X):
        from fastmeta.data.stream import StreamSource

        with reporter(bar, "finding the levels") as report:
            return StreamSource(X, y, task, categorical, ignore, report)
    frame = as_frame(X)
    if is_from("pyarrow", X, "Table", "RecordBatch"):
        from fastmeta.data.files import notes_of

        frame.notes += notes_of(X.schema)
    return memory_source(frame, y, task, categorical, ignore)
