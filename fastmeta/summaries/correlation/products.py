"""Sums of products of centred columns, for a panel of columns against another."""

from typing import Any, NamedTuple, Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.correlation import CorrelationKernels
from fastmeta.engine.block import Block, spans
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import allowance
from fastmeta.summaries.moments import Floats, Moments

HEAVY_PANEL = 2**19  # Entries past which threads share one state and split the product instead.
MAX_PIECE_BYTES = 2**28


def centring(moments: Moments, *, standardize: bool) -> Floats:
    """The ``affine`` map of ``protocol/correlation.py`` that centres each column.

    Standardised, a constant column maps to 0. Otherwise values stay multiplied by ``found.scale``.
    """
    factor = np.ones(len(moments.scale))
    if standardize:
        factor = moments.varies / np.where(moments.std > 0, moments.std, np.inf)
    return np.array([moments.scale, moments.mean, factor]).T.copy()


class Mapped(NamedTuple):
    values: Array
    """(columns, rows), 0 where missing."""
    present: Array
    """1.0 where not missing, for the columns with gaps; then a line of ones for all the others."""


class Panel(NamedTuple):
    columns: slice
    gaps: Any = ()
    """The places within the panel of the columns with missing values, on the host."""
    picks: Any = None
    """If it has only some of ``columns``: their positions, ascending, on the host."""

    @property
    def width(self) -> int:
        return len(self.positions)

    @property
    def positions(self) -> Any:
        return (
            np.arange(self.columns.start, self.columns.stop) if self.picks is None else self.picks
        )

    def is_same(self, other: "Panel") -> bool:
        return self.picks is None and other.picks is None and self.columns == other.columns

    def strips(self, block: Block) -> list[tuple[slice, slice]]:
        """The columns to load at a time, and the places in the panel that they fill."""
        positions = self.positions
        strips = spans(self.columns.stop, block.strip_columns, self.columns.start)
        bounds = (np.searchsorted(positions, [s.start, s.stop]).tolist() for s in strips)
        return [
            (slice(int(positions[low]), int(positions[high - 1]) + 1), slice(low, high))
            for low, high in bounds
            if low < high
        ]

    def picked(self, xp: Any, lines: Array, columns: slice, places: slice) -> Array:
        """Of a line for each column of a strip, those of the panel's own."""
        if self.picks is None:
            return lines
        return lines[xp.asarray(self.picks[places] - columns.start)]

    def load(self, block: Block, order: Array) -> Array:
        """float64 (width, rows)."""
        xp = block.backend.xp
        values = xp.empty((self.width, len(order)))
        for columns, places in self.strips(block):
            values[places] = self.picked(xp, block.load(columns, order), columns, places)
        return values

    def presence_lines(self) -> Any:
        """For each column, its line of ``Mapped.present``."""
        lines = np.full(self.width, len(self.gaps))
        lines[np.asarray(self.gaps, np.intp)] = np.arange(len(self.gaps))
        return lines


class ProductTally(Tally):
    """``products[i, j]``: the sum over rows of mapped column i of ``left`` times j of ``right``.

    If either panel has gaps, also each side's sums and squares over the rows where a column of the
    other side is present, and the counts of those rows.
    """

    def __init__(self, backend: Backend, affine: Array, left: Panel, right: Panel) -> None:
        super().__init__(backend)
        zeros = backend.xp.zeros
        self.affine, self.left, self.right = affine, left, right
        self.symmetric = left.is_same(right)
        self.pairwise = bool(len(left.gaps) or len(right.gaps))
        self.heavy = left.width * right.width > HEAVY_PANEL
        self.products = zeros((left.width, right.width))
        if self.pairwise:
            n_left, n_right = len(left.gaps) + 1, len(right.gaps) + 1
            self.counts = zeros((n_left, n_right))
            self.left_sums = zeros((2, left.width, n_right))
            self.right_sums = self.left_sums if self.symmetric else zeros((2, right.width, n_left))

    def end_block(self, block: Block) -> None:
        if self.symmetric and not self.pairwise and self.left.width <= block.strip_columns:
            columns, kernels = self.left.columns, self.backend.kernels(CorrelationKernels)
            strip = block.strip(columns)
            kernels.add_strip_products(strip, block.order, self.affine[columns], self.products)
            return
        bytes_per_row = 8 * (self.left.width + self.right.width * (not self.symmetric))
        bytes_per_row *= 3 if self.pairwise else 1
        room = min(bytes_per_row * block.n_rows, MAX_PIECE_BYTES // (1 if self.heavy else 8))
        step = max(allowance(self.backend, room, 1 / 8) // bytes_per_row, 1)
        for rows in spans(block.n_rows, step):
            order = None if step >= block.n_rows else block.order[rows]
            left = self._map(block, self.left, order)
            self._add(left, left if self.symmetric else self._map(block, self.right, order))

    def _map(self, block: Block, panel: Panel, order: Array | None) -> Mapped:
        xp = self.backend.xp
        n_rows = block.n_rows if order is None else len(order)
        values = xp.empty((panel.width, n_rows))
        present = xp.ones((len(panel.gaps) + 1, n_rows)) if self.pairwise else None

        def map_strip(strip: tuple[slice, slice]) -> None:
            columns, own = strip
            tile = panel.picked(xp, block.load(columns, order), *strip)
            affine = panel.picked(xp, self.affine[columns], *strip)
            self.backend.kernels(CorrelationKernels).standardize(tile, affine, values[own])
            low, high = np.searchsorted(panel.gaps, [own.start, own.stop]).tolist()
            if present is not None and low < high:
                present[low:high] = xp.isfinite(tile)[xp.asarray(panel.gaps[low:high] - own.start)]

        list(self.backend.map(map_strip, panel.strips(block)))
        return Mapped(values, present)

    def _add(self, left: Mapped, right: Mapped) -> None:
        add_products = self.backend.kernels(CorrelationKernels).add_products
        add_products(left.values, right.values, self.products)
        if not self.pairwise:
            return
        add_products(left.present, right.present, self.counts)
        sides = [(left, right, self.left_sums), (right, left, self.right_sums)]
        for side, other, sums in sides[: 1 if self.symmetric else 2]:
            values = side.values
            add_products(values, other.present, sums[0])
            values *= values
            add_products(values, other.present, sums[1])

    def merge(self, later: Self) -> None:
        self.products += later.products
        if self.pairwise:
            self.counts += later.counts
            self.left_sums += later.left_sums
            if not self.symmetric:
                self.right_sums += later.right_sums
