"""The levels' counts by class. With many classes most are 0, and only the others are kept."""

from typing import Self

import numpy as np
from scipy import sparse

from fastmeta.backends import Array, Backend, host
from fastmeta.engine.block import Block
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import allowance, check_memory
from fastmeta.engine.scheduler import Plan, Summaries, need, summary, tally_of
from fastmeta.summaries.information import Tables, level_tables

BYTES_PER_CELL = 32


class _CellTally(Tally):
    heavy = True

    def __init__(self, backend: Backend, offsets: Array, n_groups: int) -> None:
        super().__init__(backend)
        self.offsets = backend.to_host(offsets)
        self.counts = sparse.csr_array((self.offsets[-1], n_groups), dtype=np.int64)

    def end_block(self, block: Block) -> None:
        sizes = np.diff(self.backend.to_host(block.starts))
        classes = np.repeat(np.arange(len(sizes)), sizes)
        for tile in block.code_tiles():
            lines = self.backend.to_host(tile.values) + self.offsets[tile.columns, None]
            cells = lines.ravel(), np.tile(classes, len(lines))
            self._add(sparse.csr_array((np.ones(lines.size, np.int64), cells), self.counts.shape))

    def merge(self, later: Self) -> None:
        self._add(later.counts)

    def _add(self, counts: sparse.csr_array) -> None:
        what = "Counting {:,} levels in {:,} classes".format(*counts.shape)
        way_out = "Raise the budget, or leave identifier columns out with ignore=."
        check_memory(host, what, BYTES_PER_CELL * (self.counts.nnz + counts.nnz), way_out)
        self.counts += counts


@summary
def levels_by_class(data: Summaries) -> Plan[Tables]:
    """``level_tables``, with a CSR array for counts that would take much of the budget."""
    offsets = np.cumsum([0, *(len(levels) + 1 for levels in data.schema.levels)])
    n_groups = data.schema.n_groups
    size = BYTES_PER_CELL * int(offsets[-1]) * n_groups
    if n_groups <= 2 or allowance(data.backend, size, 1 / 2) == size:
        return (yield from need(level_tables))
    tally = yield from tally_of(_CellTally, data.backend.xp.asarray(offsets), n_groups)
    return Tables(tally.counts, offsets)
