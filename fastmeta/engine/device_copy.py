"""Keeping a table from host memory on a GPU, so that it crosses the bus only once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastmeta.backends import Backend
from fastmeta.backends.protocol.tiles import TileKernels
from fastmeta.data.source import Chunk, MemorySource, Schema, Source
from fastmeta.data.values import Matrix, Values
from fastmeta.engine.block import spans
from fastmeta.engine.fold import Geometry


def _dtypes(schema: Schema) -> tuple[np.dtype[np.floating], np.dtype[np.floating]]:
    """Of the values and of the codes: kernels load floats only."""
    exact_in_float32 = all(len(levels) < 2**24 for levels in schema.levels)
    return np.dtype("f4" if schema.float32 else "f8"), np.dtype("f4" if exact_in_float32 else "f8")


def device_bytes(schema: Schema) -> int:
    """The size of the table on a GPU, with its labels and the order of its rows."""
    values, codes = _dtypes(schema)
    row = values.itemsize * schema.n_quantitative + codes.itemsize * schema.n_qualitative + 8
    return row * (schema.n_rows + schema.target.n_unlabelled)


def copy_to(backend: Backend, source: Source) -> MemorySource | None:
    """The source in the back end's memory; None if it is there already or would crowd it."""
    if isinstance(source, MemorySource) and _should_copy(backend, source):
        return MemorySource(source.schema, _upload(backend, source), backend.device)
    return None


def copied_when_read(backend: Backend, source: Source) -> Source:
    """Like ``copy_to`` for the length of one call, which may well need no pass at all."""
    if isinstance(source, MemorySource) and _should_copy(backend, source):
        return _CopiedWhenRead(source.schema, source.chunk, source.device, backend)
    return source


def _should_copy(backend: Backend, source: Source) -> bool:
    elsewhere = source.device != backend.device
    return elsewhere and device_bytes(source.schema) <= backend.memory_budget() // 2


@dataclass(frozen=True)
class _CopiedWhenRead(MemorySource):
    backend: Backend

    @cached_property
    def _copy(self) -> Chunk:
        return _upload(self.backend, self)

    def chunks(self) -> Iterator[Chunk]:
        yield self._copy


def _upload(backend: Backend, source: MemorySource) -> Chunk:
    xp, chunk, geometry = backend.xp, source.chunk, Geometry.of(source.schema, backend)

    def upload(values: Values, dtype: np.dtype[np.floating]) -> Values:
        copy = xp.empty((values.n_columns, chunk.n_rows), dtype)
        for rows in spans(chunk.n_rows, geometry.block_rows):
            block = values.rows(rows.start, rows.stop)
            order = xp.arange(rows.stop - rows.start, dtype=np.int32)
            for columns in spans(values.n_columns, geometry.strip_columns):
                copy[columns, rows] = backend.kernels(TileKernels).load(block.strip(columns), order)
        return Matrix(copy.T, np.arange(values.n_columns))

    values, codes = map(upload, (chunk.values, chunk.codes), _dtypes(source.schema))
    return with_labels_on(backend, replace(chunk, values=values, codes=codes))


def with_labels_on(backend: Backend, chunk: Chunk) -> Chunk:
    return (
        chunk if chunk.labels is None else replace(chunk, labels=backend.xp.asarray(chunk.labels))
    )
