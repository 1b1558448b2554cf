"""Contingency tables of all attributes against the class, and their entropies."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.counting import CountingKernels
from fastmeta.engine.block import Block
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Plan, Summaries, need_all, summary, tally_of
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.quantiles.bins import binned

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
    offsets = np.cumsum([0, *(len(levels) + 1 for levels in data.schema.levels)], dtype=np.int64)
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
    schema = data.schema
    nominal, numeric = yield from need_all(level_tables, binned.given(bins=bins))
    n_numeric, n_lines, n_groups = numeric.tables.shape
    counts = np.concatenate([nominal.counts, numeric.tables.reshape(-1, n_groups)])
    ends = np.concatenate(
        [nominal.offsets, len(nominal.counts) + n_lines * np.arange(1, n_numeric + 1)]
    )
    by_line = counts.sum(axis=1)
    # The tables list the qualitative attributes first.
    in_table_order = np.argsort(np.argsort(~schema.roles.is_qualitative, kind="stable"))

    def per_attribute(bits_by_line: Floats) -> Floats:
        bits: Floats = np.add.reduceat(bits_by_line, ends[:-1])[in_table_order] / schema.n_rows
        return bits

    classes = schema.target.class_counts
    return Information(
        class_entropy=entropy(classes) if len(classes) else 0.0,
        attribute_entropy=per_attribute(surprise(by_line, schema.n_rows)),
        conditional_entropy=per_attribute(surprise(counts, by_line[:, None]).sum(axis=1)),
        missing=by_line[ends[1:] - 1][in_table_order],
    )
