"""A second judge: ridge regression, which gains from many weak columns where trees do not."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from fastmeta.data.source import Schema
from fastmeta.ops.boosting.booster import Indices
from fastmeta.ops.boosting.target import Outcome
from fastmeta.selection.elimination.sample import Sample
from fastmeta.summaries.moments import Floats

MAX_INDICATORS = 32  # Of a column's most frequent levels.
BYTES_PER_INDICATOR = 36  # For each row: itself, and its copy in each fold that is at work.
MAX_DEVIATIONS = 6
MAX_SIDE = 600  # Of a matrix that is factorised. Of a table both tall and wide, the best columns.
PENALTIES = 1e-5, 0.03, 1.0  # For each training row; a wide table's also for each column.


@dataclass(frozen=True)
class Encoded:
    """Standardised numbers with the mean in their gaps, and indicators of levels."""

    matrix: Floats
    """(columns, rows)."""
    starts: NDArray[np.intp]
    """Where each attribute's columns begin, and then their number."""

    @classmethod
    def of(cls, sample: Sample) -> "Encoded":
        numbers = _standardised(sample.values)
        if not sample.is_qualitative.any():
            return cls(numbers, np.arange(len(numbers) + 1))
        parts = [
            _indicators(sample.values[column]) if is_qualitative else numbers[column, None]
            for column, is_qualitative in enumerate(sample.is_qualitative)
        ]
        return cls(np.concatenate(parts), np.cumsum([0, *map(len, parts)]))

    def lines(self, attributes: Indices) -> tuple[Indices, Indices]:
        """The columns of these attributes, and how many the first 1, 2, ... of them have."""
        widths = np.diff(self.starts)[attributes]
        ends = np.cumsum(widths)
        shifts = np.repeat(self.starts[attributes] - ends + widths, widths)
        return np.arange(ends[-1]) + shifts, ends


def indicator_bytes(schema: Schema) -> int:
    """What the levels add to a row, beyond one value for each column."""
    counts = (min(len(levels), MAX_INDICATORS) for levels in schema.levels if len(levels) > 2)
    return BYTES_PER_INDICATOR * sum(counts)


def _standardised(values: Floats) -> Floats:
    present = np.isfinite(values)
    scaled = np.where(present, values, 0)
    scaled /= np.maximum(abs(scaled).max(axis=1, keepdims=True), 1e-300)
    counts = np.maximum(present.sum(axis=1, keepdims=True), 1)
    scaled -= scaled.sum(axis=1, keepdims=True) / counts
    scaled *= present
    deviations = np.sqrt(np.einsum("ij,ij->i", scaled, scaled)[:, None] / counts)
    scaled /= np.where(deviations > 1e-14, deviations, np.inf)
    return np.asarray(scaled.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS, out=scaled))


def _indicators(codes: Floats) -> Floats:
    levels, counts = np.unique(codes, return_counts=True)
    frequent = np.argsort(-counts, kind="stable")[: 1 if len(levels) == 2 else MAX_INDICATORS]
    return np.asarray(2.0 * (codes == levels[frequent, None]))


def ridge_path(
    encoded: Encoded,
    outcome: Outcome,
    train: Indices,
    test: Indices,
    order: Indices,
    sizes: list[int],
) -> NDArray[np.float32]:
    """(sizes, penalties, test rows, outputs): the target or its indicators, as predicted from the
    first so many attributes of ``order``.
    """
    trained, (lines, ends) = outcome.take(train), encoded.lines(order)
    if len(train) > MAX_SIDE:
        lines = lines[:MAX_SIDE]
    widths, n_train = np.minimum(ends[np.array(sizes) - 1], len(lines)), len(train)
    known, asked = (encoded.matrix[np.ix_(lines, rows)] for rows in (train, test))
    means, roots = (known @ trained.shares / n_train)[:, None], np.sqrt(trained.shares)
    known -= means  # In place: every thread holds a copy of its fold.
    known *= roots
    asked -= means
    target = trained.contrasts() * roots[:, None]
    predictions = np.empty((len(sizes), len(PENALTIES), len(test), target.shape[1]), np.float32)

    # The factor of a leading block is the leading block of the factor, so one serves all sizes.
    narrow = np.flatnonzero(widths <= n_train)
    if width := widths[narrow].max(initial=0):
        scatter, products = known[:width] @ known[:width].T, known[:width] @ target
        is_used = np.arange(width)[:, None, None] < widths[narrow, None]
        for place, penalty in enumerate(PENALTIES):
            factor = np.linalg.cholesky(scatter + penalty * n_train * np.eye(width))
            solve = partial(linalg.solve_triangular, factor, lower=True, check_finite=False)
            weights = solve((solve(products)[:, None] * is_used).reshape(width, -1), trans="T")
            scores = (asked[:width].T @ weights).reshape(len(test), len(narrow), -1)
            predictions[narrow, place] = scores.swapaxes(0, 1)
    gram: Any = 0.0
    cross: Any = 0.0
    done = 0
    for size in np.flatnonzero(widths > n_train)[::-1]:
        more = slice(done, done := widths[size])
        gram, cross = gram + known[more].T @ known[more], cross + asked[more].T @ known[more]
        for place, penalty in enumerate(PENALTIES):
            system = gram + penalty * done * np.eye(n_train)
            predictions[size, place] = cross @ np.linalg.solve(system, target)
    if not outcome.n_classes:
        return predictions
    return np.asarray(predictions + trained.priors(), np.float32)
