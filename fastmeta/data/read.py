"""``read``: a file of any supported format as an Arrow table."""

import os
from typing import Unpack

import pyarrow as pa

from fastmeta.data.files import ReadOptions, read_quietly
from fastmeta.data.files.report import warn_about, warnings_of
from fastmeta.data.tables import open_table


def read(
    path: str | os.PathLike[str], *, stream: bool = False, **options: Unpack[ReadOptions]
) -> pa.Table:
    """Read a CSV, TSV, ARFF, LIBSVM or Parquet file, a workbook, or a folder of Parquet files.

    Whatever is not given is detected. Files may be compressed with gzip, bzip2, xz, zstd or zip.
    All options but ``format`` and ``encoding`` concern delimited text and workbooks only.

    Parameters
    ----------
    path : str or path-like
    stream : bool
        Check the file but keep none of its rows, and return a stream in place of the table. It has
        ``schema``, ``num_rows`` and ``batches()``, and is accepted wherever a path is. This is how
        a file larger than memory gets the options below.
    format : "csv", "arff", "parquet", "libsvm" or "excel"
    sheet : str
        Of a workbook; by default the first that is visible and not empty.
    encoding : str
        Any of Python's. Unicode's, and the code pages in common use, are detected.
    delimiter : str
        " " stands for any run of spaces and tabs.
    quote : '"', "'" or ""
    escaped : bool
        Whether a quote in a value has a backslash before it, instead of being doubled.
    decimal : "." or ","
    header : bool
        Whether the first row names the columns. If not they are column_0, column_1 and so on.
    header_rows : int
        How many rows together name the columns.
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
        return open_table(path, options, stream=True)
    table = read_quietly(path, options)
    warn_about(path, warnings_of(table.schema))
    return table
