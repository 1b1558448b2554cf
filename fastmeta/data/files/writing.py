"""Writes a table a batch at a time. The file appears whole or not at all."""

import errno
import gzip
import os
import secrets
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fastmeta.data.files.arrays import from_texts
from fastmeta.data.files.report import without_report
from fastmeta.data.files.text import file_error

# A cell that starts like a formula, unless it is only a signed amount or a lone sign.
_FORMULA = r"^\s*[=+\-@\t\r]"
_HARMLESS = r"^[+-]?[$€£¥₹]?(?:[\d.,]*%?|\d+[.,]?\d*[eE][+-]?\d+)$"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"
_ROW_GROUP_BYTES = 64 << 20


@contextmanager
def _named_if_full(path: str | os.PathLike[str]) -> Iterator[None]:
    """The error of a write does not say which file it was."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and not error.filename:
            error.filename = os.fspath(path)
        raise


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of ``path`` only if the block ends without an error."""
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():  # A pipe or a device must stay what it is.
        with _named_if_full(path), target.open("wb") as stream:
            yield stream
        return
    target = target.resolve()
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        stream = draft.open("xb")
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with _named_if_full(path), stream:
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield stream
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _as_plain_text(texts: pa.Array, terminal: bool) -> pa.Array:
    """A leading apostrophe is how a spreadsheet is told that a cell is text."""
    if terminal:
        texts = pc.replace_substring_regex(texts, _CONTROL, "\ufffd")
    risky = pc.and_not(
        pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _HARMLESS)
    )
    return pc.if_else(risky, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def _for_csv(batch: pa.RecordBatch, terminal: bool) -> pa.RecordBatch:
    arrays = []
    for name, array in zip(batch.schema.names, batch.columns, strict=True):
        if pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        if pa.types.is_nested(array.type):
            raise ValueError(f"Column {name!r} holds {array.type}. Write Parquet instead of CSV.")
        if "string" in str(array.type) or "binary" in str(array.type):
            array = _as_plain_text(array.cast(pa.string()), terminal)
        arrays.append(array)
    names = _as_plain_text(from_texts(batch.schema.names), terminal).to_pylist()
    return pa.RecordBatch.from_arrays(arrays, names=names)


def _write_csv(batches: Iterator[pa.RecordBatch], stream: Any, delimiter: str = ",") -> None:
    for index, batch in enumerate(batches):
        plain = _for_csv(batch, stream.isatty())
        if plain.num_columns == 1 and plain.column(0).null_count:  # Or it would be a blank line.
            filled = plain.column(0).cast(pa.string()).fill_null(from_texts([""])[0])
            plain = pa.RecordBatch.from_arrays([filled], names=plain.schema.names)
        text = pa.BufferOutputStream()
        csv.write_csv(plain, text, csv.WriteOptions(include_header=not index, delimiter=delimiter))
        stream.write(text.getvalue())


def _write_parquet(batches: Iterator[pa.RecordBatch], stream: Any) -> None:
    from pyarrow import parquet

    group = [next(batches)]
    schema = without_report(group[0].schema)
    # A dictionary of measurements costs time and saves nothing.
    coded = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with parquet.ParquetWriter(stream, schema, use_dictionary=coded) as writer:
        size = group[0].nbytes
        for batch in batches:
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group, schema))
                group, size = [], 0
            group.append(batch)
            size += batch.nbytes
        writer.write_table(pa.Table.from_batches(group, schema))


def check_output(path: str | os.PathLike[str]) -> str:
    """The format that a name asks for. Call it before long work, so that a typo costs nothing."""
    place = Path(path).expanduser()
    suffix = Path(place.name.lower().removesuffix(".gz")).suffix
    if place.is_dir():
        raise file_error(place, None, "this is a folder. Name a file in it.")
    if not place.parent.is_dir():
        raise file_error(place, None, "its folder does not exist. Create it first.")
    if suffix in (".parquet", ".pq") and place.suffix.lower() != ".gz":
        return "parquet"
    if suffix not in (".csv", ".tsv", ".txt", ""):
        raise file_error(place, None, "name it .csv, .tsv, .csv.gz, .tsv.gz or .parquet.")
    return "tsv" if suffix == ".tsv" else "csv"


def write_table(
    batches: Iterable[pa.RecordBatch] | pa.Table, path: str | os.PathLike[str] | None
) -> None:
    """Write batches of one schema in the format that ``path`` names, or as CSV to stdout for None.

    There must be at least one batch, which may be empty. ``path`` may be the file being read.
    """
    if isinstance(batches, pa.Table):
        empty = pa.RecordBatch.from_arrays(
            [pa.nulls(0, k) for k in batches.schema.types], schema=batches.schema
        )
        batches = batches.to_batches(1 << 16) or [empty]
    if path is None or path == "-":
        with _named_if_full("stdout"):
            sys.stdout.flush()
            _write_csv(iter(batches), sys.stdout.buffer)
            sys.stdout.buffer.flush()
        return
    kind = check_output(path)
    with replacing(path) as stream, ExitStack() as stack:
        sink: Any = stream
        if str(path).lower().endswith(".gz"):
            sink = stack.enter_context(gzip.GzipFile("", "wb", 3, stream, mtime=0))
        if kind == "parquet":
            _write_parquet(iter(batches), sink)
        else:
            _write_csv(iter(batches), sink, "\t" if kind == "tsv" else ",")
