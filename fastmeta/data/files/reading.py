"""``read``: a file of any supported format as an Arrow table."""

import logging
import math
import os
import sys
from pathlib import Path
from typing import Unpack

import pyarrow as pa

from fastmeta.data.files.arff import ArffFile, looks_like_arff
from fastmeta.data.files.batches import TableFile
from fastmeta.data.files.delimited import CsvFile
from fastmeta.data.files.options import ReadOptions, checked_options
from fastmeta.data.files.report import detected_in, warn_about, warnings_of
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


def read(
    path: str | os.PathLike[str], *, stream: bool = False, **options: Unpack[ReadOptions]
) -> pa.Table:
    """Read a CSV, TSV, ARFF or Parquet file, or a folder of Parquet files.

    Whatever is not given is detected. Files may be compressed with gzip, bzip2, xz, zstd or zip.
    All options but ``format`` and ``encoding`` concern delimited text only.

    Parameters
    ----------
    path : str or path-like
    stream : bool
        Check the file but keep none of its rows, and return a stream in place of the table. It has
        ``schema``, ``num_rows`` and ``batches()``, and is accepted wherever a path is. This is how
        a file larger than memory gets the options below.
    format : "csv", "arff" or "parquet"
    encoding : str
        UTF-8, UTF-16, UTF-32 and Windows-1252 are detected.
    delimiter : str
        " " stands for any run of spaces and tabs.
    quote : '"', "'" or ""
    escaped : bool
        Whether a quote in a value has a backslash before it, instead of being doubled.
    decimal : "." or ","
    header : bool
        Whether the first row names the columns. If not they are column_0, column_1 and so on.
    skip_rows : int
        Lines to pass over at the start.
    skip_footer : int
        Rows to leave out at the end; 0 keeps a row of totals.
    missing : list of str
        What stands for a missing value besides an empty cell, in place of ``?``, ``NA`` and others.
    dayfirst : bool
        Whether 01/02/2024 is in February. Needed only if no date in the file shows it.
    text : list of str
        Columns to keep as text, such as codes with leading zeros.

    Returns
    -------
    pyarrow.Table
        Nominal columns are dictionary-typed, dates are timestamps and missing values are null.
        The schema's metadata holds what was detected, as JSON under ``b"fastmeta"``.

    Raises
    ------
    ValueError
        If the file is damaged, ragged or ambiguous. The message names the file, line and fix.

    Warns
    -----
    FileWarning
        If content was left out, such as a word among numbers or a row of totals.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp()) / "trees.csv"
    >>> _ = path.write_text("Survey\\n\\nkind;height\\noak;21,5\\nash;n/a\\n")
    >>> read(path).to_pydict()
    {'kind': ['oak', 'ash'], 'height': [21.5, None]}
    """
    if stream:
        from fastmeta.data.tables import open_table

        return open_table(path, options, stream=True)
    table = read_quietly(path, options)
    warn_about(path, warnings_of(table.schema))
    return table
