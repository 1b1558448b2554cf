"""The pass that gives each complete row the keys of its cells, and the counting of those keys."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.boxes import BoxKernels
from fastmeta.backends.protocol.scan import AddHashedKeys, AddInterleavedKeys, Reader
from fastmeta.data.lazy import is_partitioned
from fastmeta.data.source import MemorySource
from fastmeta.engine.block import Block, lines
from fastmeta.engine.memory import allowance
from fastmeta.engine.scheduler import Plan, Summaries, need, tally_of
from fastmeta.summaries.boxes import sparse
from fastmeta.summaries.boxes.complete import CompleteRows, GapTally
from fastmeta.summaries.boxes.key_spool import Run, Spool
from fastmeta.summaries.entries.table import entries, is_sparse

USUAL_KEY_BYTES = 320 * 10**6
SPILL_BYTES = 64 * 10**6


class KeyRequest(NamedTuple):
    depth: int
    """Levels 1 to ``depth`` come from one interleaved key; 0 for none."""
    hashed: tuple[int, ...]
    """The levels that get a hashed key each."""

    @property
    def n_keys(self) -> int:
        return bool(self.depth) + len(self.hashed)


@lru_cache(maxsize=16)
def salts_of(size: int) -> Array:
    """Odd multipliers without structure: the SplitMix64 sequence."""
    z = np.arange(1, size + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31) | np.uint64(1)


class KeyTally(GapTally):
    """``pieces[k]`` lists the blocks' arrays of key k: the interleaved one, then the hashed.

    With a ``spool``, they go to disk as sorted runs whenever they fill their share of memory.
    """

    def __init__(
        self, backend: Backend, rows: CompleteRows, request: KeyRequest, spool: Spool | None = None
    ) -> None:
        upload = backend.xp.asarray
        super().__init__(
            backend, upload(rows.required.astype(np.int32)) if rows.required.any() else None
        )
        self.request, self.n_axes, self.spool = request, rows.n_axes, spool
        self.frame = upload(rows.frame)
        if request.depth:
            self.axes = upload(np.cumsum(rows.frame[:, 2] > 0, dtype=np.int64) - 1)
        if request.hashed:
            self.salts = upload(salts_of(len(rows.frame)))
            self.levels = upload(np.array(request.hashed, np.int64))
        self.pieces: list[list[Array]] = [[] for _ in range(request.n_keys)]
        self.runs: list[list[Run]] = [[] for _ in self.pieces]
        self.n_held = 0
        self.keys: Array = None
        self.sums: list[list[int]] | None = None
        """S2 for each key and shift, where a cluster has done the counting."""

    def start_block(self, block: Block) -> None:
        super().start_block(block)
        self.keys = self.backend.xp.zeros((len(self.pieces), block.n_rows), np.uint64)

    def readers(self, columns: slice) -> list[Reader]:
        frame, depth = lines(self.frame, columns), self.request.depth
        readers = super().readers(columns)
        if depth:
            axes = lines(self.axes, columns)
            readers.append(AddInterleavedKeys(frame, axes, self.n_axes, depth, self.keys[0]))
        if self.request.hashed:
            hashed = self.keys[1:] if depth else self.keys
            readers.append(AddHashedKeys(frame, lines(self.salts, columns), self.levels, hashed))
        return readers

    def end_block(self, block: Block) -> None:
        keys = self.keys if self.weights is None else self.keys[:, self.marks == 0]
        for k, pieces in enumerate(self.pieces):
            pieces.append(keys[k])
        self.keys = None
        self._hold(keys.size)

    def merge(self, later: Self) -> None:
        for ours, theirs in zip(self.pieces + self.runs, later.pieces + later.runs, strict=True):
            ours += theirs
        self._hold(later.n_held)

    def merge_task(self, packed: list[Any], n_rows: list[int]) -> Any:
        from fastmeta.summaries.boxes.key_shuffle import shuffled_sums

        return shuffled_sums([list(own.values()) for own in self.shifts], packed, n_rows)

    def take_merged(self, result: list[list[int]]) -> None:
        self.sums = result

    def _hold(self, n_keys: int) -> None:
        self.n_held += n_keys
        if self.spool and self.n_held >= self.spool.held_keys:
            self._spill(self.spool)

    def _spill(self, spool: Spool) -> None:
        for kind, runs in enumerate(self.runs):
            runs.append(spool.write(self.backend.to_host(self.take_sorted(kind))))
        self.n_held = 0

    def take_sorted(self, kind: int) -> Array:
        """All the keys of one kind, which the tally then no longer holds."""
        keys = self.backend.xp.concatenate(
            [self.backend.xp.zeros(0, np.uint64), *self.pieces[kind]]
        )
        self.pieces[kind] = []
        if len(keys):
            self.backend.kernels(BoxKernels).sort_keys(keys)
        return keys

    @property
    def shifts(self) -> list[dict[int, int]]:
        """For each key: the levels that it gives, and the bits to drop for each."""
        depth = self.request.depth
        interleaved = {level: (depth - level) * self.n_axes for level in range(1, depth + 1)}
        return [interleaved] * bool(depth) + [{level: 0} for level in self.request.hashed]

    def squared_counts(self) -> Iterator[dict[int, int]]:
        """S2 by level, a key at a time: a caller that has seen enough saves the other sorts."""
        if self.spool:
            self._spill(self.spool)
        for kind, by_level in enumerate(self.shifts):
            yield dict(zip(by_level, self._squares(kind, list(by_level.values())), strict=True))

    def _squares(self, kind: int, shifts: list[int]) -> list[int]:
        if self.sums is not None:
            return self.sums[kind]
        if self.spool:
            return self.spool.squared_counts(self.runs[kind], shifts)
        wanted = self.backend.xp.asarray(np.array(shifts, np.int64))
        sums = self.backend.kernels(BoxKernels).squared_runs(self.take_sorted(kind), wanted)
        return list(self.backend.to_host(sums).tolist())


def _keys_that_fit(data: Summaries, rows: CompleteRows, wanted: int) -> int:
    """How many keys for every row fit in memory at once, beside the copy that is sorted."""
    size = 8 * rows.n_rows
    room = min(size * wanted, max(USUAL_KEY_BYTES, 3 * size))
    return allowance(data.backend, room, 1 / 2) // size


def keys_per_pass(data: Summaries, rows: CompleteRows, wanted: int) -> int:
    """Reading memory again is cheaper than spilling keys; reading a file again is not."""
    in_memory = isinstance(data.source, MemorySource)
    return (_keys_that_fit(data, rows, wanted) if in_memory else 0) or wanted


def count_keys(
    data: Summaries, rows: CompleteRows, request: KeyRequest
) -> Plan[Iterator[dict[int, int]]]:
    if is_sparse(data):
        table, levels = (yield from need(entries)), [*range(1, request.depth + 1), *request.hashed]
        return sparse.squared_counts(table, rows, salts_of(table.n_columns), levels)
    spool, n_keys = None, request.n_keys
    size = 8 * rows.n_rows * n_keys
    # A stream's memory should not grow with its rows, however large the budget.
    outgrows_stream = size > SPILL_BYTES and not isinstance(data.source, MemorySource)
    spills = outgrows_stream or _keys_that_fit(data, rows, n_keys) < n_keys
    if spills and not is_partitioned(data.source):
        held_keys = allowance(data.backend, SPILL_BYTES, 1 / 8) // 8
        spool = Spool(size, held_keys)
    tally = yield from tally_of(KeyTally, rows, request, spool)
    return tally.squared_counts()
