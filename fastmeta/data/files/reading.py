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
from fastmeta.data.files.options import ReadOptions, checked_options
from fastmeta.data.files.report import detected_in
from fastmeta.data.files.text import TextFile
from fastmeta.progress import silent

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "a spreadsheet or document. Save it as CSV",
    b"\x93NUMPY": "a NumPy array. Open it with numpy.load(path, mmap_mode='r')",
    b"ARROW1": "an Arrow file. Open it with pyarrow.feather.read_table",
    b"SQLite format 3": "a database. Export a table as CSV or Parquet",
    b"%PDF-": "a PDF document, not a table",
    b"<!doctype html": "a web page, not a table. Download the raw file",
    b"<html": "a web page, not a table. Download the raw file",
    b"<?xml": "XML. Convert it to CSV or Parquet",
    b'{"': "JSON. Convert it to CSV or Parquet",
    b'[{"': "JSON. Convert it to CSV or Parquet",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the file with git lfs pull",
}


def _format_of(text: TextFile) -> str:
    suffixes = {suffix.lower() for suffix in text.path.suffixes[-2:]}
    if text.start.startswith(b"PAR1\x15") or text.path.suffix.lower() in (".parquet", ".pq"):
        return "parquet"
    start = b"".join(text.start.removeprefix(b"\xef\xbb\xbf")[:200].lower().split())
    for magic, what in _OTHER_FORMATS.items():
        if start.startswith(b"".join(magic.lower().split())):
            raise text.error(None, f"this is {what}.")
    head = next(text.blocks(1 << 16), None)
    is_arff = ".arff" in suffixes and ".csv" not in suffixes
    return "arff" if is_arff or (head and looks_like_arff(head.data)) else "csv"


def open_file(path: str | os.PathLike[str], options: ReadOptions) -> TableFile:
    """The reader of a file. Only its start has been read."""
    options, place = checked_options(options), Path(path).expanduser()
    content = None
    if not place.is_dir():
        text = TextFile(place, options.get("encoding"))
        found = options.get("format") or _format_of(text)
        if found != "parquet":
            return ArffFile(text) if found == "arff" else CsvFile(text, options)
        content = text.content_unless_plain()
    from fastmeta.data.files.parquet import ParquetFiles

    return ParquetFiles(place, content)


def read_quietly(path: str | os.PathLike[str], options: ReadOptions) -> pa.Table:
    """``read`` for callers that pass the notes on themselves."""
    table: pa.Table = open_file(path, options).read(math.inf, sys.maxsize, silent)
    logging.getLogger("fastmeta").info("Read %s as %s", path, detected_in(table.schema))
    return table
