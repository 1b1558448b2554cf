"""A Parquet file, or a folder of them."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from fastmeta.data.files.arrays import from_numpy, from_texts
from fastmeta.data.files.batches import ReadBatches, in_groups
from fastmeta.data.files.cells import LEVELS
from fastmeta.data.files.report import with_report
from fastmeta.data.files.row_groups import BUFFER_BYTES, read_groups, stream_groups
from fastmeta.data.files.text import file_error, shown
from fastmeta.progress import Report

# Parquet decodes so fast that holding more than this saves little time, and costs much memory.
MAX_BYTES_LOADED = 10**9
_RUN_BYTES = 64 << 20
_UNNAMED = re.compile(r"__index_level_\d+__|__null_dask_index__")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def _in_natural_order(path: Path) -> list[str | int]:
    """part.2 comes before part.10."""
    pieces = re.split(r"([0-9]+)", path.as_posix())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def _parts_in(folder: Path) -> list[Path]:
    """Names that start with _ or . are bookkeeping, by the convention of Spark and Arrow."""
    files = [
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(p[0] in "._" for p in path.relative_to(folder).parts)
    ]
    named = [path for path in files if {".parquet", ".parq", ".pq"} & {*path.suffixes}]
    if not (parts := named or [path for path in files if not path.suffix]):
        raise file_error(folder, None, "the folder holds no Parquet file. Name a file in it.")
    return sorted(parts, key=_in_natural_order)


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


def _row_labels(schema: pa.Schema) -> list[str]:
    """The unnamed index that pandas or Dask saves is no attribute."""
    stored = json.loads((schema.metadata or {}).get(b"pandas", "{}")).get("index_columns", [])
    return [name for name in stored if isinstance(name, str) and _UNNAMED.fullmatch(name)]


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _with_own_levels(batch: pa.RecordBatch, text_columns: list[str]) -> pa.RecordBatch:
    """Arrow gives a batch the levels of its whole row group, which may be a million."""
    if not text_columns:
        return batch
    arrays = dict(zip(batch.schema.names, batch.columns, strict=True))
    for name in arrays.keys() & text_columns:
        if len(arrays[name].dictionary) > batch.num_rows:
            arrays[name] = arrays[name].dictionary_decode().dictionary_encode()
    return pa.RecordBatch.from_arrays(list(arrays.values()), names=list(arrays))


class ParquetFiles:
    def __init__(self, path: Path, content: bytes | None = None) -> None:
        self.path, self._content = path, content
        self.paths = _parts_in(path) if path.is_dir() else [path]
        self._metadata, schemas = [], []
        for part in self.paths:
            with _damage_reported(part), parquet.ParquetFile(self._source(part)) as file:
                self._metadata.append(file.metadata)
                schemas.append(file.schema_arrow)
        self.n_rows = sum(metadata.num_rows for metadata in self._metadata)
        stored = self._common_schema(schemas)
        self._keys = [
            {name: value for name, value in self._keys_of(part).items() if name not in stored.names}
            for part in self.paths
        ]
        labels = _row_labels(schemas[0])
        fields = [
            (f.name, LEVELS if _is_text(f.type) else f.type) for f in stored if f.name not in labels
        ]
        names = dict.fromkeys(name for keys in self._keys for name in keys)
        fields += [(name, self._key_type(name)) for name in names]
        self.schema = with_report(pa.schema(fields), {"format": "parquet"})
        self._text_columns = [
            [field.name for field in schema if _is_text(field.type)] for schema in schemas
        ]

    def _source(self, part: Path) -> Path | pa.BufferReader:
        return part if self._content is None else pa.BufferReader(self._content)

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

    def _common_schema(self, schemas: list[pa.Schema]) -> pa.Schema:
        common = schemas[0]
        if len(set(common.names)) < len(common.names):
            twice = next(name for name in common.names if common.names.count(name) > 1)
            raise file_error(self.paths[0], None, f"{shown(twice)} names two columns. Rename one.")
        for part, schema in zip(self.paths[1:], schemas[1:], strict=True):
            fix = f"{self.paths[0].name}. Keep one table in a folder."
            if odd := sorted(set(schema.names) ^ set(common.names)):
                raise file_error(
                    part, None, f"column {shown(odd[0])} is not in both this and {fix}"
                )
            try:
                common = pa.unify_schemas([common, schema], promote_options="permissive")
            except pa.ArrowException as error:
                raise file_error(
                    part, None, f"{shown(str(error), 120)} between this and {fix}"
                ) from None
        return common

    def _bytes_in(self, index: int) -> list[int]:
        """Of each row group, once decoded. Encoded numbers may be far smaller than that."""
        width = sum(k.byte_width if pa.types.is_floating(k) else 8 for k in self.schema.types)
        groups = map(self._metadata[index].row_group, range(self._metadata[index].num_row_groups))
        return [max(group.num_rows * width, group.total_byte_size) for group in groups]

    @contextmanager
    def _open(self, index: int, *, streaming: bool) -> Iterator[parquet.ParquetFile]:
        with (
            _damage_reported(self.paths[index]),
            parquet.ParquetFile(
                self._source(self.paths[index]),
                metadata=self._metadata[index],
                read_dictionary=self._text_columns[index],
                pre_buffer=False,
                buffer_size=BUFFER_BYTES if streaming else 0,
                page_checksum_verification=True,
            ) as file,
        ):
            yield file

    def _conformed(self, batch: pa.RecordBatch, index: int, schema: pa.Schema) -> pa.RecordBatch:
        if batch.schema.equals(schema):
            return batch
        stored = dict(zip(batch.schema.names, batch.columns, strict=True))
        arrays = []
        for field in schema:
            if (array := stored.get(field.name)) is None:
                key = from_texts([self._keys[index].get(field.name)]).cast(field.type)
                array = key.take(from_numpy(np.zeros(batch.num_rows, np.int8)))
            arrays.append(array if array.type == field.type else array.cast(field.type, safe=False))
        return pa.RecordBatch.from_arrays(arrays, schema=schema)

    def read(self, limit: float, block_bytes: int, report: Report) -> pa.Table | None:
        if limit < math.inf:
            size = sum(sum(self._bytes_in(index)) for index in range(len(self.paths)))
            if size > min(limit, MAX_BYTES_LOADED):
                return None
        batches = []
        for index in range(len(self.paths)):
            with self._open(index, streaming=False) as file:
                sizes = self._bytes_in(index)
                for groups in in_groups(sizes, _RUN_BYTES):
                    stored = read_groups(file, groups, sum(sizes[k] for k in groups)).to_batches()
                    batches += [self._conformed(batch, index, self.schema) for batch in stored]
        return pa.Table.from_batches(batches, self.schema)

    def batches(self, names: Sequence[str] | None, block_bytes: int) -> Iterator[pa.RecordBatch]:
        for index in range(len(self.paths)):
            yield from self._batches_in(index, None, names, block_bytes)

    def _batches_in(
        self, index: int, groups: range | None, names: Sequence[str] | None, block_bytes: int
    ) -> Iterator[pa.RecordBatch]:
        schema = self.schema if names is None else pa.schema(map(self.schema.field, names))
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
            for groups in in_groups(self._bytes_in(index), part_bytes):
                rows = sum(metadata.row_group(group).num_rows for group in groups)
                parts.append((rows, partial(alone._batches_in, 0, groups)))
        return parts

    def _only(self, index: int) -> "ParquetFiles":
        """One file, without the footers: those would be sent to a worker with every task."""
        alone = copy(self)
        alone.paths, alone._metadata = [self.paths[index].absolute()], [None]
        alone._keys, alone._text_columns = [self._keys[index]], [self._text_columns[index]]
        return alone
