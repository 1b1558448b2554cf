"""Sums over the rows of each level of the qualitative attributes, in groups of the rows."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol import moments as fields
from fastmeta.backends.protocol.moments import MomentKernels
from fastmeta.backends.protocol.tiles import TileKernels
from fastmeta.engine.block import Block
from fastmeta.engine.fold import Tally
from fastmeta.engine.scheduler import Plan, Summaries, tally_of
from fastmeta.summaries.information import HEAVY_TABLE
from fastmeta.summaries.moments import Floats


class _LevelSumTally(Tally):
    def __init__(
        self, backend: Backend, sizes: list[int], groups: Array, n_groups: int, terms: Array
    ) -> None:
        super().__init__(backend)
        self.groups, self.n_groups, self.terms = groups, n_groups, terms
        self.sums = [backend.xp.zeros((len(terms), size * n_groups)) for size in sizes]
        self.nbytes = sum(sums.nbytes for sums in self.sums)
        self.heavy = self.nbytes > 8 * HEAVY_TABLE

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "groups": None, "terms": None}  # A tally that travels is only merged.

    def end_block(self, block: Block) -> None:
        xp, first = self.backend.xp, block.first_row
        rows = slice(first, first + block.rows.stop - block.rows.start)
        groups = xp.asarray(self.groups[rows])[block.order].astype(np.int64)
        terms = xp.take(xp.asarray(self.terms[:, rows]), block.order, axis=1)
        for tile in block.code_tiles():
            for sums, codes in zip(self.sums[tile.columns], tile.values, strict=True):
                self._add(sums, codes.astype(np.int64) * self.n_groups + groups, terms)

    def _add(self, sums: Array, keys: Array, terms: Array) -> None:
        backend, xp = self.backend, self.backend.xp
        if backend.device is None:
            for own, line in zip(sums, terms, strict=True):
                np.add.at(own, keys, line)
            return
        # Atomics would add in another order each time. The moments of sorted runs do not.
        keys, labels = xp.unique(keys, return_inverse=True)
        order, starts = backend.kernels(TileKernels).group_by_class(
            labels.astype(np.int32), len(keys)
        )
        state = xp.zeros((len(terms), len(keys), fields.N_FIELDS))
        tile = xp.ascontiguousarray(terms[:, order])
        backend.kernels(MomentKernels).add_moments(tile, starts, xp.ones(len(terms)), state)
        sums[:, keys] += state[..., fields.COUNT] * state[..., fields.MEAN]

    def merge(self, later: Self) -> None:
        for ours, theirs in zip(self.sums, later.sums, strict=True):
            ours += theirs


def level_sums(
    data: Summaries, groups: NDArray[np.int32], n_groups: int, terms: Floats
) -> Plan[list[Floats]]:
    """For each attribute, (terms, levels, groups) on the host. The last level is the missing one.

    ``groups`` and each line of ``terms`` have a value for every row. Unlabelled rows do not count.
    """
    if not (sizes := [len(levels) + 1 for levels in data.schema.levels]):
        return []
    tally = yield from tally_of(_LevelSumTally, sizes, groups, n_groups, terms)
    return [data.backend.to_host(sums).reshape(len(terms), -1, n_groups) for sums in tally.sums]
