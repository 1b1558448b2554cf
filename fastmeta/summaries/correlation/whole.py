"""Some attributes with all their rows, for statistics that no fold can give: ranks."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.ranks import RankKernels
from fastmeta.backends.protocol.tiles import TileKernels
from fastmeta.data.source import Schema
from fastmeta.data.values import Indices
from fastmeta.engine.block import Block, spans
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import allowance
from fastmeta.engine.scheduler import Plan, Summaries, tally_of
from fastmeta.summaries.correlation.products import Panel

RANK_BYTES = 80  # For each value that is being ranked, on the back end that needs most.
MAX_RANKED_ROWS = 2**30 - 1


def _panel(positions: Indices) -> Panel:
    return Panel(slice(int(positions[0]), int(positions[-1]) + 1), picks=positions)


@dataclass(frozen=True)
class _Choice:
    panels: tuple[Panel | None, Panel | None]
    """Of the quantitative attributes, and of the qualitative ones."""
    n_levels: Indices
    step: int
    has_unlabelled: bool


class _LineTally(Tally):
    """Writes into ``lines``, or else keeps the pieces."""

    def __init__(self, backend: Backend, choice: _Choice, lines: Array | None) -> None:
        super().__init__(backend)
        self.choice, self.lines = choice, lines
        self.pieces: list[tuple[int, Array]] = []

    def end_block(self, block: Block) -> None:
        xp, load = self.backend.xp, self.backend.kernels(TileKernels).load
        (numeric, nominal), step = self.choice.panels, self.choice.step
        size, first = block.rows.stop - block.rows.start, -(-block.first_row // step)
        order = xp.arange(-block.first_row % step, size, step, dtype=np.int32)
        if not len(order):
            return
        if self.lines is None:
            out = xp.empty((sum(panel.width for panel in (numeric, nominal) if panel), len(order)))
            self.pieces.append((first, out))
        else:
            out = self.lines[:, first : first + len(order)]
        codes = out[numeric.width if numeric else 0 :]
        for panel, values, own in (numeric, block.values, out), (nominal, block.codes, codes):
            for columns, places in panel.strips(block) if panel else ():
                assert panel
                is_whole = places.stop - places.start == columns.stop - columns.start
                tile = load(values.strip(columns), order)
                own[places] = tile if is_whole else panel.picked(xp, tile, columns, places)
        if nominal:
            codes[...] = xp.where(codes == xp.asarray(self.choice.n_levels)[:, None], np.nan, codes)
        if self.choice.has_unlabelled:
            assert block.chunk.labels is not None
            out[:, xp.flatnonzero(xp.asarray(block.chunk.labels[block.rows])[order] < 0)] = np.nan

    def merge(self, later: Self) -> None:
        self.pieces += later.pieces


def all_rows(schema: Schema) -> int:
    return schema.n_rows + schema.target.n_unlabelled


def numbers_first(schema: Schema, attributes: Indices) -> Indices:
    """The order in which ``whole_lines`` has these ascending attributes."""
    return np.argsort(schema.roles.is_qualitative[attributes], kind="stable")


def places_in_kind(schema: Schema) -> Indices:
    """For each attribute, its place among the quantitative ones or among the qualitative ones."""
    qualitative = schema.roles.is_qualitative
    return np.where(qualitative, np.cumsum(qualitative), np.cumsum(~qualitative)) - 1


def whole_lines(data: Summaries, attributes: Indices, step: int = 1) -> Plan[Array]:
    """float64 (attributes, rows) of every ``step``-th row. ``attributes`` ascend.

    The quantitative ones come first. A level is its code, and a missing one NaN, as are all the
    values of a row without a label.
    """
    schema, xp = data.schema, data.backend.xp
    qualitative, places = schema.roles.is_qualitative[attributes], places_in_kind(schema)
    numeric, nominal = places[attributes[~qualitative]], places[attributes[qualitative]]
    panels = _panel(numeric) if len(numeric) else None, _panel(nominal) if len(nominal) else None
    n_levels = np.array([len(schema.levels[k]) for k in nominal.tolist()], np.intp)
    choice = _Choice(panels, n_levels, step, bool(schema.target.n_unlabelled))
    shape = len(attributes), -(-all_rows(schema) // step)
    lines = xp.full(shape, np.nan) if choice.has_unlabelled else xp.empty(shape)
    is_remote = hasattr(data.backend, "fold_elsewhere")
    pieces = (yield from tally_of(_LineTally, choice, None if is_remote else lines)).pieces
    while pieces:
        first, piece = pieces.pop()
        lines[:, first : first + piece.shape[1]] = piece
    return lines


def room_for_lines(
    data: Summaries, wanted: int, bytes_per_value: int, least: int
) -> tuple[int, int]:
    """How many lines to hold at a time; and the step, over 1 if not even the ``least`` fit."""
    line_bytes = bytes_per_value * all_rows(data.schema)
    room = allowance(data.backend, line_bytes * max(wanted, least), 1 / 4)
    step = max(-(-least * line_bytes // room), -(-all_rows(data.schema) // MAX_RANKED_ROWS))
    return max(room // line_bytes, least), step


def ranks_of(backend: Backend, lines: Array) -> Array:
    """As ``protocol/ranks.py`` defines them."""
    ranks, n_rows = backend.xp.empty(lines.shape, np.int32), lines.shape[1]
    room = allowance(backend, RANK_BYTES * backend.tile_values // 8, 1 / 8) // RANK_BYTES
    step = max(room // n_rows, 1)

    def rank(own: slice) -> None:
        backend.kernels(RankKernels).rank(lines[own], ranks[own])

    list(backend.map(rank, spans(len(lines), step), 8 * step * n_rows))
    return ranks
