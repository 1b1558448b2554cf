"""Table files: CSV and its relatives, ARFF, LIBSVM, workbooks and Parquet."""

from fastmeta.data.files.options import ReadOptions
from fastmeta.data.files.reading import read_quietly
from fastmeta.data.files.report import detected_in, notes_of
from fastmeta.data.files.writing import check_output, replacing, write_table

__all__ = [
    "ReadOptions",
    "check_output",
    "detected_in",
    "notes_of",
    "read_quietly",
    "replacing",
    "write_table",
]
