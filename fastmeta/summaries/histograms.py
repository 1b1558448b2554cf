"""Counts of chosen attributes between given edges, by class or by bin of a continuous target."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.counting import CountingKernels
from fastmeta.data.values import Indices
from fastmeta.engine.block import Block, Tile
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import allowance, check_memory
from fastmeta.engine.scheduler import Plan, Summaries, summary, tally_of
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.attributes import responses_of

Counts = NDArray[np.int64]

BYTES_PER_RESPONSE = 32


@dataclass(frozen=True)
class Cuts:
    """What to count. Attributes go by their ascending places among those of their kind."""

    numeric: Indices
    edges: Floats
    """A line for each of ``numeric``. A value's cell is the number of edges strictly below it."""
    nominal: Indices = field(default_factory=lambda: np.zeros(0, np.intp))
    target_edges: Floats | None = None
    """The groups are then the cells of a continuous target, and not the classes."""


class Histograms(NamedTuple):
    numeric: Counts
    """(attributes, cells + 1, groups), the missing last."""
    nominal: list[Counts]
    """Each (levels + 1, groups), likewise."""


class _HistogramTally(Tally):
    def __init__(self, backend: Backend, cuts: Cuts, offsets: Array, n_groups: int) -> None:
        super().__init__(backend)
        xp, n_lines = backend.xp, int(backend.to_host(offsets)[-1])
        self.cuts, self.offsets, self.edges = cuts, xp.asarray(offsets), xp.asarray(cuts.edges)
        self.counts = xp.zeros((n_lines, n_groups), np.int64)
        self.nbytes = self.counts.nbytes
        self.heavy = allowance(backend, self.nbytes, 1 / 16) < self.nbytes
        self.groups: Array = None

    def start_block(self, block: Block) -> None:
        if self.cuts.target_edges is not None:
            xp, search = self.backend.xp, self.backend.kernels(CountingKernels).search_rows
            values = xp.asarray(responses_of(block))[block.order]
            self.groups = search(xp.asarray(self.cuts.target_edges[None]), values[None])

    def _pick(self, chosen: Indices, tile: Tile) -> tuple[slice, Array]:
        own = slice(*np.searchsorted(chosen, [tile.columns.start, tile.columns.stop]).tolist())
        if own.stop - own.start == len(tile.values):
            return own, tile.values
        return own, tile.values[self.backend.xp.asarray(chosen[own] - tile.columns.start)]

    def add_strip(self, block: Block, columns: slice) -> None:
        xp, chosen = self.backend.xp, self.cuts.numeric
        if ((columns.start <= chosen) & (chosen < columns.stop)).any():
            own, values = self._pick(chosen, block.tile(columns))
            if xp.isinf(values).any():
                values = xp.where(xp.isinf(values), np.nan, values)
            cells = self.backend.kernels(CountingKernels).search_rows(self.edges[own], values)
            self._count(cells, block.starts, own.start)

    def end_block(self, block: Block) -> None:
        for tile in block.code_tiles() if len(self.cuts.nominal) else ():
            own, codes = self._pick(self.cuts.nominal, tile)
            if len(codes):
                self._count(codes, block.starts, len(self.cuts.numeric) + own.start)
        self.groups = None

    def _count(self, cells: Array, starts: Array, first: int) -> None:
        offsets, counts = self.offsets[first : first + len(cells) + 1], self.counts
        if self.groups is not None:
            cells *= counts.shape[1]
            cells += self.groups
            offsets, counts = offsets * counts.shape[1], counts.reshape(-1, 1)
        self.backend.kernels(CountingKernels).add_codes(cells, starts, offsets, counts)

    def merge(self, later: Self) -> None:
        self.counts += later.counts


def histograms(data: Summaries, cuts: Cuts) -> Plan[Histograms]:
    schema, (n_numeric, n_edges) = data.schema, cuts.edges.shape
    n_groups = schema.n_groups if cuts.target_edges is None else len(cuts.target_edges) + 1
    sizes = [n_edges + 2] * n_numeric + [len(schema.levels[k]) + 1 for k in cuts.nominal.tolist()]
    offsets = np.cumsum([0, *sizes], dtype=np.int64)
    counts = np.zeros((0, n_groups), np.int64)
    if sizes:
        what = f"Counting {offsets[-1]:,} cells in {n_groups:,} groups"
        check_memory(data.backend, what, 32 * int(offsets[-1]) * n_groups, "Raise the budget.")
        tally = yield from tally_of(_HistogramTally, cuts, offsets, n_groups)
        counts = data.backend.to_host(tally.counts)
    numeric, *nominal, _ = np.split(counts, offsets[n_numeric:])
    return Histograms(numeric.reshape(n_numeric, n_edges + 2, n_groups), nominal)


class _ResponseTally(Tally):
    def __init__(self, backend: Backend, step: int) -> None:
        super().__init__(backend)
        self.step, self.pieces = step, [np.zeros(0)]

    def end_block(self, block: Block) -> None:
        own = responses_of(block)[-block.first_row % self.step :: self.step]
        self.pieces.append(own[np.isfinite(own)])

    def merge(self, later: Self) -> None:
        self.pieces += later.pieces


@summary
def sorted_responses(data: Summaries) -> Plan[Floats]:
    """A continuous target, on the host. Of evenly spaced rows, if all would not fit the budget."""
    size = BYTES_PER_RESPONSE * data.schema.n_rows
    step = -(-size // allowance(data.backend, size, 1 / 8))
    return np.sort(np.concatenate((yield from tally_of(_ResponseTally, step)).pieces))
