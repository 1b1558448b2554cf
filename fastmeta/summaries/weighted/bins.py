"""Bins of equal weight: of the attributes, a band of them in each pass, and of the target."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.counting import CountingKernels
from fastmeta.backends.protocol.tiles import TileKernels
from fastmeta.data.source import MemorySource
from fastmeta.data.values import Indices
from fastmeta.engine.block import Block, spans
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import allowance, check_memory
from fastmeta.engine.scheduler import Summaries, tally_of
from fastmeta.summaries.quantiles.bins import edges_of
from fastmeta.summaries.relabelling import row_targets, with_classes
from fastmeta.summaries.weighted.weights import Weights

MAX_TARGET_BINS = 32  # More cost time and memory, and tell little more.
SORTING = 96  # Bytes a value, while its column is cut.
BAND_BYTES = 2**27  # In memory another pass costs little, so bands can be narrow.


def weighted_bins(backend: Backend, values: Array, counts: Array | None, bins: int) -> Array:
    """The int32 bins that ``quantiles/bins.py`` gives if row r is there ``counts[r]`` times."""
    xp, below = backend.xp, backend.kernels(CountingKernels).search_rows
    present, n_rows = xp.isfinite(values), values.shape[1]
    values = xp.where(present, values, np.inf).astype(np.float64, copy=False)
    if counts is None:
        ascending = xp.sort(values, axis=1)
        through = xp.cumsum(ascending < np.inf, axis=1)
    else:
        order = xp.argsort(values, axis=1)
        ascending = xp.take_along_axis(values, order, axis=1)
        through = xp.cumsum(counts[order] * (ascending < np.inf), axis=1)

    def first_past(running: Array, ranks: Array) -> Array:
        places = below(running.astype(np.float64), ranks + 0.5)
        return xp.take_along_axis(ascending, xp.minimum(places, n_rows - 1), axis=1)

    steps = xp.arange(bins + 1)
    edges = edges_of(xp, first_past(through, steps[1:] * (through[:, -1:] - 1) // bins))
    is_new = ascending < np.inf
    is_new[:, 1:] &= ascending[:, 1:] > ascending[:, :-1]
    if (few := is_new.sum(axis=1, keepdims=True) <= bins).any():
        seen = xp.cumsum(is_new, axis=1)
        edges = xp.where(few, first_past(seen, xp.minimum(steps[:-2], seen[:, -1:] - 1)), edges)
    return below(xp.ascontiguousarray(edges), xp.where(present, values, np.nan))


def with_binned_target(data: Summaries, bins: int, weights: Weights | None) -> Summaries:
    """A continuous target is cut as an attribute is, and its bins become the classes."""
    if data.schema.target.task != "regression":
        return data
    (labels, responses), xp = data[row_targets], data.backend.xp
    assert responses is not None
    bins, labelled = min(bins, MAX_TARGET_BINS), labels >= 0
    counts = None if weights is None else xp.asarray(weights.whole)
    codes = weighted_bins(data.backend, xp.asarray(responses[None, labelled]), counts, bins)
    labels = labels.copy()
    labels[labelled] = data.backend.to_host(codes)[0]
    return with_classes(data, labels, range(bins))


class _BandTally(Tally):
    """Some attributes of one kind, for the labelled rows in their own order."""

    def __init__(self, backend: Backend, qualitative: bool, band: slice) -> None:
        super().__init__(backend)
        self.qualitative, self.band = qualitative, band
        self.pieces: list[Array] = []

    def end_block(self, block: Block) -> None:
        xp, load = self.backend.xp, self.backend.kernels(TileKernels).load
        assert block.chunk.labels is not None
        rows = xp.flatnonzero(xp.asarray(block.chunk.labels[block.rows]) >= 0).astype(np.int32)
        values = block.codes if self.qualitative else block.values
        piece = xp.empty((self.band.stop - self.band.start, len(rows)))
        for own in spans(len(piece), block.strip_columns):
            columns = slice(self.band.start + own.start, self.band.start + own.stop)
            piece[own] = load(values.strip(columns), rows)
        self.pieces.append(piece)

    def merge(self, later: Self) -> None:
        self.pieces += later.pieces


def coded_bands(
    data: Summaries, weights: Weights, bins: int, dtype: type
) -> Iterator[tuple[Indices, Array]]:
    """The places of some attributes, and their (attributes, labelled rows) bins or levels."""
    backend, xp, schema = data.backend, data.backend.xp, data.schema
    what, line = f"Cutting a column of {schema.n_rows:,} weighted values", 8 * schema.n_rows
    check_memory(backend, what, 3 * SORTING * schema.n_rows, "Raise the budget.")
    wanted = BAND_BYTES if isinstance(data.source, MemorySource) else line * schema.n_attributes
    per_pass = max(allowance(backend, wanted, 1 / 4) // line, 1)
    room = allowance(backend, SORTING * backend.tile_values, 3 / 32)
    per_task = max(room // (SORTING * schema.n_rows), 1)
    counts = xp.asarray(weights.whole)

    def codes_of(qualitative: bool, band: slice) -> Array:
        pieces = data.run(tally_of(_BandTally, qualitative, band)).pieces

        def code(lines: slice) -> Any:
            values = xp.concatenate([piece[lines] for piece in pieces], axis=1)
            codes = values if qualitative else weighted_bins(backend, values, counts, bins)
            return codes.astype(dtype)

        tasks = spans(band.stop - band.start, per_task)
        return xp.concatenate([*backend.map(code, tasks, SORTING * schema.n_rows * per_task)])

    for qualitative in False, True:
        places = np.flatnonzero(schema.roles.is_qualitative == qualitative)
        for band in spans(len(places), per_pass):
            yield places[band], xp.ascontiguousarray(codes_of(qualitative, band))
