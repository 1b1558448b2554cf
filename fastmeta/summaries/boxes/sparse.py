"""Box counting of a sparse table: a row's key is how it differs from a row of zeros."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fastmeta.backends.protocol.boxes import FINEST_LEVEL
from fastmeta.summaries.boxes.complete import CompleteRows, gap_marks
from fastmeta.summaries.entries.table import Entries


def squared_counts(
    table: Entries, rows: CompleteRows, salts: Any, levels: Iterable[int]
) -> Iterator[dict[int, int]]:
    """S2 for one level after another, with cells and hashes as in ``protocol/boxes.py``."""
    table = table.of_rows(gap_marks(table, rows.required) == 0)
    used = rows.frame[table.columns, 2] > 0
    columns = table.columns[used]
    starts = np.searchsorted(table.rows[used], np.arange(table.n_rows + 1))
    scale, low, span = rows.frame.T
    span = np.where(span > 0, span, 1.0)
    stored = _positions((table.values[used] * scale[columns] - low[columns]) / span[columns])
    zeros = _positions(np.clip(-low, 0, span) / span)  # Outside the frame, no row has a zero.
    for level in levels:
        steps = (_mixed(stored, level) - _mixed(zeros, level)[columns]) * salts[columns]
        keys = np.diff(np.append(np.uint64(0), np.cumsum(steps))[starts])
        yield {level: int((np.unique(keys, return_counts=True)[1] ** 2).sum())}


def _positions(unit: Any) -> Any:
    return (unit * (2.0**52 - 2.0**32)).astype(np.uint64)


def _mixed(positions: Any, level: int) -> Any:
    cells = positions >> np.uint64(FINEST_LEVEL - level)
    return cells ^ cells >> np.uint64(29)
