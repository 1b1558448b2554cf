"""All attributes as small whole numbers in memory."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.counting import CountingKernels
from fastmeta.data.source import Schema
from fastmeta.data.values import Indices
from fastmeta.engine.block import Block
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Plan, Summaries, need, summary, tally_of
from fastmeta.summaries.contingency import Discrete, SparseDiscrete, code_dtype
from fastmeta.summaries.entries.codes import bin_codes, flag_codes, sparse_codes
from fastmeta.summaries.entries.ranks import runs_of
from fastmeta.summaries.entries.table import entries, is_sparse
from fastmeta.summaries.quantiles.bins import binned
from fastmeta.summaries.relabelling import row_targets
from fastmeta.summaries.weighted.bins import coded_bands
from fastmeta.summaries.weighted.weights import Weights

ONE_GROUPING = 48  # Bytes a row, for labels, a grouping of the rows and its sort.
NESTED_GROUPINGS = 128
WEIGHTS = 160  # Bytes a row, with their shuffles.
SCORES = 200  # Bytes an attribute, for its role and the lines of a search.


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
    return n_codes, code_dtype(n_codes)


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


def discrete(
    data: Summaries, bins: int, bytes_per_row: int, weights: Weights | None = None
) -> Discrete:
    """The labelled rows, in no particular order, with the bins of the information measures."""
    backend, schema = data.backend, data.schema
    bins = max(min(bins, schema.n_rows), 2)

    def check_room() -> None:
        check_memory(
            backend,
            f"Holding the codes of {schema.n_rows:,} x {schema.n_attributes:,} values",
            bytes_needed(schema, bins, bytes_per_row + WEIGHTS * (weights is not None)),
            "Raise the budget, or select on a sample of the rows.",
        )

    if is_sparse(data, flags=True):
        return SparseDiscrete(backend, data[flag_codes], check_room, weights)
    if _goes_by_entries(data):
        if weights is None:
            return SparseDiscrete(backend, data[bin_codes.given(bins=bins)], check_room, None)
        coded = sparse_codes(data[entries], *runs_of(data[entries], weights.whole), bins)
        return SparseDiscrete(backend, coded, check_room, weights)
    check_room()
    if weights is None:
        return Discrete(backend, *data[_codes.given(bins=bins)], schema.n_groups)
    n_codes, dtype = _code_range(schema, bins)
    codes = backend.xp.empty((schema.n_attributes, schema.n_rows), dtype)
    for places, band in coded_bands(data, weights, bins, dtype):
        codes[backend.xp.asarray(places)] = band
    return Discrete(backend, codes, n_codes, _labels(data), schema.n_groups, weights)


def discrete_bands(
    data: Summaries, bins: int, weights: Weights
) -> Iterator[tuple[Indices, Discrete]]:
    """The same, some attributes at a time with their places, for a table larger than memory."""
    schema = data.schema
    if _goes_by_entries(data):
        yield np.arange(schema.n_attributes), discrete(data, bins, ONE_GROUPING, weights)
        return
    bins = max(min(bins, schema.n_rows), 2)
    (n_codes, dtype), labels = _code_range(schema, bins), _labels(data)
    for places, band in coded_bands(data, weights, bins, dtype):
        yield places, Discrete(data.backend, band, n_codes, labels, schema.n_groups, weights)


def _goes_by_entries(data: Summaries) -> bool:
    return is_sparse(data, flags=True) or (is_sparse(data) and not data.schema.n_qualitative)


def _labels(data: Summaries) -> Array:
    labels = data[row_targets].labels
    return data.backend.xp.asarray(labels[labels >= 0])
