"""Contingency tables of all attributes against the class, and their entropies."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.cpu.attributes import table_bits
from fastmeta.backends.protocol.counting import CountingKernels
from fastmeta.engine.block import Block
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Plan, Summaries, need, need_all, summary, tally_of
from fastmeta.summaries.entries.codes import Cells, flag_codes
from fastmeta.summaries.entries.table import is_sparse
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.quantiles.bins import SparseBinned, binned

HEAVY_TABLE = 2**22


class Tables(NamedTuple):
    """Attribute k has the lines ``offsets[k]`` to ``offsets[k + 1]``; the last is for missing."""

    counts: NDArray[np.int64]
    """(lines, classes)."""
    offsets: NDArray[np.int64]


class CodeTally(Tally):
    def __init__(self, backend: Backend, offsets: Array, n_lines: int, n_groups: int) -> None:
        super().__init__(backend)
        self.offsets = offsets
        self.counts = backend.xp.zeros((n_lines, n_groups), np.int64)
        self.heavy = self.counts.size > HEAVY_TABLE

    def end_block(self, block: Block) -> None:
        for tile in block.code_tiles():
            offsets = self.offsets[tile.columns.start : tile.columns.stop + 1]
            self.backend.kernels(CountingKernels).add_codes(
                tile.values, tile.starts, offsets, self.counts
            )

    def merge(self, later: Self) -> None:
        self.counts += later.counts


@summary
def level_tables(data: Summaries) -> Plan[Tables]:
    """Of the qualitative attributes."""
    backend, n_groups = data.backend, data.schema.n_groups
    offsets = np.array([0, *accumulate(len(levels) + 1 for levels in data.schema.levels)])
    n_lines = int(offsets[-1])
    if not n_lines:
        return Tables(np.empty((0, n_groups), np.int64), offsets)
    size = 4 * 8 * n_lines * n_groups
    check_memory(
        backend,
        f"Counting {n_lines:,} levels in {n_groups:,} classes",
        size,
        "Raise the budget, or leave identifier columns out with ignore=.",
    )
    if is_sparse(data, flags=True):
        return Tables((yield from need(flag_codes)).cells().dense().reshape(-1, n_groups), offsets)
    tally = yield from tally_of(CodeTally, backend.xp.asarray(offsets), n_lines, n_groups)
    return Tables(backend.to_host(tally.counts), offsets)


def surprise(counts: NDArray[Any], totals: NDArray[Any] | int) -> Floats:
    """``counts * log2(totals / counts)``, and 0 where there are none."""
    bits: Floats = counts * np.log2(np.maximum(totals, 1) / np.maximum(counts, 1))
    return bits


def entropy(counts: NDArray[Any]) -> float:
    return float(surprise(counts, counts.sum()).sum() / counts.sum())


@dataclass(frozen=True)
class Information:
    """In bits. The arrays have a value for each attribute, in the table's order."""

    class_entropy: float
    attribute_entropy: Floats
    conditional_entropy: Floats
    """Of the class, given the attribute."""
    missing: NDArray[np.int64]

    @cached_property
    def mutual_information(self) -> Floats:
        return np.maximum(self.class_entropy - self.conditional_entropy, 0.0)


@summary
def information(data: Summaries, bins: int) -> Plan[Information]:
    schema, n_rows = data.schema, data.schema.n_rows
    nominal, numeric = yield from need_all(level_tables, binned.given(bins=bins))
    if isinstance(numeric, SparseBinned):
        sums = _of_cells(numeric.cells, n_rows)
    else:
        n_numeric, n_lines, n_groups = numeric.tables.shape
        offsets = np.arange(0, n_numeric * n_lines + 1, n_lines)
        sums = table_bits(numeric.tables.reshape(-1, n_groups), offsets, n_rows)
    if schema.n_qualitative:
        numeric_sums, sums = sums, np.empty((3, schema.n_attributes))
        sums[:, ~schema.roles.is_qualitative] = numeric_sums
        sums[:, schema.roles.is_qualitative] = table_bits(nominal.counts, nominal.offsets, n_rows)
    own, given, missing = sums
    classes = schema.target.class_counts
    return Information(
        class_entropy=entropy(classes) if len(classes) else 0.0,
        attribute_entropy=own / n_rows,
        conditional_entropy=given / n_rows,
        missing=missing.astype(np.int64),
    )


def _of_cells(cells: Cells, n_rows: int) -> Floats:
    """``table_bits``, from the counts that are not 0."""
    n_columns, n_codes, n_groups = cells.shape
    lines = cells.places // n_groups
    firsts = np.flatnonzero(np.diff(lines, prepend=-1))
    by_line = np.add.reduceat(cells.counts, firsts)
    given = surprise(cells.counts, np.repeat(by_line, np.diff(firsts, append=len(lines))))
    columns, codes = np.divmod(lines[firsts], n_codes)
    parts = (
        surprise(by_line, n_rows),
        np.add.reduceat(given, firsts),
        by_line * (codes == n_codes - 1),
    )
    return np.array([np.bincount(columns, part, n_columns) for part in parts])
