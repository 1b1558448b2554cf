"""A Parquet file, or a folder of them."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from fastmeta.backends.cpu.pool import ordered_map
from fastmeta.data.files.arrays import from_numpy, from_texts
from fastmeta.data.files.batches import ReadBatches, in_groups
from fastmeta.data.files.cells import LEVELS
from fastmeta.data.files.folders import parts_in
from fastmeta.data.files.report import with_report
from fastmeta.data.files.row_groups import BUFFER_BYTES, read_groups, stream_groups
from fastmeta.data.files.text import Stamp, file_error, shown
from fastmeta.data.interchange import is_saved_index
from fastmeta.progress import Report

# Parquet decodes so fast that holding more than this saves little time, and costs much memory.
MAX_BYTES_LOADED = 10**9
_RUN_BYTES = 64 << 20
_SMALL_BYTES = 1 << 20  # Threads and buffers cost such a file more than they save.
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError, MemoryError):
        raise
    except (OSError, pa.ArrowException, UnicodeError) as error:
        cause = shown(" ".join(str(error).split()), 120)
        problem = f"the file is cut short, damaged or not Parquet ({cause}). Copy it again."
        raise file_error(path, None, problem) from None


def _index_of(schema: pa.Schema, part: Path) -> set[str]:
    """The columns in which pandas or Dask saved an index."""
    try:
        stored = json.loads((schema.metadata or {}).get(b"pandas", "{}")).get("index_columns", [])
        return {name for name in stored if isinstance(name, str)}
    except (ValueError, AttributeError, TypeError) as error:
        problem = f"its pandas metadata is damaged ({error}). Write the file again."
        raise file_error(part, None, problem) from None


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _as_levels(field: pa.Field) -> pa.Field:
    """Text is text, whichever way a part stores it."""
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    return field.with_type(LEVELS) if _is_text(kind) or kind == pa.string_view() else field


def _with_own_levels(batch: pa.RecordBatch, text_columns: list[str]) -> pa.RecordBatch:
    """Arrow gives a batch the levels of its whole row group, which may be a million."""
    present = batch.schema.names
    large = [n for n in text_columns if n in present and len(batch[n].dictionary) > batch.num_rows]
    if not large:
        return batch
    arrays = dict(zip(present, batch.columns, strict=True))
    for name in large:
        arrays[name] = arrays[name].dictionary_decode().dictionary_encode()
    return pa.RecordBatch.from_arrays(list(arrays.values()), names=list(arrays))


class ParquetFiles:
    def __init__(self, path: Path, content: bytes | None = None) -> None:
        self.path, self._content = path, content
        self.paths = parts_in(path) if path.is_dir() else [path]
        self._stamps = [Stamp(part) if content is None else None for part in self.paths]
        self._metadata, schemas = [], []
        for index in range(len(self.paths)):
            with self._file(index) as file:
                self._metadata.append(file.metadata)
                schemas.append(file.schema_arrow)
        self.n_rows = sum(metadata.num_rows for metadata in self._metadata)
        stored, warnings = self._common_schema(schemas)
        self._keys = [
            {name: value for name, value in self._keys_of(part).items() if name not in stored.names}
            for part in self.paths
        ]
        fields = [(f.name, LEVELS if _is_text(f.type) else f.type) for f in stored]
        names = dict.fromkeys(name for keys in self._keys for name in keys)
        fields += [(name, self._key_type(name)) for name in names]
        self.schema = with_report(pa.schema(fields), {"format": "parquet"}, warnings=warnings)
        self._text_columns = [
            [field.name for field in schema if _is_text(field.type)] for schema in schemas
        ]
        # Of each row group, once decoded. Encoded numbers may be far smaller than that.
        width = sum(k.byte_width if pa.types.is_floating(k) else 8 for k in self.schema.types)
        groups = (map(own.row_group, range(own.num_row_groups)) for own in self._metadata)
        self._sizes = [[max(g.num_rows * width, g.total_byte_size) for g in own] for own in groups]

    @contextmanager
    def _file(self, index: int, **options: Any) -> Iterator[parquet.ParquetFile]:
        part, stamp = self.paths[index], self._stamps[index]
        with _damage_reported(part):
            source = pa.OSFile(str(part)) if stamp else pa.BufferReader(self._content)
            try:
                with source:
                    # In nanoseconds, the old timestamps of Spark would wrap around after 2262.
                    yield parquet.ParquetFile(source, coerce_int96_timestamp_unit="us", **options)
            finally:
                if stamp:
                    stamp.check()

    def _keys_of(self, part: Path) -> dict[str, str | None]:
        """The columns that stand in the names of folders, as in ``year=2024/``."""
        pairs = (
            name.split("=", 1) for name in part.relative_to(self.path).parts[:-1] if "=" in name
        )
        return {
            unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs
        }

    def _key_type(self, name: str) -> pa.DataType:
        values = [value for keys in self._keys if (value := keys.get(name)) is not None]
        return pa.int64() if all(re.fullmatch(r"-?[0-9]{1,18}", v) for v in values) else LEVELS

    def _common_schema(self, schemas: list[pa.Schema]) -> tuple[pa.Schema, list[str]]:
        """Without an index that has no name, or that only some parts have."""
        distinct: dict[Path, pa.Schema] = {}
        for part, schema, before in zip(self.paths, schemas, [None, *schemas], strict=False):
            if before is None or not schema.equals(before):
                distinct[part] = schema
        shared = set(schemas[0].names).intersection(*(own.names for own in distinct.values()))
        indexes = set().union(*(_index_of(schema, part) for part, schema in distinct.items()))
        named = {name for name in indexes if not is_saved_index(name)}
        left_out, common = indexes - (named & shared), None
        for part, schema in distinct.items():
            if len(set(schema.names)) < len(schema.names):
                twice = next(name for name in schema.names if schema.names.count(name) > 1)
                raise file_error(part, None, f"{shown(twice)} names two columns. Rename one.")
            schema = pa.schema([field for field in schema if field.name not in left_out])
            common = schema if common is None else self._unified(common, schema, part)
        return common, [
            f"The index {shown(name)} is left out: only some of the files have it."
            for name in sorted(named - shared)
        ]

    def _unified(self, common: pa.Schema, schema: pa.Schema, part: Path) -> pa.Schema:
        fix = f"{self.paths[0].name}. Keep one table in a folder."
        if odd := sorted(set(schema.names) ^ set(common.names)):
            raise file_error(part, None, f"column {shown(odd[0])} is not in both this and {fix}")
        differing = {field.name for field in schema if field.type != common.field(field.name).type}
        both = [
            pa.schema([_as_levels(field) if field.name in differing else field for field in own])
            for own in (common, schema)
        ]
        try:
            return pa.unify_schemas(both, promote_options="permissive")
        except pa.ArrowException as error:
            problem = f"{shown(str(error), 120)} between this and {fix}"
            raise file_error(part, None, problem) from None

    def _open(self, index: int, *, streaming: bool) -> AbstractContextManager[parquet.ParquetFile]:
        return self._file(
            index,
            metadata=self._metadata[index],
            read_dictionary=self._text_columns[index],
            pre_buffer=False,
            buffer_size=BUFFER_BYTES if streaming else 0,
            page_checksum_verification=True,
        )

    def _cast(self, array: pa.Array, field: pa.Field, index: int) -> pa.Array:
        if array.type == pa.string_view():
            array = array.cast(pa.string())
        try:  # Only a float may round.
            return array.cast(field.type, safe=not pa.types.is_floating(field.type))
        except pa.ArrowInvalid:
            problem = (
                f"column {shown(field.name)} has values of {array.type} that do not fit "
                f"{field.type}, which the folder's other files need. Write all with one type."
            )
            raise file_error(self.paths[index], None, problem) from None

    def _conformed(self, batch: pa.RecordBatch, index: int, schema: pa.Schema) -> pa.RecordBatch:
        if batch.schema.equals(schema):
            return batch
        stored = dict(zip(batch.schema.names, batch.columns, strict=True))
        arrays = []
        for field in schema:
            if (array := stored.get(field.name)) is None:
                key = from_texts([self._keys[index].get(field.name)]).cast(field.type)
                array = key.take(from_numpy(np.zeros(batch.num_rows, np.int8)))
            arrays.append(array if array.type == field.type else self._cast(array, field, index))
        return pa.RecordBatch.from_arrays(arrays, schema=schema)

    def read(self, limit: float, block_bytes: int, report: Report) -> pa.Table | None:
        if limit < math.inf and sum(map(sum, self._sizes)) > min(limit, MAX_BYTES_LOADED):
            return None
        batches = []
        for index, sizes in enumerate(self._sizes):
            with self._open(index, streaming=False) as file:
                for groups in in_groups(sizes, _RUN_BYTES):
                    stored = read_groups(file, groups, sum(sizes[k] for k in groups)).to_batches()
                    batches += [self._conformed(batch, index, self.schema) for batch in stored]
        return pa.Table.from_batches(batches, self.schema)

    def batches(self, names: Sequence[str] | None, block_bytes: int) -> Iterator[pa.RecordBatch]:
        sizes, limit = [*map(sum, self._sizes)], min(block_bytes // 4, _SMALL_BYTES)
        for are_small, neighbours in groupby(range(len(sizes)), lambda k: sizes[k] <= limit):
            indices = list(neighbours)
            if are_small:
                groups = in_groups((sizes[index] for index in indices), limit)
                runs = (indices[group.start : group.stop] for group in groups)
                for table in ordered_map(partial(self._joined, names), runs, 4 * limit):
                    yield from table.to_batches()
            else:
                for index in indices:
                    yield from self._batches_in(index, None, names, block_bytes)

    def _joined(self, names: Sequence[str] | None, indices: list[int]) -> pa.Table:
        """Small files as one batch: what a pass pays for each batch would outweigh its rows."""
        schema, batches = self._schema_of(names), []
        for index in indices:
            with self._open(index, streaming=False) as file:
                table = file.read(schema.names, use_threads=False)
            batches += [self._conformed(batch, index, schema) for batch in table.to_batches()]
        table = pa.Table.from_batches(batches, schema)
        try:
            return table.combine_chunks()
        except pa.ArrowInvalid:  # Together they have more levels than their narrow codes allow.
            return table

    def _schema_of(self, names: Sequence[str] | None) -> pa.Schema:
        return self.schema if names is None else pa.schema(map(self.schema.field, names))

    def _batches_in(
        self, index: int, groups: range | None, names: Sequence[str] | None, block_bytes: int
    ) -> Iterator[pa.RecordBatch]:
        schema = self._schema_of(names)
        rows = max(block_bytes // (8 * max(len(schema), 1)), 1)
        with self._open(index, streaming=True) as file:
            stored = dict.fromkeys(file.schema_arrow.names)
            # With no stored column at all, Arrow would not count the rows.
            wanted = [name for name in schema.names if name in stored] or list(stored)[:1]
            for batch in stream_groups(file, groups or range(file.num_row_groups), wanted, rows):
                compact = _with_own_levels(batch, self._text_columns[index])
                yield self._conformed(compact, index, schema)

    def parts(self, part_bytes: int) -> list[tuple[int, ReadBatches]]:
        parts: list[tuple[int, ReadBatches]] = []
        for index, metadata in enumerate(self._metadata):
            alone = self._only(index)
            for groups in in_groups(self._sizes[index], part_bytes):
                rows = sum(metadata.row_group(group).num_rows for group in groups)
                parts.append((rows, partial(alone._batches_in, 0, groups)))
        return parts

    def _only(self, index: int) -> "ParquetFiles":
        """One file, without the footers: those would be sent to a worker with every task."""
        alone = copy(self)
        alone.paths, alone._metadata = [self.paths[index].absolute()], [None]
        alone._keys, alone._text_columns = [self._keys[index]], [self._text_columns[index]]
        alone._stamps, alone._sizes = [self._stamps[index]], []
        return alone
