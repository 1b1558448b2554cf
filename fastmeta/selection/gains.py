"""The rankers' formulas that count each feature's bins or levels by class."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.engine.scheduler import Summaries
from fastmeta.selection.weighing import binned_by_class, n_rows_of
from fastmeta.summaries.chance import Margins, beats_chance, margins
from fastmeta.summaries.contingency import ROUNDING
from fastmeta.summaries.discrete import discrete_bands
from fastmeta.summaries.information import information
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.relabelling import row_targets
from fastmeta.summaries.weighted.weights import Weights


class Gains(NamedTuple):
    """In bits, for each feature."""

    information: Floats
    chance: Floats
    n_rows: float

    @property
    def adjusted(self) -> Floats:
        excess = self.information - self.chance
        return np.where(excess > ROUNDING, excess, 0.0)

    @property
    def beat_chance(self) -> NDArray[np.bool_]:
        return beats_chance(*self)


def gains(data: Summaries, given: Floats | None, bins: int | None, *, with_chance: bool) -> Gains:
    """Chance is 0 unless it is asked for."""
    data, weights, bins = binned_by_class(data, given, bins)
    bits, chance = np.zeros((2, data.schema.n_attributes))
    if weights is None:
        bits = data[information.given(bins=bins)].mutual_information
        if with_chance:
            sizes = data.schema.target.class_counts
            chance = data[margins.given(bins=bins)].chance(data.backend, sizes)
    else:
        for places, table in discrete_bands(data, bins, weights):
            bits[places] = table.with_class[0]
            chance[places] = table.chance_with_class() if with_chance else 0.0
    return Gains(bits, chance, n_rows_of(data, weights))


def information_values(data: Summaries, weights: Weights | None, bins: int) -> Floats:
    """Of a table with one class or two."""
    scores = np.zeros(data.schema.n_attributes)
    if data.schema.n_groups < 2:
        return scores
    if weights is None:
        return _divergence(data[margins.given(bins=bins)], data.schema.target.class_counts, [1, 1])
    labels, whole = data[row_targets].labels, weights.whole.astype(np.float64)
    totals, squares = (np.bincount(labels[labels >= 0], own) for own in (whole, whole**2))
    row_weights = [1, 1] if weights.are_counts else (squares / totals).tolist()
    for places, table in discrete_bands(data, bins, weights):
        scores[places] = _divergence(table.all_margins, totals, row_weights)
    return scores


def _divergence(lines: Margins, totals: NDArray[np.number], row_weights: list[float]) -> Floats:
    """A class that has no row in a bin gets half a row there, or the score would be infinite."""
    by_class = lines.in_first_class, lines.sizes - lines.in_first_class
    p, q = (
        np.where(counts > 0, counts, one_row / 2) / total
        for counts, one_row, total in zip(by_class, row_weights, totals, strict=True)
    )
    return lines.sum((p - q) * np.log(p / q))
