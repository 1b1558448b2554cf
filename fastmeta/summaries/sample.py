"""A few evenly spaced rows. They steer exact passes, and have no say in any result."""

from typing import Self

from fastmeta.backends import Array, Backend
from fastmeta.engine.block import Block
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import allowance
from fastmeta.engine.scheduler import Plan, Summaries, summary, tally_of

SAMPLE_ROWS = 2000


class SampleTally(Tally):
    """Every ``step``-th row."""

    is_sampling_pass = True

    def __init__(self, backend: Backend, step: int, n_columns: int) -> None:
        super().__init__(backend)
        self.step, self.n_columns = step, n_columns
        self.order: Array = None
        self.pieces: list[Array] = []

    def start_block(self, block: Block) -> None:
        self.order = block.order[-block.first_row % self.step :: self.step].copy()
        self.pieces.append(self.backend.xp.empty((self.n_columns, len(self.order))))

    def add_strip(self, block: Block, columns: slice) -> None:
        if len(self.order):
            self.pieces[-1][columns] = block.load(columns, self.order)

    def merge(self, later: Self) -> None:
        self.pieces += later.pieces


@summary
def row_sample(data: Summaries) -> Plan[Array]:
    """(quantitative attributes, rows), on the back end."""
    xp, n_rows, n_columns = data.backend.xp, data.schema.n_rows, data.schema.n_quantitative
    size = allowance(data.backend, 8 * n_columns * min(SAMPLE_ROWS, n_rows // 16), 1 / 32)
    step = n_rows // max(size // (8 * n_columns), 1) | 1  # An odd stride seldom aliases.
    tally = yield from tally_of(SampleTally, step, n_columns)
    return xp.concatenate(tally.pieces, axis=1)
