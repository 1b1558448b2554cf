"""Tables that are not in memory: recognised without imports, and mapped without computing."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastmeta.config import config_context, get_config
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


def check_shape(collection: Any) -> None:
    if collection.ndim != 2 or np.isnan(collection.shape[1]):
        raise ValueError("X must have rows, and a known number of columns.")


def with_whole_rows(X: Any) -> Any:
    """A Dask collection whose every partition has all the columns."""
    is_split = is_from("dask.array", X, "Array") and X.ndim == 2 and X.numblocks[1] > 1
    return X.rechunk({1: -1}) if is_split else X


def on_worker(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a Dask task: with the caller's back end, and one thread, as every core runs a task."""
    return partial(_configured, get_config()["backend"], function)


def _configured(backend: str, function: Callable[..., Any], *arguments: Any) -> Any:
    with config_context(backend=backend, threads=1):
        return function(*arguments)


def like_partition(
    function: Callable[..., Any], names: Sequence[Any], dtype: Any, piece: Any, *more: Any
) -> Any:
    """The matrix that ``function`` makes of a partition, as a frame if that is one."""
    result = function(piece, *more) if piece.shape[0] else np.empty((0, len(names)))
    result = result.to_numpy() if hasattr(result, "to_numpy") else result
    result = result.astype(dtype, copy=False)
    if not hasattr(piece, "columns"):
        return result
    import pandas as pd

    result = result.toarray() if hasattr(result, "toarray") else result
    return pd.DataFrame(result, index=piece.index, columns=list(names), copy=False)


def map_rows(X: Any, function: Callable[[Any], Any], names: Sequence[Any], dtype: Any) -> Any:
    """``function`` on each partition, lazily. It gives a matrix with a column for each name."""
    task = on_worker(partial(like_partition, function, names, dtype))
    if not is_from("dask.array", X, "Array"):
        return X.map_partitions(task, meta=task(X._meta))
    X, meta = with_whole_rows(X), np.empty_like(X._meta, dtype, shape=(0, 0))
    return X.map_blocks(task, chunks=(X.chunks[0], (len(names),)), dtype=dtype, meta=meta)
