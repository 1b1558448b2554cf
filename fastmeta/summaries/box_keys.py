"""The pass that gives each complete row the keys of its cells, and the counting of those keys."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.boxes import BoxKernels
from fastmeta.errors import check_budget
from fastmeta.summaries.block import Block, Tile
from fastmeta.summaries.complete import CompleteRows, GapTally
from fastmeta.summaries.fold import TRIFLE, allowance
from fastmeta.summaries.plans import Plan, Summaries, tally_of

USUAL_KEY_BYTES = 320 * 10**6


class KeyRequest(NamedTuple):
    depth: int
    """Levels 1 to ``depth`` come from one interleaved key; 0 for none."""
    hashed: tuple[int, ...]
    """The levels that get a hashed key each."""


def _salts(size: int) -> Array:
    """Odd multipliers without structure: the SplitMix64 sequence."""
    z = np.arange(1, size + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31) | np.uint64(1)


class KeyTally(GapTally):
    """``pieces[k]`` lists the blocks' arrays of key k: the interleaved one, then the hashed."""

    def __init__(self, backend: Backend, rows: CompleteRows, request: KeyRequest) -> None:
        upload = backend.xp.asarray
        super().__init__(
            backend, upload(rows.required.astype(np.int32)) if rows.required.any() else None
        )
        self.request, self.n_axes = request, rows.n_axes
        self.frame, self.salts = upload(rows.frame), upload(_salts(len(rows.frame)))
        self.axes = upload(np.cumsum(rows.frame[:, 2] > 0, dtype=np.int64) - 1)
        self.levels = upload(np.array(request.hashed, np.int64))
        self.pieces: list[list[Array]] = [[] for _ in range(bool(request.depth) + len(self.levels))]
        self.keys: Array = None

    def start_block(self, block: Block) -> None:
        super().start_block(block)
        self.keys = self.backend.xp.zeros((len(self.pieces), block.n_rows), np.uint64)

    def add_tile(self, tile: Tile) -> None:
        super().add_tile(tile)
        kernels, own, depth = self.backend.kernels(BoxKernels), tile.columns, self.request.depth
        if depth:
            kernels.add_interleaved_keys(
                tile.values, self.frame[own], self.axes[own], self.n_axes, depth, self.keys[0]
            )
        if self.request.hashed:
            hashed = self.keys[1:] if depth else self.keys
            kernels.add_hashed_keys(
                tile.values, self.frame[own], self.salts[own], self.levels, hashed
            )

    def end_block(self, block: Block) -> None:
        keys = self.keys if self.weights is None else self.keys[:, self.marks == 0]
        for k, pieces in enumerate(self.pieces):
            pieces.append(keys[k])
        self.keys = None

    def merge(self, later: Self) -> None:
        for ours, theirs in zip(self.pieces, later.pieces, strict=True):
            ours += theirs

    def squared_counts(self) -> Iterator[dict[int, int]]:
        """S2 by level, a key at a time: a caller that has seen enough saves the other sorts."""
        depth, kernels = self.request.depth, self.backend.kernels(BoxKernels)
        shifts = [{level: 0} for level in self.request.hashed]
        if depth:
            shifts.insert(
                0, {level: (depth - level) * self.n_axes for level in range(1, depth + 1)}
            )
        for pieces, by_level in zip(self.pieces, shifts, strict=True):
            keys = self.backend.xp.concatenate(pieces)
            kernels.sort_keys(keys)
            wanted = self.backend.xp.asarray(np.array(list(by_level.values()), np.int64))
            sums = self.backend.to_host(kernels.squared_runs(keys, wanted))
            yield dict(zip(by_level, sums.tolist(), strict=True))


def keys_a_pass(data: Summaries, rows: CompleteRows, wanted: int) -> int:
    """How many keys for every row fit in memory at once, beside the copy that is sorted."""
    size = 8 * rows.n_rows
    if 2 * size > TRIFLE:
        way_out = "Raise the budget, or leave fractal_dimension out of the measures."
        check_budget(
            f"Box counting {rows.n_rows:,} rows", 2 * size, data.backend.memory_budget(), way_out
        )
    room = min(size * wanted, max(USUAL_KEY_BYTES, 3 * size))
    return max(allowance(data.backend, room, 1 / 2) // size, 1)


def count_keys(
    data: Summaries, rows: CompleteRows, request: KeyRequest
) -> Plan[Iterator[dict[int, int]]]:
    tally = yield from tally_of(KeyTally, rows, request)
    return tally.squared_counts()
