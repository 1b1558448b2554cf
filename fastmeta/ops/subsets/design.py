"""The columns that a model sees: the numbers, and an indicator for each level of the others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.engine.block import Block, spans
from fastmeta.engine.memory import allowance
from fastmeta.engine.scheduler import Summaries
from fastmeta.ops.subsets.splits import RowIndices
from fastmeta.summaries.information import level_tables
from fastmeta.summaries.moments import Floats, Moments
from fastmeta.summaries.rows.attributes import load_attributes, responses_of

MAX_LEVELS = 1000
LONG_ENOUGH = 2048  # Rows with which a matrix product reaches its full rate.
PIECES_PER_TILE = 4  # So that threads can share a block, and a piece stays in cache.


@dataclass(frozen=True)
class Design:
    is_qualitative: NDArray[np.bool_]
    """For each attribute."""
    owners: NDArray[np.intp]
    """For each column, its attribute."""
    codes: NDArray[np.intp]
    """For each column, the level that it indicates; -1 for a number."""
    scale: Floats | None = None
    shift: Floats | None = None
    """Numbers become ``value * scale - shift``."""

    @classmethod
    def of(cls, data: Summaries) -> "Design":
        """Missing is a level. Of two levels, one indicator says it all."""
        roles, (counts, offsets) = data.schema.roles, data[level_tables]
        codes = [np.array([-1])] * len(roles.attributes)
        for column, attribute in enumerate(np.flatnonzero(roles.is_qualitative)):
            levels = np.flatnonzero(counts[offsets[column] : offsets[column + 1]].any(axis=1))
            if len(levels) > MAX_LEVELS:
                (name,) = data.schema.names(roles.attributes[[attribute]])
                raise ValueError(
                    f"Column {name!r} has {len(levels):,} levels, and a model would need a column "
                    "for each. Leave it out, or encode it as numbers."
                )
            codes[attribute] = levels[1:] if len(levels) == 2 else levels
        owners = np.repeat(np.arange(len(codes)), [len(own) for own in codes])
        return cls(roles.is_qualitative, owners, np.concatenate(codes))

    @property
    def width(self) -> int:
        return len(self.owners)

    def centred(self, moments: Moments, *, rescale: bool) -> "Design":
        """``rescale`` also brings columns of an extreme magnitude near to 1."""
        scale, shift, is_number = np.ones(self.width), np.zeros(self.width), self.codes < 0
        scale[is_number] = moments.scale if rescale else 1
        shift[is_number] = moments.mean * (scale[is_number] / moments.scale)
        return replace(self, scale=None if (scale == 1).all() else scale, shift=shift)

    def apply(self, backend: Backend, tile: Array) -> Array:
        """(columns, rows) from (attributes, rows), which it may overwrite."""
        upload = backend.xp.asarray
        if self.is_qualitative.any():
            tile, lines = tile[upload(self.owners)], np.flatnonzero(self.codes >= 0)
            tile[upload(lines)] = tile[upload(lines)] == upload(self.codes[lines, None])
        if self.scale is not None:
            tile *= upload(self.scale[:, None])
        if self.shift is not None:
            tile -= upload(self.shift[:, None])
        return tile

    def load(self, block: Block, order: Array) -> Array:
        return self.apply(block.backend, load_attributes(block, self.is_qualitative, order))

    def rows_per_step(self, backend: Backend) -> int:
        rows = backend.tile_values // (PIECES_PER_TILE * self.width)
        rows = min(max(rows, LONG_ENOUGH), backend.block_rows)
        return max(allowance(backend, 8 * self.width * rows, 1 / 16) // (8 * self.width), 1)


class Piece(NamedTuple):
    """Some rows of a block, on the back end."""

    order: Array
    """Their places in the block."""
    truth: Array
    """int32 labels, or float64 responses."""
    weights: Array | None


def pieces_of(block: Block, rows: RowIndices, step: int, weights: Floats | None) -> Iterator[Piece]:
    """Those of the table's ascending ``rows`` that lie in the block, in even runs."""
    first, upload = block.first_row, block.backend.xp.asarray
    bounds = np.array([first, first + block.rows.stop - block.rows.start], rows.dtype)
    low, high = np.searchsorted(rows, bounds).tolist()
    if low == high:
        return
    assert block.chunk.labels is not None
    continuous = block.chunk.responses is not None
    truth = upload(responses_of(block) if continuous else block.chunk.labels[block.rows])
    n_runs = -(-(high - low) // step)
    for run in spans(high, -(-(high - low) // n_runs), low):
        order = upload((rows[run] - first).astype(np.int32))
        yield Piece(order, truth[order], None if weights is None else upload(weights[rows[run]]))
