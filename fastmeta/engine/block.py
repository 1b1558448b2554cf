"""The rows that kernels see together, and the tiles that they are loaded as."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.devices import device_of
from fastmeta.backends.protocol.scan import Reader, ScanKernels, read_tile
from fastmeta.backends.protocol.tiles import Strip, TileKernels
from fastmeta.data.source import Chunk
from fastmeta.data.values import Matrix

GROUPED_BLOCKS = 16
SMALL_TILE = 20_000  # Values that are in cache anyway, and not worth compiling the scan for.


class Tile(NamedTuple):
    values: Array
    """(columns, rows), the rows grouped by class."""
    starts: Array
    """Where each class starts among the rows."""
    columns: slice
    """Which attributes these are, counted among those of their kind."""


def spans(size: int, step: int, start: int = 0) -> Iterator[slice]:
    return (slice(first, min(first + step, size)) for first in range(start, size, step))


def lines(array: Array, columns: slice) -> Array:
    """``array[columns]``. Most strips have all columns, and on a GPU even a view takes time."""
    return array if columns.stop - columns.start == len(array) else array[columns]


def group_blocks(backend: Backend, chunk: Chunk, n_groups: int, block_rows: int) -> None:
    """Group many blocks of a chunk without unlabelled rows at once, ahead of their use."""
    for rows in spans(chunk.n_rows, GROUPED_BLOCKS * block_rows):
        blocks = [(own.start, own.stop) for own in spans(rows.stop, block_rows, rows.start)]
        if chunk.labels is not None and blocks[0] not in chunk.groupings:
            kernels, labels = backend.kernels(TileKernels), lines(chunk.labels, rows)
            grouped = kernels.group_blocks(labels, n_groups, block_rows)
            chunk.groupings.update(zip(blocks, grouped, strict=True))


def _group(backend: Backend, chunk: Chunk, rows: slice, n_groups: int) -> tuple[Array, Array]:
    if chunk.labels is None:
        xp, size = backend.xp, rows.stop - rows.start
        return xp.arange(size, dtype=np.int32), xp.asarray(np.array([0, size], np.int64))
    # The order is no larger than the labels, so it is kept beside them for later passes.
    known = chunk.groupings if device_of(chunk.labels) == backend.device else {}
    if (key := (rows.start, rows.stop)) not in known:
        known[key] = backend.kernels(TileKernels).group_by_class(chunk.labels[rows], n_groups)
    return known[key]


class Block:
    """Some rows of a chunk, without the unlabelled ones, in order of class."""

    def __init__(
        self,
        backend: Backend,
        chunk: Chunk,
        rows: slice,
        n_groups: int,
        strip_columns: int,
        chunk_start: int,
    ) -> None:
        self.backend, self.chunk = backend, chunk
        self.n_groups, self.strip_columns = n_groups, strip_columns
        self.rows = rows
        """Within the chunk."""
        self.first_row = chunk_start + rows.start
        """Within the source."""
        self.values = chunk.values.rows(rows.start, rows.stop)
        self.codes = (
            chunk.codes.rows(rows.start, rows.stop) if chunk.codes.n_columns else chunk.codes
        )
        self._grouped: tuple[Array, Array] | None = None
        self._strip: tuple[slice, Strip] | None = None
        self._tile: Tile | None = None

    @property
    def order(self) -> Array:
        """For each row of a tile, its place among ``rows``."""
        return self._grouping()[0]

    @property
    def starts(self) -> Array:
        return self._grouping()[1]

    def _grouping(self) -> tuple[Array, Array]:
        if self._grouped is None:
            self._grouped = _group(self.backend, self.chunk, self.rows, self.n_groups)
        return self._grouped

    @property
    def n_rows(self) -> int:
        return len(self.order)

    def strips(self) -> Iterator[slice]:
        return spans(self.values.n_columns, self.strip_columns)

    def strip(self, columns: slice) -> Strip:
        """These quantitative attributes, raw. Tallies that ask in turn share one conversion."""
        last = self._strip  # Read once: threads may be asking for other strips of this block.
        if last is None or last[0] != columns:
            last = self._strip = None
            views = self.values.views(columns) if isinstance(self.values, Matrix) else None
            strip = views or self.backend.kernels(TileKernels).fetch(self.values.strip(columns))
            last = self._strip = columns, strip
        return last[1]

    def tile(self, columns: slice) -> Tile:
        """The same, loaded. Tallies that ask in turn share one tile."""
        if self._tile is None or self._tile.columns != columns:
            self._tile = None  # So that its memory can be used again.
            self._tile = Tile(self.load(columns), self.starts, columns)
        return self._tile

    def load(self, columns: slice, order: Array | None = None) -> Array:
        """These quantitative attributes, for the block's rows or for some of ``self.order``."""
        if order is None and self._tile and self._tile.columns == columns:
            return self._tile.values
        order = self.order if order is None else order
        return self.backend.kernels(TileKernels).load(self.strip(columns), order)

    def scan(self, columns: slice, readers: Sequence[Reader]) -> None:
        if self.n_rows * (columns.stop - columns.start) <= SMALL_TILE:
            read_tile(self.backend, self.tile(columns).values, self.starts, readers)
        else:
            kernels = self.backend.kernels(ScanKernels)
            kernels.scan(self.strip(columns), self.order, self.starts, readers)

    def tiles(self) -> Iterator[Tile]:
        return map(self.tile, self.strips())

    def code_tiles(self) -> Iterator[Tile]:
        """All qualitative attributes, as int32 codes."""
        for columns in spans(self.codes.n_columns, self.strip_columns):
            tile = self.backend.kernels(TileKernels).load(self.codes.strip(columns), self.order)
            yield Tile(tile.astype(np.int32), self.starts, columns)
