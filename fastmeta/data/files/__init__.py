"""Table files: CSV and its relatives, ARFF and Parquet."""

from fastmeta.data.files.reading import read
from fastmeta.data.files.report import detected_in, notes_of

__all__ = ["detected_in", "notes_of", "read"]
