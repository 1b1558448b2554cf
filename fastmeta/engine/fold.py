"""One pass over a source, shared by any number of tallies."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from fastmeta.backends import Backend
from fastmeta.backends.devices import device_of
from fastmeta.backends.protocol.scan import Reader
from fastmeta.data.source import Chunk, Schema, Source
from fastmeta.engine.block import Block, Tile, group_blocks, spans
from fastmeta.engine.memory import allowance

# Blocks and parts follow the table's shape and never the threads, so that sums keep their order.
MAX_BLOCK_ROWS = 2**30
MAX_STRIP_COLUMNS = 4096
LONG_BLOCK_ROWS = 32_000
PARTS = 16
MAX_PART_ROWS = 128_000
LONG_BLOCK_TILES = 4


class Tally:
    """The state of a pass over some rows. Subclasses define ``merge`` and what they read."""

    heavy = False
    """Too large to have one for each thread: a single one sees all blocks, in order."""
    nbytes = 0
    """Its size, if that should limit how many there are at once."""

    long_blocks = False
    """It loads no whole tile, so on the CPU its blocks can be longer, and cost less Python."""
    outputs: tuple[str, ...] = ()
    """The names of those of its arrays that are in host memory once the pass is over."""
    is_sampling_pass = False
    """It reads so few rows that, in memory, it gets a pass ahead of the others."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def expect(self, n_rows: int) -> None:
        """Called first, on one that will see only so many rows and then be merged into another."""

    def start_block(self, block: Block) -> None:
        """Called before a block's tiles."""

    def readers(self, columns: slice) -> Sequence[Reader]:
        """The kernels that it wants run on each strip. Those of all tallies share one scan."""
        return ()

    def add_strip(self, block: Block, columns: slice) -> None:
        """Called with each strip of the quantitative attributes. Most tallies want it loaded."""
        if type(self).add_tile is not Tally.add_tile:
            self.add_tile(block.tile(columns))

    def add_tile(self, tile: Tile) -> None:
        """Called with each tile of the quantitative attributes, loaded once for all tallies."""

    def end_block(self, block: Block) -> None:
        """Called after a block's tiles."""

    def merge(self, later: Self) -> None:
        """Take in the tally of the rows that follow."""
        raise NotImplementedError

    def merge_task(self, packed: list[Any], n_rows: list[int]) -> Any:
        """A Dask task that joins the partitions' packed tallies, if ``merge`` will not do there.

        It is for states that no one worker can hold. ``take_merged`` gets its result.
        """
        return None

    def take_merged(self, result: Any) -> None:
        raise NotImplementedError


StartTally = Callable[[Backend], Tally]


class Geometry(NamedTuple):
    part_rows: int
    """The rows of one task."""
    block_rows: int
    strip_columns: int
    long_block_rows: int

    @classmethod
    def of(cls, schema: Schema, backend: Backend) -> "Geometry":
        width = max(schema.n_quantitative, schema.n_qualitative)
        n_rows = schema.n_rows + schema.target.n_unlabelled
        # A longer table has finer histograms, and only a longer block repays fetching them.
        long_rows = min(n_rows // 128, LONG_BLOCK_ROWS)
        wanted = max(backend.tile_values, long_rows * min(width, 64))
        values = allowance(backend, 8 * min(wanted, n_rows * width), 1 / 16) // 8
        # Wide tables keep long columns and split into strips, as per-column state stays in cache.
        rows = max(values // width, min(max(backend.block_rows // 8, long_rows), values))
        if 1000 < rows < n_rows:
            rows -= rows % 1000  # No power of two, or all columns would share their cache sets.
        rows = min(rows, backend.block_rows, MAX_BLOCK_ROWS, n_rows)
        blocks = max(min(-(-n_rows // (PARTS * rows)), MAX_PART_ROWS // rows), 1)
        strip_columns, longer = min(max(values // rows, 1), MAX_STRIP_COLUMNS), 1
        if blocks > 1 and backend.threaded:
            room = allowance(backend, 8 * LONG_BLOCK_TILES * backend.tile_values, 1 / 16) // 8
            most = room // (rows * min(strip_columns, width))
            longer = math.ceil(blocks / math.ceil(blocks / max(most, 1)))
        return cls(rows * blocks, rows, strip_columns, rows * longer)


class Part(NamedTuple):
    chunk: Chunk
    rows: slice
    chunk_start: int


def _parts(source: Source, backend: Backend, geometry: Geometry) -> Iterator[Part]:
    chunk_start, schema = 0, source.schema
    for chunk in source.chunks():
        on_gpu = backend.device is not None and device_of(chunk.labels) == backend.device
        if on_gpu and not schema.target.n_unlabelled:
            group_blocks(backend, chunk, schema.n_groups, geometry.block_rows)
        for rows in spans(chunk.n_rows, geometry.part_rows):
            yield Part(chunk, rows, chunk_start)
        chunk_start += chunk.n_rows


def _download(backend: Backend, tallies: Sequence[Tally]) -> None:
    """Bring the ``outputs`` of all tallies to the host in one transfer."""
    owners = [(tally, name) for tally in tallies for name in tally.outputs]
    if arrays := [getattr(*owner) for owner in owners]:
        joined = backend.xp.concatenate([array.ravel().view(np.uint8) for array in arrays])
        ends = np.cumsum([array.nbytes for array in arrays])[:-1]
        pieces = np.split(backend.to_host(joined), ends)
        for owner, array, piece in zip(owners, arrays, pieces, strict=True):
            setattr(*owner, np.require(piece.view(array.dtype), None, "A").reshape(array.shape))


def add_part(
    tallies: Sequence[Tally],
    part: Part,
    schema: Schema,
    geometry: Geometry,
    stop: threading.Event,
) -> None:
    by_length: dict[int, list[Tally]] = {}
    for tally in tallies:
        length = geometry.long_block_rows if tally.long_blocks else geometry.block_rows
        by_length.setdefault(length, []).append(tally)
    for length, own in by_length.items():
        _add_blocks(own, part, schema, geometry._replace(block_rows=length), stop)


def _add_blocks(
    tallies: list[Tally], part: Part, schema: Schema, geometry: Geometry, stop: threading.Event
) -> None:
    backend, n_groups = tallies[0].backend, schema.n_groups
    for rows in spans(part.rows.stop, geometry.block_rows, part.rows.start):
        block = Block(backend, part.chunk, rows, n_groups, geometry.strip_columns, part.chunk_start)
        if schema.target.n_unlabelled and not block.n_rows:
            continue
        for tally in tallies:
            tally.start_block(block)
        for columns in block.strips():
            if stop.is_set():
                return
            for tally in tallies:
                tally.add_strip(block, columns)
            if readers := [reader for tally in tallies for reader in tally.readers(columns)]:
                block.scan(columns, readers)
        for tally in tallies:
            tally.end_block(block)


def fold(
    source: Source, backend: Backend, starts: Sequence[StartTally], advance: Callable[[int], None]
) -> list[Tally]:
    """Fill a tally from each of ``starts`` in one reading. ``advance`` hears of rows done."""
    if (elsewhere := getattr(backend, "fold_elsewhere", None)) is not None:
        return list(elsewhere(source, starts, advance))
    schema, geometry = source.schema, Geometry.of(source.schema, backend)
    totals = [start(backend) for start in starts]
    stop = threading.Event()
    parts = _parts(source, backend, geometry)
    is_one_part = schema.n_rows + schema.target.n_unlabelled <= geometry.part_rows
    if is_one_part or not backend.threaded or any(tally.heavy for tally in totals):
        for part in parts:
            add_part(totals, part, schema, geometry, stop)
            advance(part.rows.stop - part.rows.start)
        if backend.device is not None:
            _download(backend, totals)
        return totals

    def summarise(part: Part) -> tuple[list[Tally], int]:
        tallies, n_rows = totals, part.rows.stop - part.rows.start
        if part.chunk_start + part.rows.start:
            for tally in (tallies := [start(backend) for start in starts]):
                tally.expect(n_rows)
        add_part(tallies, part, schema, geometry, stop)
        return tallies, n_rows

    part_bytes = getattr(source, "chunk_bytes", 0) + sum(total.nbytes for total in totals)
    try:
        for tallies, n_rows in backend.map(summarise, parts, part_bytes):
            if tallies is not totals:
                for total in totals:
                    total.merge(tallies.pop(0))  # Freed before the next part makes its own.
            advance(n_rows)
    finally:
        stop.set()
    return totals
