"""LIBSVM and SVMlight files, which scikit-learn parses. A value that a row omits is 0."""

import io
import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from fastmeta.backends.host import memory_budget
from fastmeta.data.files.arrays import from_numpy
from fastmeta.data.files.batches import ReadBatches
from fastmeta.data.files.report import with_report
from fastmeta.data.files.text import BLOCK_BYTES, MAX_COLUMNS, TextFile, shown
from fastmeta.errors import check_budget
from fastmeta.progress import Report

_ROW = re.compile(rb"[-+.,\deE]+(?:\s+(?:qid|\d+):[-+.\w]+)*+")
_PAIR = re.compile(rb"\s(\w+:\S+)")
_CLOCK = re.compile(rb"[0-2]?\d:[0-5]\d")
_AS_SPARSE = "sklearn.datasets.load_svmlight_file gives a sparse matrix, which fastmeta takes."


def looks_like_libsvm(start: bytes) -> bool:
    rows = [row for line in start.split(b"\n")[:200] if (row := line.partition(b"#")[0].strip())]
    pairs = (pair for row in rows for pair in _PAIR.findall(row))
    return all(map(_ROW.fullmatch, rows[:10])) and not all(map(_CLOCK.fullmatch, pairs))


class LibsvmFile:
    """The stored values are in memory. Only the table, with its zeros, may be streamed."""

    def __init__(self, text: TextFile) -> None:
        from sklearn.datasets import load_svmlight_file

        content = b"".join(block.data for block in text.blocks())
        try:
            X, labels, queries = load_svmlight_file(
                io.BytesIO(content), zero_based=True, query_id=True
            )
        except (ValueError, OverflowError) as error:
            problem = f"a row is not one label and index:value pairs ({shown(str(error), 120)})."
            raise text.error(None, problem) from None
        if X.shape[1] > MAX_COLUMNS:
            problem = f"{X.shape[1]:,} columns are over the limit of {MAX_COLUMNS:,}."
            raise text.error(None, f"{problem} {_AS_SPARSE}")
        if 0 < len(queries) < len(labels):
            raise text.error(None, "only some rows have a qid. Give all of them one, or none.")
        first = 0 if 0 in X.indices else 1
        self._path, self._values, self.n_rows = text.path, X[:, first:], len(labels)
        is_whole = np.all(abs(labels) < 2**53) and not np.any(labels % 1)
        self._leading = {"label": labels.astype(np.int64) if is_whole else labels}
        self._leading |= {"qid": queries} if len(queries) else {}
        fields = [(name, pa.from_numpy_dtype(own.dtype)) for name, own in self._leading.items()]
        fields += [(f"column_{index}", pa.float64()) for index in range(first, X.shape[1])]
        self.schema = with_report(pa.schema(fields), {"format": "libsvm"})

    def read(self, limit: float, block_bytes: int, report: Report) -> pa.Table | None:
        size = 8 * self.n_rows * len(self.schema)
        if limit == math.inf:
            check_budget(f"{self._path}, with its zeros,", size, memory_budget(), _AS_SPARSE)
        if size > limit:
            return None
        return pa.Table.from_batches(self.batches(None, max(size, BLOCK_BYTES)), self.schema)

    def batches(self, names: Sequence[str] | None, block_bytes: int) -> Iterator[pa.RecordBatch]:
        step = max(block_bytes // (8 * len(self.schema)), 1)
        for start in range(0, self.n_rows, step):
            rows = slice(start, start + step)
            columns = [own[rows] for own in self._leading.values()]
            columns += list(self._values[rows].toarray("F").T)
            yield pa.RecordBatch.from_arrays([*map(from_numpy, columns)], schema=self.schema)

    def parts(self, part_bytes: int) -> list[tuple[int, ReadBatches]]:
        return []
