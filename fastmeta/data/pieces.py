"""Tables that come in pieces, file streams and Dask collections, as input to be transformed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastmeta.data.frames import Frame, as_frame
from fastmeta.data.lazy import check_shape, is_dask, is_stream, map_rows, on_worker
from fastmeta.errors import Refusal


def in_pieces(X: object) -> bool:
    return is_dask(X) or is_stream(X)


def example_of(X: Any) -> Frame:
    """Made-up rows that show the columns' names and types."""
    if is_stream(X):
        return X.example()  # type: ignore[no-any-return]
    check_shape(X)
    return as_frame(
        X._meta_nonempty if hasattr(X, "columns") else np.zeros((1, X.shape[1]), X.dtype)
    )


def with_numeric_flags(X: Any, flags: list[int]) -> Any:
    """The same table with these columns of booleans as 0 and 1."""
    if not flags:
        return X
    if is_dask(X):
        return X.astype({X.columns[k]: float for k in flags} if hasattr(X, "columns") else float)
    names = {X.schema.names[k] for k in flags}
    read = partial(_read_as_floats, X.read, names)
    return replace(X, schema=_as_floats(X.schema, names), read=read, file=None)


def _as_floats(schema: Any, names: set[str]) -> Any:
    import pyarrow as pa

    return pa.schema([f.with_type(pa.float64()) if f.name in names else f for f in schema])


def _read_as_floats(read: Any, names: set[str], *arguments: Any) -> Iterator[Any]:
    return (batch.cast(_as_floats(batch.schema, names)) for batch in read(*arguments))


def map_stream(stream: Any, function: Callable[[Any], Any]) -> Any:
    """``function`` on each batch, and its results as one matrix or table."""
    import pyarrow as pa
    from scipy import sparse

    from fastmeta.data.files.report import with_origin

    results, first_row = [], 0
    for batch in stream.batches():
        try:
            results.append(function(pa.Table.from_batches([batch])))
        except ValueError as error:
            if not first_row:
                raise
            where = f"(Row 0 here is row {first_row:,} of the file.)"
            if isinstance(error, Refusal):
                raise Refusal(f"{error.problem} {where}", error.way_out, error.cause) from None
            raise ValueError(f"{error} {where}") from None
        first_row += batch.num_rows
    if isinstance(results[0], pa.Table):
        return with_origin(pa.concat_tables(results), stream.schema)
    return sparse.vstack(results) if sparse.issparse(results[0]) else np.concatenate(results)


def map_lazily(
    X: Any,
    function: Callable[[Any], Any],
    names: Sequence[Any],
    dtype: Any,
    kept: Mapping[int, int],
) -> Any:
    """Like ``map_rows``, where the output's column k may be the input's ``kept[k]`` as it is."""
    if not kept or not hasattr(X, "columns"):
        return map_rows(X, function, names, dtype if not kept or X.dtype.kind in "biuf" else object)
    meta = mixed_meta(X, names, dtype, kept)
    return X.map_partitions(on_worker(partial(_on_mixed_frame, function, meta, kept)), meta=meta)


def mixed_meta(X: Any, names: Sequence[Any], dtype: Any, kept: Mapping[int, int]) -> Any:
    """The empty frame that tells Dask the types of such an output."""
    import pandas as pd

    empty = X._meta.iloc[:0]
    columns = {
        k: empty.iloc[:, kept[k]].array if k in kept else np.empty(0, dtype)
        for k in range(len(names))
    }
    return pd.DataFrame(columns, index=empty.index).set_axis(list(names), axis=1)


def _on_mixed_frame(function: Any, meta: Any, kept: Mapping[int, int], piece: Any) -> Any:
    import pandas as pd

    if not len(piece):
        return meta
    made = pd.DataFrame(function(piece))
    columns = {
        k: piece.iloc[:, kept[k]].array if k in kept else made.iloc[:, k].to_numpy(dtype)
        for k, dtype in enumerate(meta.dtypes)
    }
    return pd.DataFrame(columns, index=piece.index).set_axis(meta.columns, axis=1)
