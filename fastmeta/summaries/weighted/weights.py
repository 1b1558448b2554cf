"""What weights mean, and how a pass gets those of its rows.

Whole numbers count rows: the results are those of a table in which each row is repeated so often.
Other weights are relative, and the table then counts as ``sum(w)**2 / sum(w**2)`` rows (Kish 1965).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.engine.block import Block
from fastmeta.engine.fold import Tally
from fastmeta.summaries.moments import Floats

MAX_TOTAL = 2**44  # Times a number of bins, it still fits an int64.
N_SHUFFLES = 5


@dataclass(frozen=True, eq=False)
class Weights:
    values: Floats
    """On the host, for all the source's rows. Relative ones are at most 1. 0 leaves a row out."""
    are_counts: bool
    unit: float
    """The caller's weight for a value of 1."""

    @classmethod
    def of(cls, given: Floats) -> "Weights":
        """From finite weights that are not negative, and not all 0."""
        greatest = float(given.max())
        if greatest <= MAX_TOTAL and given.sum() <= MAX_TOTAL and (np.floor(given) == given).all():
            return cls(given, True, 1.0)
        with np.errstate(under="ignore"):
            return cls(given / greatest, False, greatest)

    @cached_property
    def positive(self) -> Floats:
        return self.values[self.values > 0]

    @cached_property
    def n_rows(self) -> float:
        """How many rows the table counts as."""
        total = float(self.positive.sum())
        return total if self.are_counts else total**2 / float(np.square(self.positive).sum())

    @property
    def in_rows(self) -> Floats:
        """``values``, scaled to add up to ``n_rows``."""
        return self.values * (self.n_rows / float(self.positive.sum()))

    @cached_property
    def whole(self) -> NDArray[np.int64]:
        """``positive`` in fixed point, so that sums are exact in any order."""
        factor = 1.0 if self.are_counts else np.floor(MAX_TOTAL / self.positive.sum())
        return np.asarray(np.maximum(np.rint(self.positive * factor), 1), np.int64)

    @cached_property
    def shuffles(self) -> list[NDArray[np.int32]]:
        """Random orders of ``positive``, the same in every call."""
        random, places = np.random.default_rng(0), np.arange(len(self.positive), dtype=np.int32)
        return [random.permutation(places) for _ in range(N_SHUFFLES)]


class WeightedTally(Tally):
    def __init__(self, backend: Backend, weights: Weights | None) -> None:
        super().__init__(backend)
        self.weights = weights

    def __getstate__(self) -> dict[str, Any]:
        """A filled tally comes back from a Dask worker without the weights of all rows."""
        return {**vars(self), "weights": None}

    def weights_of(self, block: Block) -> Array:
        """On the back end, for all the block's rows in their own order."""
        size, xp = block.rows.stop - block.rows.start, self.backend.xp
        if self.weights is None:
            return xp.ones(size)
        return xp.asarray(self.weights.values[block.first_row : block.first_row + size])
