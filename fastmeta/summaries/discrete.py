"""All attributes as small whole numbers in memory, and the information that they share."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.contingency import ContingencyKernels
from fastmeta.backends.protocol.counting import CountingKernels
from fastmeta.backends.protocol.tiles import TileKernels
from fastmeta.data.source import Schema
from fastmeta.engine.block import Block
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Plan, Summaries, need, summary, tally_of
from fastmeta.summaries.entries.codes import SparseCodes, bin_codes, flag_codes
from fastmeta.summaries.entries.joint import JointTerms
from fastmeta.summaries.entries.table import is_sparse
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.quantiles.bins import binned

ONE_GROUPING = 48  # Bytes a row, for labels, a grouping of the rows and its sort.
NESTED_GROUPINGS = 128
SCORES = 200  # Bytes an attribute, for its role and the lines of a search.
ROUNDING = 1e-12


class Discrete:
    """A code for each value: its bin or level, with one more code for missing."""

    def __init__(self, backend: Backend, codes: Array, n_codes: int, labels: Array, n_classes: int):
        self.codes = codes
        self._start(backend, len(codes), n_codes, labels, n_classes)

    def _start(
        self, backend: Backend, n_columns: int, n_codes: int, labels: Array, n_classes: int
    ) -> None:
        self.backend, self.n_codes, self.labels, self.n_classes = (
            backend,
            n_codes,
            labels,
            n_classes,
        )
        self.n_columns, self.n_rows = n_columns, len(labels)
        # Entropies are summed in fixed point, so that equal tables tie whatever their order.
        counts = np.arange(self.n_rows + 1)
        terms = counts * np.log2(np.maximum(counts, 1))
        scale = 2.0 ** (61 - math.frexp(terms[-1] + 1)[1])
        self.terms = np.rint(terms * scale).astype(np.int64)
        self._terms = backend.xp.asarray(self.terms)
        self.bit = scale * self.n_rows
        """A difference of ``sum_terms`` that makes one bit of entropy."""

    def sum_terms(self, rows: Array, starts: Array) -> NDArray[np.int64]:
        """For each column, ``n log n`` summed over its codes in each run of the rows."""
        kernels = self.backend.kernels(ContingencyKernels)
        sums = kernels.sum_terms(self.codes, self.n_codes, rows, starts, self._terms)
        return self.backend.to_host(sums)

    @cached_property
    def _own_terms(self) -> NDArray[np.int64]:
        xp, everything = self.backend.xp, np.array([0, self.n_rows], np.int64)
        return self.sum_terms(xp.arange(self.n_rows, dtype=np.int32), xp.asarray(everything))

    @cached_property
    def entropy(self) -> Floats:
        """Of each column, in bits."""
        bits: Floats = (self.terms[-1] - self._own_terms) / self.bit
        return bits

    def _joint_terms(self, column: int | None) -> tuple[NDArray[np.int64], int]:
        """``sum_terms`` in the groups that a column or the class makes, and those groups' own."""
        other = self.labels if column is None else self.codes[column].astype(np.int32)
        n_groups = self.n_classes if column is None else self.n_codes
        rows, starts = self.backend.kernels(TileKernels).group_by_class(other, n_groups)
        return self.sum_terms(rows, starts), self.terms[np.diff(self.backend.to_host(starts))].sum()

    def information(self, column: int | None) -> tuple[Floats, float]:
        """Each column's mutual information with one, or with the class; and that one's entropy."""
        joint_terms, other_terms = self._joint_terms(column)
        shared = self.entropy - (other_terms - joint_terms) / self.bit
        return np.where(shared > ROUNDING, shared, 0.0), (self.terms[-1] - other_terms) / self.bit

    def symmetrical_uncertainty(self, column: int | None) -> Floats:
        """``2 I(A; B) / (H(A) + H(B))`` of each column with one, or with the class."""
        shared, entropy = self.information(column)
        return 2 * shared / np.maximum(self.entropy + entropy, ROUNDING)


class _SparseDiscrete(Discrete):
    """Information comes from the stored values. ``codes`` is formed only if a search reads it."""

    def __init__(self, backend: Backend, table: SparseCodes, check_room: Callable[[], None]):
        labels = backend.xp.asarray(table.labels)
        self._start(backend, len(table.usual), table.n_codes, labels, table.n_groups)
        self._table, self._check_room = table, check_room
        self._joint = JointTerms(table, self.terms)

    @cached_property
    def codes(self) -> Array:
        self._check_room()
        table = self._table
        codes: Array = np.empty((self.n_columns, self.n_rows), _dtype(self.n_codes))
        codes[:] = table.usual[:, None]
        codes[table.columns, table.rows] = table.codes
        return self.backend.xp.asarray(codes)

    @cached_property
    def _own_terms(self) -> NDArray[np.int64]:
        return self._joint.alone()

    def _joint_terms(self, column: int | None) -> tuple[NDArray[np.int64], int]:
        if column is not None:
            return self._joint.with_groups(*self._joint.unusual(column))
        labels = self._table.labels
        rows = np.flatnonzero(labels != np.bincount(labels).argmax())
        return self._joint.with_groups(rows, labels[rows])


class _CodeTally(Tally):
    def __init__(self, backend: Backend, schema: Schema, edges: Array, dtype: type) -> None:
        super().__init__(backend)
        self.edges, self.dtype = edges, dtype
        self.is_qualitative = schema.roles.is_qualitative
        self.pieces: list[tuple[Array, Array]] = []

    def end_block(self, block: Block) -> None:
        xp, search = self.backend.xp, self.backend.kernels(CountingKernels).search_rows
        codes = xp.empty((len(self.is_qualitative), block.n_rows), self.dtype)
        numeric, nominal = np.flatnonzero(~self.is_qualitative), np.flatnonzero(self.is_qualitative)
        for values, _, columns in block.tiles():
            if xp.isinf(values).any():
                values = xp.where(xp.isinf(values), np.nan, values)
            codes[xp.asarray(numeric[columns])] = search(self.edges[columns], values)
        for levels, _, columns in block.code_tiles():
            codes[xp.asarray(nominal[columns])] = levels
        self.pieces.append((codes, block.starts))

    def merge(self, later: Self) -> None:
        self.pieces += later.pieces


def _code_range(schema: Schema, bins: int) -> tuple[int, type]:
    n_codes = 1 + max([bins * bool(schema.n_quantitative), *map(len, schema.levels)])
    return n_codes, _dtype(n_codes)


def _dtype(n_codes: int) -> type:
    return np.uint8 if n_codes <= 256 else np.int32


def bytes_needed(schema: Schema, bins: int, bytes_per_row: int) -> int:
    """The codes in pieces and whole, the counts of the bins, and a quarter more for tiles."""
    itemsize = int(np.dtype(_code_range(schema, bins)[1]).itemsize)
    codes = schema.n_rows * (2 * itemsize * schema.n_attributes + bytes_per_row)
    counts = 16 * schema.n_quantitative * (bins + 1) * (schema.n_groups + 1)
    return (codes + counts + SCORES * schema.n_attributes) * 5 // 4


@summary
def _codes(data: Summaries, bins: int) -> Plan[tuple[Array, int, Array]]:
    backend, schema, xp = data.backend, data.schema, data.backend.xp
    n_codes, dtype = _code_range(schema, bins)
    edges = (yield from need(binned.given(bins=bins))).edges
    pieces = (yield from tally_of(_CodeTally, schema, xp.asarray(edges), dtype)).pieces
    classes = np.arange(schema.n_groups, dtype=np.int32)
    labels = [np.repeat(classes, np.diff(backend.to_host(starts))) for _, starts in pieces]
    codes = xp.ascontiguousarray(xp.concatenate([codes for codes, _ in pieces], axis=1))
    return codes, n_codes, xp.asarray(np.concatenate(labels))


def discrete(data: Summaries, bins: int, bytes_per_row: int) -> Discrete:
    """The labelled rows, in no particular order, with the bins of the information measures."""
    backend, schema = data.backend, data.schema
    bins = max(min(bins, schema.n_rows), 2)

    def check_room() -> None:
        check_memory(
            backend,
            f"Holding the codes of {schema.n_rows:,} x {schema.n_attributes:,} values",
            bytes_needed(schema, bins, bytes_per_row),
            "Raise the budget, or select on a sample of the rows.",
        )

    if is_sparse(data, flags=True):
        return _SparseDiscrete(backend, data[flag_codes], check_room)
    if is_sparse(data) and not schema.n_qualitative:
        return _SparseDiscrete(backend, data[bin_codes.given(bins=bins)], check_room)
    check_room()
    return Discrete(backend, *data[_codes.given(bins=bins)], schema.n_groups)
