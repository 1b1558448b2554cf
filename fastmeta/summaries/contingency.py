"""The information that coded columns share with each other and with the class."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.contingency import ContingencyKernels
from fastmeta.backends.protocol.tiles import TileKernels
from fastmeta.data.values import Indices
from fastmeta.engine.block import spans
from fastmeta.summaries.chance import Margins
from fastmeta.summaries.entries.codes import SparseCodes
from fastmeta.summaries.entries.joint import JointTerms
from fastmeta.summaries.entries.ranks import Counts
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.reader import rows_per_step
from fastmeta.summaries.weighted.weights import Weights

ROUNDING = 1e-12


def code_dtype(n_codes: int) -> type:
    return np.uint8 if n_codes <= 256 else np.int32


class Terms:
    """``terms[n]`` is ``n log2 n`` in fixed point, so that equal tables tie in any order."""

    def __init__(self, total: int) -> None:
        self.scale = 2.0 ** (61 - math.frexp(total * np.log2(total) + 1)[1])

    def __getitem__(self, counts: Any) -> Any:
        return np.rint(counts * np.log2(np.maximum(counts, 1)) * self.scale).astype(np.int64)


class Discrete:
    """A code for each value: its bin or level, with one more code for missing.

    A ``column`` of None is the class.
    """

    def __init__(
        self,
        backend: Backend,
        codes: Array,
        n_codes: int,
        labels: Array,
        n_classes: int,
        weights: Weights | None = None,
    ) -> None:
        self.codes, self.n_columns, self.n_codes = codes, len(codes), n_codes
        self._start(backend, labels, n_classes, weights)

    def _start(
        self, backend: Backend, labels: Array, n_classes: int, weights: Weights | None
    ) -> None:
        self.backend, self.labels, self.n_classes, self.weights = (
            backend,
            labels,
            n_classes,
            weights,
        )
        self.n_rows = len(labels)
        self.total = self.n_rows if weights is None else int(weights.whole.sum())
        """Of all rows, in the unit of every count."""
        terms = Terms(self.total)
        self._scale, self.terms = (
            terms.scale,
            terms if weights else terms[np.arange(self.total + 1)],
        )
        # What the kernels take: the terms, or else the weights.
        self._operand = backend.xp.asarray(self.terms if weights is None else weights.whole)
        self.bit = terms.scale * self.total
        """A difference of ``sum_terms`` that makes one bit of entropy."""

    def take(self, columns: Indices) -> "Discrete":
        codes = self.codes[self.backend.xp.asarray(columns)]
        return Discrete(
            self.backend, codes, self.n_codes, self.labels, self.n_classes, self.weights
        )

    def sum_terms(self, rows: Array, starts: Array) -> Counts:
        """For each column, ``n log n`` summed over its codes in each run of the rows."""
        kernels = self.backend.kernels(ContingencyKernels)
        arguments = self.codes, self.n_codes, rows, starts, self._operand
        if self.weights is None:
            return self.backend.to_host(kernels.sum_terms(*arguments))
        return self.backend.to_host(kernels.sum_weighted_terms(*arguments, self._scale))

    def sum_majorities(self, first: int, rows: Array, starts: Array, groups: Array) -> Counts:
        """As in ``protocol/contingency.py``, for the columns from ``first`` on."""
        kernels = self.backend.kernels(ContingencyKernels)
        arguments = self.codes[first:], self.n_codes, rows, starts, groups
        if self.weights is None:
            return self.backend.to_host(kernels.sum_majorities(*arguments))
        return self.backend.to_host(kernels.sum_weighted_majorities(*arguments, self._operand))

    def size(self, rows: Array) -> int:
        return len(rows) if self.weights is None else int(self._operand[rows].sum())

    def sizes(self, rows: Array, starts: Array) -> Counts:
        """Of each run of the rows."""
        if self.weights is not None:
            xp = self.backend.xp
            starts = xp.concatenate([xp.zeros(1, np.int64), xp.cumsum(self._operand[rows])])[starts]
        return np.diff(self.backend.to_host(starts))

    def margins(self, columns: Indices) -> Margins:
        xp, n_cells, parts = self.backend.xp, 2 * self.n_codes, []
        in_first = (self.labels == 0).astype(np.int64)
        for band in spans(len(columns), rows_per_step(self.backend, max(self.n_rows, n_cells))):
            size = band.stop - band.start
            keys = 2 * self.codes[xp.asarray(columns[band])].astype(np.int64) + in_first
            keys += n_cells * xp.arange(size)[:, None]
            # Doubles add whole numbers exactly, in any order.
            terms = None if self.weights is None else (xp.zeros((size, 1)) + self._operand).ravel()
            counts = self.backend.to_host(xp.bincount(keys.ravel(), terms, size * n_cells))
            lines = np.flatnonzero(sizes := counts[::2] + counts[1::2])
            parts.append((band.start + lines // self.n_codes, sizes[lines], counts[1::2][lines]))
        return Margins.of(len(columns), *parts)

    @cached_property
    def all_margins(self) -> Margins:
        return self.margins(np.arange(self.n_columns))

    @cached_property
    def _own_terms(self) -> Counts:
        xp, everything = self.backend.xp, np.array([0, self.n_rows], np.int64)
        return self.sum_terms(xp.arange(self.n_rows, dtype=np.int32), xp.asarray(everything))

    @cached_property
    def entropy(self) -> Floats:
        """Of each column, in bits."""
        return _without_rounding((self.terms[self.total] - self._own_terms) / self.bit)

    def _codes_of(self, column: int | None) -> Array:
        return self.labels if column is None else self.codes[column].astype(np.int32)

    def _joint_terms(self, column: int | None, order: Any = None) -> tuple[Counts, Counts]:
        """``sum_terms`` in the groups that a column makes, in its own order or in that one.

        Also those groups' sizes.
        """
        other, n_groups = self._codes_of(column), self.n_classes if column is None else self.n_codes
        other = other if order is None else other[self.backend.xp.asarray(order)]
        rows, starts = self.backend.kernels(TileKernels).group_by_class(other, n_groups)
        return self.sum_terms(rows, starts), self.sizes(rows, starts)

    def _shared(self, column: int | None) -> tuple[Floats, Counts]:
        return self.with_class if column is None else self._measure(column)

    def _measure(self, column: int | None, order: Any = None) -> tuple[Floats, Counts]:
        joint_terms, sizes = self._joint_terms(column, order)
        shared = self.entropy - (self.terms[sizes].sum() - joint_terms) / self.bit
        return _without_rounding(shared), sizes

    def information(self, column: int | None, adjusted: bool = False) -> Floats:
        """Each column's mutual information with one. ``adjusted`` takes off what chance gives."""
        shared, sizes = self._shared(column)
        return _without_rounding(shared - self._chance(column, sizes)) if adjusted else shared

    def symmetrical_uncertainty(self, column: int | None, adjusted: bool = False) -> Floats:
        """``I(A; B)`` over the mean of ``H(A)`` and ``H(B)``; if adjusted, each less chance."""
        shared, sizes = self._shared(column)
        entropies = self.entropy + (self.terms[self.total] - self.terms[sizes].sum()) / self.bit
        if adjusted:
            chance = self._chance(column, sizes)
            shared, entropies = _without_rounding(shared - chance), entropies - 2 * chance
        # Shuffles only estimate chance, which can then exceed an entropy.
        least = np.maximum(2 * shared, ROUNDING) if adjusted else ROUNDING
        return np.asarray(2 * shared / np.maximum(entropies, least))

    @cached_property
    def with_class(self) -> tuple[Floats, Counts]:
        """Each column's information, and the classes' sizes."""
        return self._measure(None)

    def chance_with_class(self, columns: Indices | None = None) -> Floats:
        """The information that these columns, or all, would have by chance."""
        return self._chance(None, self.with_class[1], columns)

    def _chance(self, column: int | None, sizes: Counts, columns: Indices | None = None) -> Floats:
        if self.weights is None or self.weights.are_counts:
            margins = self.all_margins if columns is None else self.margins(columns)
            return margins.chance(self.backend, sizes)
        # Relative weights have no formula, so the column is shuffled, and its weights with it.
        tables = zip(self._shuffled, self.weights.shuffles, strict=True)
        chance: Floats = np.mean([table._measure(column, order)[0] for table, order in tables], 0)
        return chance if columns is None else chance[columns]

    @cached_property
    def _shuffled(self) -> list["Discrete"]:
        assert self.weights is not None
        whole = self.weights.whole.astype(np.float64)
        return [self._weighted_by(Weights(whole[own], True, 1.0)) for own in self.weights.shuffles]

    def _weighted_by(self, weights: Weights) -> "Discrete":
        return Discrete(
            self.backend, self.codes, self.n_codes, self.labels, self.n_classes, weights
        )


def _without_rounding(bits: Floats) -> Floats:
    return np.where(bits > ROUNDING, bits, 0.0)


class SparseDiscrete(Discrete):
    """Information comes from the stored values. ``codes`` is formed only if a search reads it."""

    def __init__(
        self,
        backend: Backend,
        table: SparseCodes,
        check_room: Callable[[], None],
        weights: Weights | None,
    ) -> None:
        self.n_columns, self.n_codes = len(table.usual), table.n_codes
        self._start(backend, backend.xp.asarray(table.labels), table.n_groups, weights)
        self._table, self._check_room = table, check_room
        self._joint = JointTerms(table, self.terms, None if weights is None else weights.whole)

    @cached_property
    def codes(self) -> Array:
        self._check_room()
        table = self._table
        codes: Array = np.empty((self.n_columns, self.n_rows), code_dtype(self.n_codes))
        codes[:] = table.usual[:, None]
        codes[table.columns, table.rows] = table.codes
        return self.backend.xp.asarray(codes)

    def margins(self, columns: Indices) -> Margins:
        places = np.full(self.n_columns, -1)
        places[columns] = np.arange(len(columns))
        owners, sizes, in_first = self._joint.lines(self._table.labels == 0)
        return Margins.of(len(columns), (places[owners], sizes * (places[owners] >= 0), in_first))

    @cached_property
    def _own_terms(self) -> Counts:
        return self._joint.alone()

    def _joint_terms(self, column: int | None, order: Any = None) -> tuple[Counts, Counts]:
        if column is None:
            labels = self._table.labels
            rows = np.flatnonzero(labels != np.bincount(labels).argmax())
            groups = labels[rows]
        else:
            rows, groups = self._joint.unusual(column)
        if order is not None:
            places = np.empty(len(order), np.intp)
            places[order] = np.arange(len(order))
            rows = places[rows]
        return self._joint.with_groups(rows, groups)

    def _weighted_by(self, weights: Weights) -> "Discrete":
        return SparseDiscrete(self.backend, self._table, self._check_room, weights)
