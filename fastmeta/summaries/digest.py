"""A vector with a value for each pair of things, which may be far larger than its table."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import host
from fastmeta.engine.memory import check_memory
from fastmeta.summaries.moments import Floats

BYTES_PER_VALUE = 48  # The pieces, the vector, and the copies that a quantile takes.


class Digest:
    """Takes a vector in pieces. It keeps them if ``whole``, and otherwise only running sums."""

    def __init__(self, size: int, whole: bool) -> None:
        if whole:
            way_out = 'Ask for summaries that need less: "mean", "sd", "min", "max" or "sum".'
            check_memory(host, f"Holding {size:,} pairs", BYTES_PER_VALUE * size, way_out)
        self.whole, self._pieces = whole, [np.empty(0)]
        self.count, self.n_undefined, self.mean, self.m2 = 0, 0, 0.0, 0.0
        self.minimum, self.maximum = math.inf, -math.inf

    @property
    def values(self) -> Floats:
        return np.concatenate(self._pieces)

    def add(self, values: Floats, copies: NDArray[Any] | None = None) -> None:
        """NaN is undefined. ``copies`` says how often each value occurs, and comes without NaN."""
        if self.whole:
            self._pieces.append(values if copies is None else np.repeat(values, copies))
            return
        if len(values) and np.isnan(values.min()):
            self.n_undefined += int(np.isnan(values).sum())
            values = values[~np.isnan(values)]
        if not len(values):
            return
        count = len(values) if copies is None else int(copies.sum())
        with np.errstate(over="ignore", invalid="ignore"):
            mean = float(values.sum() if copies is None else values @ copies) / count
            offsets = values - mean
            m2 = float(offsets @ (offsets if copies is None else offsets * copies))
        # Chan's formula.
        shift, share = mean - self.mean, count / (self.count + count)
        self.m2 += m2 + shift * (shift * self.count * share)
        self.mean += shift * share
        self.count += count
        self.minimum = min(self.minimum, float(values.min()))
        self.maximum = max(self.maximum, float(values.max()))
