"""Weighted moments of the attributes by class, alone and together with a continuous target."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol import comoments as fields
from fastmeta.backends.protocol import moments as plain
from fastmeta.backends.protocol.comoments import ComomentKernels
from fastmeta.backends.protocol.tiles import TileKernels
from fastmeta.data.source import Schema
from fastmeta.engine.block import Block, Tile
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Plan, Summaries, need, summary, tally_of
from fastmeta.summaries import moments
from fastmeta.summaries.entries.table import Entries, entries, flag_entries, is_sparse
from fastmeta.summaries.moments import Floats, Moments, safe_scale
from fastmeta.summaries.relabelling import row_targets
from fastmeta.summaries.rows.attributes import responses_of
from fastmeta.summaries.weighted.weights import WeightedTally, Weights

_SAME_FIELDS = {
    plain.MEAN: fields.MEAN,
    plain.MINIMUM: fields.MINIMUM,
    plain.MAXIMUM: fields.MAXIMUM,
    plain.INFINITE: fields.INFINITE,
}


def empty_state(n_columns: int, n_groups: int) -> Floats:
    state = np.zeros((n_columns, n_groups, fields.N_FIELDS))
    state[..., fields.MINIMUM], state[..., fields.MAXIMUM] = np.inf, -np.inf
    return state


@dataclass(frozen=True)
class Comoments:
    """On the host. ``found[field]`` is (attributes, classes); the scale is as in ``Moments``."""

    state: Floats
    scale: Floats

    def __getitem__(self, field: int) -> Floats:
        return self.state[..., field]

    def row_weight(self, are_counts: bool, *, by_class: bool = False) -> Floats:
        """The weight that counts as one row, for each attribute or for each of its classes."""
        total, squares = self[fields.WEIGHT], self[fields.SQUARED_WEIGHT]
        if not by_class:
            total, squares = total.sum(axis=1, keepdims=True), squares.sum(axis=1, keepdims=True)
        known = (squares > 0) & (not are_counts)
        return np.divide(squares, total, out=np.ones(total.shape), where=known)

    def moments(self, row_weight: Floats | float = 1.0) -> Moments:
        """Up to the second."""
        state = moments.empty_state(*self.state.shape[:2])
        state[..., [*_SAME_FIELDS]] = self.state[..., [*_SAME_FIELDS.values()]]
        state[..., plain.COUNT] = self[fields.WEIGHT] / row_weight
        state[..., plain.M2] = self[fields.M2] / row_weight
        return Moments(state, self.scale)


class _ComomentTally(WeightedTally):
    def __init__(
        self, backend: Backend, weights: Weights | None, n_groups: int, scale: Array
    ) -> None:
        super().__init__(backend, weights)
        self.scale, self.state = scale, backend.xp.asarray(empty_state(len(scale), n_groups))
        self.nbytes = self.state.nbytes
        self.of_rows: tuple[Array, ...] = ()

    def start_block(self, block: Block) -> None:
        xp, weights = self.backend.xp, self.weights_of(block)
        has_responses = block.chunk.responses is not None
        responses = xp.asarray(responses_of(block)) if has_responses else xp.zeros(len(weights))
        self.of_rows = weights[block.order], responses[block.order]

    def add_tile(self, tile: Tile) -> None:
        self._add(*tile)

    def end_block(self, block: Block) -> None:
        self.of_rows = ()

    def _add(self, values: Array, starts: Array, columns: slice) -> None:
        add, (weights, responses) = (
            self.backend.kernels(ComomentKernels).add_comoments,
            self.of_rows,
        )
        add(values, starts, self.scale[columns], weights, responses, self.state[columns])

    def merge(self, later: Self) -> None:
        self.backend.kernels(ComomentKernels).merge_comoments(self.state, later.state)


class _CodeTally(_ComomentTally):
    def __init__(
        self, backend: Backend, weights: Weights | None, n_groups: int, n_levels: Array
    ) -> None:
        super().__init__(backend, weights, n_groups, backend.xp.ones(len(n_levels)))
        self.n_levels = n_levels

    def add_strip(self, block: Block, columns: slice) -> None:
        """It reads no numbers."""

    def end_block(self, block: Block) -> None:
        for codes, starts, columns in block.code_tiles():
            values = codes.astype(np.float64)
            values = self.backend.xp.where(codes < self.n_levels[columns, None], values, np.nan)
            self._add(values, starts, columns)
        super().end_block(block)


@summary
def comoments(data: Summaries, weights: Weights | None) -> Plan[Comoments]:
    """Of the quantitative attributes. Rows without weight must be unlabelled."""
    backend, n_columns, n_groups = data.backend, data.schema.n_quantitative, data.schema.n_groups
    if not n_columns:
        return Comoments(empty_state(0, n_groups), np.ones(0))
    _check_room(data, n_columns * n_groups)
    if is_sparse(data):
        return (yield from _of_entries((yield from need(entries)), weights))

    def measure(scale: Floats) -> Plan[Comoments]:
        tally = yield from tally_of(_ComomentTally, weights, n_groups, backend.xp.asarray(scale))
        return Comoments(backend.to_host(tally.state), scale)

    found = yield from measure(np.ones(n_columns))
    if ((scale := safe_scale(found.moments())) != 1).any():
        found = yield from measure(scale)
    return found


@summary
def code_comoments(data: Summaries, weights: Weights | None) -> Plan[Comoments]:
    """Of the qualitative attributes' codes, which are as good as 0 and 1 if two of them occur."""
    backend, schema = data.backend, data.schema
    if not schema.n_qualitative:
        return Comoments(empty_state(0, schema.n_groups), np.ones(0))
    _check_room(data, schema.n_qualitative * schema.n_groups)
    if is_sparse(data, flags=True):
        return (yield from _of_entries((yield from need(flag_entries)), weights))
    n_levels = backend.xp.asarray(np.array([*map(len, schema.levels)]))
    tally = yield from tally_of(_CodeTally, weights, schema.n_groups, n_levels)
    return Comoments(backend.to_host(tally.state), np.ones(schema.n_qualitative))


class _LevelTally(WeightedTally):
    def __init__(self, backend: Backend, weights: Weights | None, schema: Schema) -> None:
        super().__init__(backend, weights)
        self.offsets = np.cumsum([0, *(len(levels) + 1 for levels in schema.levels)]).tolist()
        self.state = backend.xp.asarray(empty_state(1, self.offsets[-1]))
        self.nbytes = self.state.nbytes

    def end_block(self, block: Block) -> None:
        xp, add = self.backend.xp, self.backend.kernels(ComomentKernels).add_comoments
        group, scale = self.backend.kernels(TileKernels).group_by_class, xp.ones(1)
        weights = self.weights_of(block)[block.order]
        responses = xp.asarray(responses_of(block))[block.order]
        for tile in block.code_tiles():
            for column, codes in enumerate(tile.values, tile.columns.start):
                first, stop = self.offsets[column : column + 2]
                order, starts = group(codes, stop - first)
                own = responses[order]
                add(own[None], starts, scale, weights[order], own, self.state[:, first:stop])

    def merge(self, later: Self) -> None:
        self.backend.kernels(ComomentKernels).merge_comoments(self.state, later.state)


@summary
def responses_by_level(data: Summaries, weights: Weights | None) -> Plan[list[Comoments]]:
    """For each qualitative attribute, the target's moments with the levels as the classes."""
    if not data.schema.n_qualitative:
        return []
    _check_room(data, sum(map(len, data.schema.levels)))
    tally = yield from tally_of(_LevelTally, weights, data.schema)
    states = np.split(data.backend.to_host(tally.state), tally.offsets[1:-1], axis=1)
    return [Comoments(state[:, :-1], np.ones(1)) for state in states]  # Missing is no level.


def _check_room(data: Summaries, n_cells: int) -> None:
    what, size = f"Holding {n_cells:,} sets of moments", 4 * 8 * fields.N_FIELDS * n_cells
    check_memory(data.backend, what, size, "Raise the budget, or leave columns out with ignore=.")


def _of_entries(table: Entries, weights: Weights | None) -> Plan[Comoments]:
    """The same from the stored values, with each column's zeros taken together."""
    labels, responses = yield from need(row_targets)
    w = np.ones(table.n_rows) if weights is None else weights.positive
    y = np.zeros(table.n_rows) if responses is None else responses[labels >= 0]
    state, extremes = empty_state(table.n_columns, table.n_groups), table.extremes()
    state[..., [*_SAME_FIELDS.values()]] = extremes[..., [*_SAME_FIELDS]]
    state[..., fields.COUNT] = count = extremes[..., plain.COUNT]
    scale = safe_scale(Moments(extremes, np.ones(table.n_columns)))

    def sums(terms: Floats) -> tuple[Floats, Floats]:
        """Of a term for each row: over a column's zeros, and over all its values."""
        stored, whole = terms[table.rows], np.bincount(table.labels, terms, table.n_groups)
        of_zeros = np.where(table.n_zeros > 0, whole - table.by_class(stored), 0.0)
        return of_zeros, of_zeros + table.by_class(stored * table.present)

    def of_entries(by_class: Floats) -> Any:
        return by_class[table.columns, table.labels[table.rows]]

    (of_zeros, total), own = sums(w), w[table.rows]
    divisor, mean = np.where(count > 0, total, 1.0), np.zeros(total.shape)
    for _ in range(2):  # The second round takes the first one's rounding out.
        mean += (table.by_class(own * table.distances(scale, mean)) - of_zeros * mean) / divisor
    low, high = extremes[..., plain.MINIMUM], extremes[..., plain.MAXIMUM]
    state[..., fields.MEAN] = mean = np.where(low == high, low * scale[:, None], mean)
    distances, (zeros_y, sum_y) = table.distances(scale, mean), sums(w * y)
    state[..., fields.WEIGHT], state[..., fields.SQUARED_WEIGHT] = total, sums(w * w)[1]
    state[..., fields.M2] = table.by_class(own * distances**2) + of_zeros * mean**2
    state[..., fields.RESPONSE_MEAN] = centre = sum_y / divisor
    state[..., fields.RESPONSE_M2] = np.maximum(sums(w * y * y)[1] - sum_y * centre, 0.0)
    products = table.by_class(own * distances * (y[table.rows] - of_entries(centre)))
    state[..., fields.PRODUCT] = products - mean * (zeros_y - of_zeros * centre)
    return Comoments(state, scale)
