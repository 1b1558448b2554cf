"""Chooses the reader of a file."""

import logging
import math
import os
import sys
from pathlib import Path

import pyarrow as pa

from fastmeta.data.files.arff import ArffFile, looks_like_arff
from fastmeta.data.files.batches import TableFile
from fastmeta.data.files.delimited import CsvFile
from fastmeta.data.files.foreign import refuse_foreign
from fastmeta.data.files.libsvm import LibsvmFile, looks_like_libsvm
from fastmeta.data.files.options import ReadOptions, checked_options
from fastmeta.data.files.report import detected_in
from fastmeta.data.files.text import Lines, TextFile
from fastmeta.data.files.workbook import open_sheet
from fastmeta.progress import silent

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def _format_of(text: TextFile) -> str:
    suffixes = {suffix.lower() for suffix in text.path.suffixes[-2:]}
    if text.start.startswith(b"PAR1\x15") or text.path.suffix.lower() in (".parquet", ".pq"):
        return "parquet"
    if text.start.startswith(_WORKBOOKS):
        return "excel"
    refuse_foreign(text)
    head = next(text.blocks(1 << 16), Lines(b"", 1)).data
    if looks_like_arff(head) or (".arff" in suffixes and ".csv" not in suffixes):
        return "arff"
    return "libsvm" if looks_like_libsvm(head) else "csv"


def open_file(path: str | os.PathLike[str], options: ReadOptions) -> TableFile:
    """The reader of a file. Only its start has been read."""
    options, place = checked_options(options), Path(path).expanduser()
    content = None
    if not place.is_dir():
        text = TextFile(place, options.get("encoding"))
        found = options.get("format") or _format_of(text)
        if found == "excel":
            return open_sheet(text, options)
        if found == "libsvm":
            return LibsvmFile(text)
        if found != "parquet":
            return ArffFile(text) if found == "arff" else CsvFile(text, options)
        content = text.content_unless_plain()
    from fastmeta.data.files.parquet import ParquetFiles

    return ParquetFiles(place, content)


def read_quietly(path: str | os.PathLike[str], options: ReadOptions) -> pa.Table:
    """``read`` for callers that pass the notes on themselves."""
    file = open_file(path, options)
    table: pa.Table = file.read(math.inf, sys.maxsize, silent)
    if isinstance(file, CsvFile):
        file.refuse_unclear(unused=())
    logging.getLogger("fastmeta").info("Read %s as %s", path, detected_in(table.schema))
    return table
