"""The genetic operators. Each works on a whole population of masks at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from fastmeta.ops.subsets.batching import Places
from fastmeta.summaries.moments import Floats

Masks: TypeAlias = NDArray[np.bool_]

MAX_AT_FIRST = 128
SPREAD = 4  # The largest first subsets over the smallest. Most are near the largest.
FLIPS = 3.0  # In an average child: half of them add a feature, and half drop one.
MAX_FLIPPED = 0.25


def _tournament(rng: Generator, fitness: Floats, count: int, size: int) -> Places:
    return np.asarray(rng.integers(len(fitness), size=(count, size)).min(axis=1))


def _roulette(rng: Generator, fitness: Floats, count: int, size: int) -> Places:
    # Measured from the worst, as scores can be negative, or all close to 1.
    finite = np.isfinite(fitness)
    lead = np.where(finite, fitness - fitness[finite].min(initial=np.inf), 0) if finite.any() else 0
    shares = lead / np.sum(lead) if np.any(lead) else None
    return rng.choice(len(fitness), count, p=shares)


def _rank(rng: Generator, fitness: Floats, count: int, size: int) -> Places:
    ranks = np.arange(len(fitness), 0, -1)
    return rng.choice(len(fitness), count, p=ranks / ranks.sum())


SELECTIONS: dict[str, Callable[[Generator, Floats, int, int], Places]] = {
    "tournament": _tournament,
    "roulette": _roulette,
    "rank": _rank,
}
"""Each draws parents from a population that is sorted, the best first."""


def _single_point(rng: Generator, count: int, width: int) -> Masks:
    return np.arange(width) >= rng.integers(1, max(width, 2), size=(count, 1))


def _two_point(rng: Generator, count: int, width: int) -> Masks:
    first = rng.integers(width, size=(count, 1))
    second = (first + rng.integers(1, max(width, 2), size=(count, 1))) % width
    return np.not_equal(np.arange(width) >= first, np.arange(width) >= second)


def _uniform(rng: Generator, count: int, width: int) -> Masks:
    return rng.integers(2, size=(count, width), dtype=bool)


CROSSOVERS: dict[str, Callable[[Generator, int, int], Masks]] = {
    "single_point": _single_point,
    "two_point": _two_point,
    "uniform": _uniform,
}
"""Each tells which bits two parents swap."""


@dataclass(frozen=True)
class Breeder:
    rng: Generator
    max_features: int
    selection: str
    tournament_size: int
    crossover: str
    crossover_rate: float
    mutation_rate: float | None

    def founders(self, count: int, width: int, rate: float | None) -> Masks:
        """By default of many sizes, so that the scores can tell which the rows support."""
        if rate is not None:
            return self._feasible(self._coins((count, width), rate))
        most = min(width / 2, MAX_AT_FIRST, self.max_features)
        sizes = most * np.sqrt(np.linspace(SPREAD**-2, 1, count))[:, None]
        return self._feasible(self._coins((count, width), sizes / width))

    def children(self, ranked: Masks, fitness: Floats, count: int) -> Masks:
        """Of a population that is sorted, the best first."""
        rng, n_pairs = self.rng, -(-count // 2)
        parents = SELECTIONS[self.selection](rng, fitness, 2 * n_pairs, self.tournament_size)
        mothers, fathers = ranked[parents[:n_pairs]], ranked[parents[n_pairs:]]
        swapped = CROSSOVERS[self.crossover](rng, n_pairs, ranked.shape[1])
        swapped &= self._coins((n_pairs, 1), self.crossover_rate) & (mothers != fathers)
        return self._feasible(self._mutated(np.r_[mothers ^ swapped, fathers ^ swapped][:count]))

    def _coins(self, shape: tuple[int, ...], chance: float | Floats) -> Masks:
        return self.rng.random(shape) < chance

    def _mutated(self, masks: Masks) -> Masks:
        if self.mutation_rate is not None:
            return masks ^ self._coins(masks.shape, self.mutation_rate)
        # One rate for all bits would only ever add features to a sparse mask.
        kept = np.count_nonzero(masks, axis=1, keepdims=True)
        drop, add = (
            np.minimum(FLIPS / 2 / np.maximum(count, 1), MAX_FLIPPED)
            for count in (kept, masks.shape[1] - kept)
        )
        draws = self.rng.random(masks.shape)
        return np.where(masks, draws >= drop, draws < add)

    def _feasible(self, masks: Masks) -> Masks:
        sizes = np.count_nonzero(masks, axis=1)
        empty = np.flatnonzero(sizes == 0)
        masks[empty, self.rng.integers(masks.shape[1], size=len(empty))] = True
        for row in np.flatnonzero(sizes > self.max_features):
            surplus = self.rng.permutation(np.flatnonzero(masks[row]))[self.max_features :]
            masks[row, surplus] = False
        return masks
