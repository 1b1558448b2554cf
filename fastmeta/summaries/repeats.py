"""What occurs more than once: the values of a column, and whole rows."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend, host
from fastmeta.backends.devices import to_host
from fastmeta.backends.protocol.hashing import HashKernels
from fastmeta.backends.protocol.tiles import TileKernels
from fastmeta.data.values import Indices
from fastmeta.engine.block import Block, Tile, spans
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import allowance
from fastmeta.engine.scheduler import Plan, Summaries, tally_of
from fastmeta.summaries.correlation.whole import room_for_lines, whole_lines
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.attributes import responses_of

Keys = NDArray[np.uint64]

BYTES_PER_KEY = 72  # With its label, and the copies that sorting and grouping take.
BYTES_PER_VALUE = 24
USUAL_KEY_BYTES = 10**9  # More rows than fill this are taken a range of keys at a time.


class Distinct(NamedTuple):
    """For each attribute. Of evenly spaced rows, unless ``is_exact``."""

    n_distinct: NDArray[np.int64]
    n_present: NDArray[np.int64]
    is_whole: NDArray[np.bool_]
    """Whether it holds whole numbers only."""
    is_exact: bool


def distinct_values(data: Summaries, attributes: Indices, step: int = 1) -> Plan[Distinct]:
    """Of some ascending quantitative attributes, in every ``step``-th row or as many as fit."""
    backend, xp = data.backend, data.backend.xp
    width, least_step = room_for_lines(data, len(attributes), BYTES_PER_VALUE, least=1)
    width, step = width * max(step // least_step, 1), max(step, least_step)

    def count(line: Array) -> tuple[int, int, bool]:
        values = line[xp.isfinite(line)]
        values.sort()
        n_rises = int(xp.count_nonzero(values[1:] > values[:-1]))
        return n_rises + bool(len(values)), len(values), bool((xp.floor(values) == values).all())

    counts = np.zeros((len(attributes), 3), np.int64)
    for own in spans(len(attributes), width):
        lines = yield from whole_lines(data, attributes[own], step)
        counts[own] = list(backend.map(count, lines, 16 * lines.shape[1]))
        del lines
    return Distinct(counts[:, 0], counts[:, 1], counts[:, 2] > 0, step == 1)


@dataclass(frozen=True)
class KeyRecipe:
    """Rows of two tables get the same key if the attributes with equal salts agree."""

    salts: Keys
    """For each attribute; 0 leaves it out."""
    recoded: dict[int, Floats] | None = None
    """For some qualitative attributes, by their place among those: what stands for each code."""
    part: tuple[int, int] = (0, 1)
    """Which range of the keys is kept, and how many ranges there are."""


def count_key_ranges(n_rows: int) -> int:
    size = BYTES_PER_KEY * n_rows
    return -(-size // allowance(host, min(size, USUAL_KEY_BYTES), 1 / 4))


class _KeyTally(Tally):
    def __init__(self, backend: Backend, recipe: KeyRecipe, qualitative: Array) -> None:
        super().__init__(backend)
        kinds = backend.to_host(qualitative)
        self.numeric, self.nominal = (backend.xp.asarray(recipe.salts[k]) for k in (~kinds, kinds))
        self.recipe = recipe
        self.keys: Array = None
        self.pieces: list[tuple[Keys, Floats]] = []

    def start_block(self, block: Block) -> None:
        self.keys = self.backend.xp.zeros(block.n_rows, np.uint64)

    def add_tile(self, tile: Tile) -> None:
        add_row_keys = self.backend.kernels(HashKernels).add_row_keys
        add_row_keys(tile.values, self.numeric[tile.columns], self.keys)

    def end_block(self, block: Block) -> None:
        backend, xp, recoded = self.backend, self.backend.xp, self.recipe.recoded or {}
        for columns in spans(block.codes.n_columns, block.strip_columns):
            codes = backend.kernels(TileKernels).load(block.codes.strip(columns), block.order)
            for k in recoded.keys() & range(columns.start, columns.stop):
                line = codes[k - columns.start]
                line[:] = xp.asarray(recoded[k])[line.astype(np.int32)]
            backend.kernels(HashKernels).add_row_keys(codes, self.nominal[columns], self.keys)
        keys, order, chunk = backend.to_host(self.keys), backend.to_host(block.order), block.chunk
        if (n_parts := self.recipe.part[1]) > 1:
            kept = keys % np.uint64(n_parts) == self.recipe.part[0]
            keys, order = keys[kept], order[kept]
        if chunk.labels is None:
            labels = np.zeros(len(keys))
        elif chunk.responses is None:
            labels = to_host(chunk.labels[block.rows])[order].astype(np.float64)
        else:
            labels = responses_of(block)[order]
        self.keys = None
        self.pieces.append((keys, labels))

    def merge(self, later: Self) -> None:
        self.pieces += later.pieces


def row_keys(data: Summaries, recipe: KeyRecipe) -> Plan[tuple[Keys, Floats]]:
    """The 64-bit keys of the rows, on the host, and the rows' classes or responses."""
    tally = yield from tally_of(_KeyTally, recipe, data.schema.roles.is_qualitative)
    keys, labels = map(np.concatenate, zip(*tally.pieces, strict=True))
    return keys, labels
