"""Tables that come through Arrow: streams, which may run only once, and pandas' saved index."""

import re
from typing import Any
from weakref import WeakKeyDictionary

from fastmeta.data.column import is_from
from fastmeta.data.lazy import is_dask, is_stream

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_drained: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
"""What each reader gave, while it lives. One call may look at its input several times."""


def collected(table: Any) -> Any:
    """A lazy frame or an Arrow stream as a table that can be read again. Others stay as is."""
    if is_from("polars", table, "LazyFrame"):
        return table.collect()
    if not _is_arrow_stream(table):
        return table
    import pyarrow as pa

    if not isinstance(table, pa.RecordBatchReader):
        return pa.RecordBatchReader.from_stream(table).read_all()
    if table not in _drained:
        _drained[table] = table.read_all()
    return _drained[table]


def _is_arrow_stream(table: Any) -> bool:
    return (
        hasattr(table, "__arrow_c_stream__")
        and not is_from("pandas", table, "DataFrame")
        and not is_from("polars", table, "DataFrame")
        and not is_from("pyarrow", table, "Table", "RecordBatch", "ChunkedArray")
        and not is_dask(table)
        and len(getattr(table, "shape", (0, 0))) == 2
    )


def loaded(table: Any) -> Any:
    """Like ``collected``, but it also reads the whole of a file stream."""
    if not is_stream(table):
        return collected(table)
    import pyarrow as pa

    batches = list(table.batches())
    return pa.Table.from_batches(batches, None if batches else table.schema)


def is_saved_index(name: object) -> bool:
    """Whether pandas made this column of an unnamed index, on the way to Arrow."""
    return isinstance(name, str) and name[:2] == "__" and bool(_UNNAMED_INDEX.fullmatch(name))


def without_index(table: Any) -> Any:
    """For a table that stands for one column. In others, positions must not move."""
    if is_from("pyarrow", table, "Table", "RecordBatch"):
        names = table.schema.names
    elif is_from("polars", table, "DataFrame"):
        names = table.columns
    else:
        return table
    kept = [k for k, name in enumerate(names) if not is_saved_index(name)]
    if len(kept) == len(names):
        return table
    return table[:, kept] if is_from("polars", table, "DataFrame") else table.select(kept)
