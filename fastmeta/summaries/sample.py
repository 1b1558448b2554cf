"""A few evenly spaced rows. They steer exact passes, and have no say in any result."""

from typing import Self, cast

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.cpu import CpuBackend
from fastmeta.backends.devices import to_host
from fastmeta.backends.protocol.tiles import TileKernels
from fastmeta.data.source import MemorySource
from fastmeta.data.values import Columns, Matrix, Values, as_floats
from fastmeta.engine.block import Block, spans
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import allowance
from fastmeta.engine.scheduler import Plan, Summaries, need, summary, tally_of
from fastmeta.summaries.moments import Floats

SAMPLE_ROWS = 2000
STRETCHES = 8
STRIP_COLUMNS = 64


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


def _wanted_rows(data: Summaries) -> int:
    n_rows, n_columns = data.schema.n_rows, data.schema.n_quantitative
    size = allowance(data.backend, 8 * n_columns * min(SAMPLE_ROWS, n_rows // 16), 1 / 32)
    return max(size // (8 * n_columns), 1)


def _every(step: int, values: Values) -> Floats | None:
    """Every ``step``-th row, if those can be picked without converting the others."""
    picked: Array
    if isinstance(values, Matrix):
        picked = to_host(Matrix(values.array[::step], values.columns).strip(slice(None))).T
    elif isinstance(values, Columns) and all(isinstance(c, np.ndarray) for c in values.columns):
        picked = [as_floats(c[values.start : values.stop : step]) for c in values.columns]
    else:
        return None
    return np.array(picked, np.float64, order="C")


@summary
def row_sample(data: Summaries) -> Plan[Floats]:
    """(quantitative attributes, rows), on the host."""
    source, schema = data.source, data.schema
    step = schema.n_rows // _wanted_rows(data) | 1  # An odd stride seldom aliases.
    in_memory = isinstance(source, MemorySource) and not schema.target.n_unlabelled
    if in_memory and (sample := _every(step, cast(MemorySource, source).chunk.values)) is not None:
        return sample
    tally = yield from tally_of(SampleTally, step, schema.n_quantitative)
    return data.backend.to_host(data.backend.xp.concatenate(tally.pieces, axis=1))


@summary
def early_sample(data: Summaries) -> Plan[Floats]:
    """Like ``row_sample``, but from a few stretches of a file where that saves a pass."""
    stretches = None if row_sample in data.known else getattr(data.source, "stretches", None)
    host, pieces = CpuBackend(), []
    for values, n_rows in stretches(STRETCHES) if stretches else ():
        order = np.arange(0, n_rows, n_rows * STRETCHES // _wanted_rows(data) | 1, dtype=np.int32)
        strips = (values.strip(columns) for columns in spans(values.n_columns, STRIP_COLUMNS))
        pieces.append(np.vstack([host.kernels(TileKernels).load(own, order) for own in strips]))
    return np.hstack(pieces) if pieces else (yield from need(row_sample))
