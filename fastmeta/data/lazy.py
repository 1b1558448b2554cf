"""Tables that are not in memory: recognised without imports, and mapped without computing."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastmeta.data.column import is_from


class Streamed:
    """Marks a file stream, so that it is recognised without importing Arrow."""


class Partitioned:
    """Marks a source that Dask reads, so that it is recognised without importing Dask."""


def is_stream(X: object) -> bool:
    return isinstance(X, Streamed)


def is_dask(value: object) -> bool:
    return is_from("dask.array", value, "Array") or is_from(
        "dask.dataframe", value, "DataFrame", "Series"
    )


def is_partitioned(source: object) -> bool:
    return isinstance(source, Partitioned)


def with_whole_rows(array: Any) -> Any:
    """A Dask array whose every block has all the columns."""
    return array if array.ndim != 2 or array.numblocks[1] == 1 else array.rechunk({1: -1})


def _on_rows(function: Callable[[Any], Any], width: int, dtype: Any, piece: Any) -> Any:
    if not piece.shape[0]:
        return np.empty((0, width), dtype)
    result = function(piece)
    result = result.to_numpy() if hasattr(result, "to_numpy") else result
    return result.astype(dtype, copy=False)


def _on_frame(function: Callable[[Any], Any], names: list[str], dtype: Any, piece: Any) -> Any:
    import pandas as pd

    result = _on_rows(function, len(names), dtype, piece)
    result = result.toarray() if hasattr(result, "toarray") else result
    return pd.DataFrame(result, index=piece.index, columns=names, copy=False)


def map_rows(X: Any, function: Callable[[Any], Any], names: Sequence[Any], dtype: Any) -> Any:
    """``function`` on each partition, lazily. It gives a matrix with a column for each name."""
    if is_from("dask.array", X, "Array"):
        X = with_whole_rows(X)
        meta = np.empty_like(X._meta, dtype, shape=(0, 0))
        on_rows = partial(_on_rows, function, len(names), dtype)
        return X.map_blocks(on_rows, chunks=(X.chunks[0], (len(names),)), dtype=dtype, meta=meta)
    on_frame = partial(_on_frame, function, list(names), dtype)
    return X.map_partitions(on_frame, meta=on_frame(X._meta))
