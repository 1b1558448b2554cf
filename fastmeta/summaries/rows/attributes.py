"""All attributes as numbers in the table's own order, for work that needs particular rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend, host
from fastmeta.backends.devices import to_host
from fastmeta.backends.protocol.tiles import TileKernels
from fastmeta.data.source import Schema
from fastmeta.data.values import as_floats
from fastmeta.engine.block import Block, spans
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Plan, Summaries, need, summary, tally_of
from fastmeta.summaries.moments import Floats


def load_attributes(block: Block, is_qualitative: NDArray[np.bool_], order: Array) -> Array:
    """float64 (attributes, rows), for these of the block's rows. Levels appear as their codes."""
    if not is_qualitative.any() and block.values.n_columns <= block.strip_columns:
        return block.load(slice(None), order).astype(np.float64, copy=False)
    tile = block.backend.xp.empty((len(is_qualitative), len(order)))
    _load_into(tile, block, is_qualitative, order)
    return tile


def _load_into(tile: Array, block: Block, is_qualitative: NDArray[np.bool_], order: Array) -> None:
    xp, load = block.backend.xp, block.backend.kernels(TileKernels).load
    for values, is_own in (block.values, ~is_qualitative), (block.codes, is_qualitative):
        lines = np.flatnonzero(is_own)
        for columns in spans(values.n_columns, block.strip_columns):
            tile[xp.asarray(lines[columns])] = load(values.strip(columns), order)


def responses_of(block: Block) -> Floats:
    """The continuous target of all the block's rows, on the host."""
    assert block.chunk.responses is not None
    return to_host(as_floats(block.chunk.responses[block.rows])).astype(np.float64, copy=False)


class Targets(NamedTuple):
    """On the host, for all rows."""

    labels: NDArray[np.int32]
    """The class, 0 for any continuous value, -1 for none."""
    responses: Floats | None

    def as_given(self, classes: Sequence[Any]) -> NDArray[Any]:
        """The caller's own values. Those of unlabelled rows mean nothing."""
        if self.responses is not None:
            return self.responses
        alike = len(set(map(type, classes))) == 1 and np.ndim(classes[0]) == 0
        return np.array(classes if alike else [*map(str, classes)])[self.labels]


class _TargetTally(Tally):
    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self.pieces: list[tuple[int, NDArray[np.int32], Floats | None]] = []

    def end_block(self, block: Block) -> None:
        assert block.chunk.labels is not None
        responses = None if block.chunk.responses is None else responses_of(block)
        self.pieces.append((block.first_row, to_host(block.chunk.labels[block.rows]), responses))

    def merge(self, later: Self) -> None:
        self.pieces += later.pieces


@summary
def targets(data: Summaries) -> Plan[Targets]:
    n_rows = _all_rows(data.schema)
    responses = np.full(n_rows, np.nan) if data.schema.target.task == "regression" else None
    labels = np.full(n_rows, -1, np.int32)
    for first, own_labels, own_responses in (yield from tally_of(_TargetTally)).pieces:
        labels[first : first + len(own_labels)] = own_labels
        if responses is not None:
            responses[first : first + len(own_labels)] = own_responses
    return Targets(labels, responses)


class _TableTally(Tally):
    """Writes into ``table``, or else keeps the pieces."""

    def __init__(self, backend: Backend, schema: Schema, table: Array | None) -> None:
        super().__init__(backend)
        self.is_qualitative, self.table = schema.roles.is_qualitative, table
        self.pieces: list[tuple[int, Array]] = []

    def end_block(self, block: Block) -> None:
        every = self.backend.xp.arange(block.rows.stop - block.rows.start, dtype=np.int32)
        if self.table is None:
            tile = load_attributes(block, self.is_qualitative, every)
            self.pieces.append((block.first_row, tile))
        else:
            own = self.table[:, block.first_row : block.first_row + len(every)]
            _load_into(own, block, self.is_qualitative, every)

    def merge(self, later: Self) -> None:
        self.pieces += later.pieces


def collect(data: Summaries, name: str, way_out: str) -> Plan[Array]:
    """``load_attributes`` for all rows. The values of unlabelled ones mean nothing."""
    shape = data.schema.n_attributes, _all_rows(data.schema)
    size = 2 * 8 * shape[0] * shape[1]
    what = f"Holding {shape[1]:,} x {shape[0]:,} values for {name}"
    check_memory(data.backend, what, size, way_out)
    # Freed pieces seldom go back to the system, so only other processes make any.
    table, is_remote = data.backend.xp.zeros(shape), hasattr(data.backend, "fold_elsewhere")
    pieces = (yield from tally_of(_TableTally, data.schema, None if is_remote else table)).pieces
    while pieces:
        first, tile = pieces.pop()
        table[:, first : first + tile.shape[1]] = tile
    return table


class _RowTally(Tally):
    def __init__(self, backend: Backend, schema: Schema, rows: NDArray[np.integer]) -> None:
        super().__init__(backend)
        self.is_qualitative, self.rows = schema.roles.is_qualitative, backend.to_host(rows)
        self.pieces: list[tuple[int, Floats]] = []

    def end_block(self, block: Block) -> None:
        first, size = block.first_row, block.rows.stop - block.rows.start
        low, high = np.searchsorted(self.rows, [first, first + size]).tolist()
        if low < high:
            order = self.backend.xp.asarray((self.rows[low:high] - first).astype(np.int32))
            tile = load_attributes(block, self.is_qualitative, order)
            self.pieces.append((low, self.backend.to_host(tile).copy()))

    def merge(self, later: Self) -> None:
        self.pieces += later.pieces


def rows_at(data: Summaries, rows: NDArray[np.integer], name: str) -> Plan[Floats]:
    """``load_attributes`` for some ascending rows, on the host. Unlabelled ones mean nothing."""
    shape = data.schema.n_attributes, len(rows)
    what = f"Holding {shape[1]:,} x {shape[0]:,} values for {name}"
    check_memory(host, what, 2 * 8 * shape[0] * shape[1], "Raise the budget.")
    pieces = (yield from tally_of(_RowTally, data.schema, rows)).pieces
    table = np.zeros(shape)
    while pieces:
        first, tile = pieces.pop()
        table[:, first : first + tile.shape[1]] = tile
    return table


def labelled_arrays(data: Summaries, name: str, way_out: str) -> Plan[tuple[Floats, Any]]:
    """X and y on the host, as scikit-learn takes them. A level is its code, and missing is NaN."""
    schema = data.schema
    yield (targets,) if schema.target.task else ()  # Begun now, to share the pass.
    table = data.backend.to_host((yield from collect(data, name, way_out)))
    table[np.isinf(table)] = np.nan
    for line, levels in zip(
        np.flatnonzero(schema.roles.is_qualitative), schema.levels, strict=True
    ):
        table[line, table[line] == len(levels)] = np.nan
    if not schema.target.task:
        return table.T, None
    target = yield from need(targets)
    rows = target.labels >= 0 if schema.target.n_unlabelled else slice(None)
    return table.T[rows], target.as_given(schema.target.classes)[rows]


def _all_rows(schema: Schema) -> int:
    return schema.n_rows + schema.target.n_unlabelled
