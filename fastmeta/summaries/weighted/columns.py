"""Weighted means, deviations and products of numeric columns, for the scalers and PCA."""

from typing import Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol import comoments as fields
from fastmeta.backends.protocol.correlation import CorrelationKernels
from fastmeta.engine.block import Block, spans
from fastmeta.engine.memory import allowance
from fastmeta.engine.scheduler import Summaries, tally_of
from fastmeta.summaries.correlation.products import HEAVY_PANEL, MAX_PIECE_BYTES, centring
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.pooling import WeightedMoments
from fastmeta.summaries.relabelling import with_classes
from fastmeta.summaries.rows.reader import RowReader
from fastmeta.summaries.weighted.comoments import comoments
from fastmeta.summaries.weighted.weights import WeightedTally, Weights


def _rows_with_weight(reader: RowReader, weights: Weights) -> Summaries:
    return with_classes(reader.data, (weights.values > 0).astype(np.int32) - 1, [0])


def weighted_moments(reader: RowReader, weights: Weights) -> WeightedMoments:
    """Refuses the values that the reader would, unless their rows have no weight."""
    data = _rows_with_weight(reader, weights)
    found = data[comoments.given(weights=weights)]
    skipped = (
        found[fields.INFINITE] if reader.allow_nan else data.schema.n_rows - found[fields.COUNT]
    )
    if skipped.any():
        reader.refuse()
    plain = found.moments(found.row_weight(weights.are_counts))
    usual = found.row_weight(are_counts=False)[:, 0] * weights.unit
    n_values = found[fields.WEIGHT if weights.are_counts else fields.COUNT][:, 0]
    return WeightedMoments(plain.state, plain.scale, weights.are_counts, usual, n_values)


class _ProductTally(WeightedTally):
    def __init__(self, backend: Backend, weights: Weights, affine: Array) -> None:
        super().__init__(backend, weights)
        self.affine, self.products = affine, backend.xp.zeros((len(affine), len(affine)))
        self.heavy = self.products.size > HEAVY_PANEL

    def end_block(self, block: Block) -> None:
        xp, kernels = self.backend.xp, self.backend.kernels(CorrelationKernels)
        roots, line = xp.sqrt(self.weights_of(block)), 8 * len(self.affine)
        room = min(line * block.n_rows, MAX_PIECE_BYTES // (1 if self.heavy else 8))
        for rows in spans(block.n_rows, max(allowance(self.backend, room, 1 / 8) // line, 1)):
            order = block.order[rows]
            values = xp.empty((len(self.affine), len(order)))
            for own in block.strips():
                kernels.standardize(block.load(own, order), self.affine[own], values[own])
            values *= roots[order]
            kernels.add_products(values, values, self.products)

    def merge(self, later: Self) -> None:
        self.products += later.products


def weighted_products(reader: RowReader, weights: Weights, moments: WeightedMoments) -> Floats:
    """Of complete columns, centred and times ``moments.scale``."""
    affine = reader.backend.xp.asarray(centring(moments, standardize=False))
    tally = _rows_with_weight(reader, weights).run(tally_of(_ProductTally, weights, affine))
    return np.asarray(
        reader.backend.to_host(tally.products) * (weights.unit / moments.row_weight[0])
    )
