"""What the trees learn: classes or a response, and the weight of each row."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.attributes import Targets


@dataclass(frozen=True)
class Outcome:
    """On the host, with a value for each row."""

    values: NDArray[Any]
    """Class numbers, or responses."""
    n_classes: int
    """0 for a response."""
    weights: Floats | None

    @classmethod
    def of(cls, targets: Targets, n_classes: int, weights: Floats | None) -> "Outcome":
        if targets.responses is None:
            return cls(targets.labels, n_classes, weights)
        return cls(targets.responses, 0, weights)

    def take(self, rows: Any) -> "Outcome":
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, values=self.values[rows], weights=weights)

    def times(self, factor: float) -> "Outcome":
        return self if factor == 1 else replace(self, values=self.values * factor)

    @cached_property
    def shares(self) -> Floats:
        """The weights, with a mean of 1."""
        if self.weights is None or not self.weights.any():
            return np.ones(len(self.values))
        return np.asarray(self.weights / self.weights.mean())

    def frame(self) -> tuple[float, float]:
        """The mean and the standard deviation of a response; 1 in place of a deviation of 0."""
        unit = float(abs(self.values).max()) or 1.0  # Squares of the values could overflow.
        scaled, shares = self.values / unit, self.shares
        mean = float(np.average(scaled, weights=shares))
        deviation = float(np.sqrt(np.average((scaled - mean) ** 2, weights=shares)))
        return mean * unit, deviation * unit if np.ptp(scaled) and deviation else unit

    def contrasts(self) -> Floats:
        """(rows, outputs), centred: the standardised response, or an indicator for each class."""
        if self.n_classes:
            return np.asarray((self.values[:, None] == np.arange(self.n_classes)) - self.priors())
        mean, deviation = self.frame()
        return np.asarray(self.values / deviation - mean / deviation)[:, None]

    def priors(self) -> Floats:
        """The share of each class, never quite 0."""
        counts = np.bincount(self.values, self.shares, self.n_classes) + 0.01
        return np.asarray(counts / counts.sum())
