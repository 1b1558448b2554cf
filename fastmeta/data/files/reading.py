"""``read``: a file of any supported format as an Arrow table."""

import os
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from fastmeta.data.files.arff import ArffFile
from fastmeta.data.files.text import TextFile


def _read_csv(text: TextFile) -> pa.Table:
    data = b"".join(block.data for block in text.blocks())
    delimiter = max(",\t;", key=data.partition(b"\n")[0].decode().count)
    try:
        return csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(block_size=1 << 25),
            csv.ParseOptions(delimiter=delimiter),
            csv.ConvertOptions(
                null_values=["", "?", "NA", "NaN", "nan", "n/a", "N/A"],
                strings_can_be_null=True,
                auto_dict_encode=True,
                auto_dict_max_cardinality=1 << 30,
            ),
        )
    except pa.ArrowInvalid as error:
        raise text.error(None, str(error)) from None


def read(path: str | os.PathLike[str]) -> pa.Table:
    """Read a CSV, TSV, ARFF or Parquet file, compressed or not."""
    text = TextFile(Path(path))
    if text.start.startswith(b"PAR1"):
        from pyarrow import parquet

        return parquet.ParquetFile(text.path).read()
    if ".arff" in text.path.suffixes:
        file = ArffFile(text)
        batches = list(file.batches())
        return pa.Table.from_batches(batches, file.schema)
    return _read_csv(text)
