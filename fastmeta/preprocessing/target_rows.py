"""What each row adds to the sums of its levels."""

import numpy as np

from fastmeta.backends import host
from fastmeta.data.source import Schema
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Summaries
from fastmeta.ops.weights import valid_weights
from fastmeta.preprocessing.cross_fitting import Folds
from fastmeta.summaries.level_sums import level_sums
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.attributes import Targets

BYTES_PER_SUM = 48  # With the arrays that turn the sums into encodings.


class TargetRows:
    """A class adds its weight. A continuous target adds its powers, as ``(y - centre) / unit``."""

    def __init__(self, schema: Schema, targets: Targets, given: Floats | None) -> None:
        labels, self.schema = targets.labels, schema
        weights = valid_weights(
            np.ones(len(labels)) if given is None else given, len(labels), labels
        )
        shares, self.labels = weights / weights.sum(), np.maximum(labels, 0)
        if targets.responses is None:
            self.mean = np.bincount(self.labels, weights, schema.n_groups) / weights.sum()
            self.centre, self.unit, self.terms = 0.0, 1.0, weights[None]
            return
        self.centre = float((np.where(weights > 0, targets.responses, 0) * shares).sum())
        offsets = np.where(weights > 0, targets.responses, self.centre) - self.centre
        self.unit = float(np.abs(offsets).max()) or 1.0
        offsets /= self.unit
        self.terms = np.stack([weights, weights * offsets, weights * offsets**2])
        self.mean = np.array([self.centre + self.unit * (offsets * shares).sum()])

    def check_folds(self, folds: Folds) -> None:
        if np.count_nonzero(np.bincount(folds, self.terms[0])) < 2:
            raise ValueError(
                "All rows that count are in one fold, so no other can encode them: cross-fitting "
                "needs more than 1 sample, and more than one group."
            )

    def sums(self, data: Summaries, folds: Folds, n_folds: int) -> list[Floats]:
        """``level_sums``, by fold and class."""
        n_classes, n_levels = self.schema.n_groups, sum(map(len, self.schema.levels))
        size = BYTES_PER_SUM * len(self.terms) * n_levels * n_classes * (n_folds + 1)
        what = f"Summing the target for {n_levels:,} levels" + f" and {n_classes:,} classes" * (
            n_classes > 2
        )
        check_memory(host, what, size, "Leave out the columns that name single rows, or lower cv.")
        groups = folds * n_classes + self.labels
        return data.run(level_sums(data, groups, n_folds * n_classes, self.terms))
