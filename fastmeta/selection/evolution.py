"""A population under selection."""

from typing import NamedTuple

import numpy as np

from fastmeta.ops.subsets.batching import Places
from fastmeta.ops.subsets.scorer import Score
from fastmeta.selection.breeding import Masks
from fastmeta.selection.clock import Clock, OutOfTime
from fastmeta.summaries.moments import Floats

TIE_BITS = 40  # Equal accuracies, added up over the folds in another order, differ in the last few.
HISTORY = ("generation", "best_score", "mean_score", "best_size", "mean_size", "n_evaluations")


class Generation(NamedTuple):
    """What a callback is told."""

    number: int
    """0 for the first, random population."""
    population: Masks
    """The best first."""
    scores: Floats
    best_mask: Masks
    """Of the whole search so far."""
    best_score: float
    n_evaluations: int


class Best(NamedTuple):
    merit: tuple[float, int]
    """Its fitness, and then minus its size."""
    mask: Masks
    score: float


class Evolution:
    """Scores each distinct subset once, and knows the best at every moment."""

    def __init__(self, size_penalty: float, clock: Clock) -> None:
        self.size_penalty, self.clock = size_penalty, clock
        self.known: dict[bytes, float] = {}
        self.best: Best | None = None
        self.last: Generation | None = None
        self.improved_in = 0
        self.history: list[tuple[int, float, float, int, float, int]] = []

    @property
    def number(self) -> int:
        return len(self.history)

    def fitness(self, masks: Masks, scores: Floats) -> Floats:
        fraction, exponent = np.frexp(scores - self.size_penalty * np.count_nonzero(masks, axis=1))
        rounded: Floats = np.ldexp(np.rint(np.ldexp(fraction, TIE_BITS)), exponent - TIE_BITS)
        return rounded

    def _best_first(self, masks: Masks, scores: Floats) -> Places:
        """Ties go to the smaller subset."""
        return np.lexsort((np.count_nonzero(masks, axis=1), -self.fitness(masks, scores)))

    def _offer(self, masks: Masks, scores: Floats) -> None:
        place = self._best_first(masks, scores)[0]
        merit = float(self.fitness(masks, scores)[place]), -int(masks[place].sum())
        if self.best is None or merit > self.best.merit:
            self.best = Best(merit, masks[place].copy(), float(scores[place]))
            self.improved_in = self.number

    def advance(self, masks: Masks, score: Score) -> Generation:
        """Score the next generation. If that is cut short, the subsets that were done count."""
        keys = [line.tobytes() for line in np.packbits(masks, axis=1)]
        fresh = [*{key: place for place, key in enumerate(keys) if key not in self.known}.values()]
        new = masks[fresh]

        def take(places: Places, scores: Floats) -> None:
            self.known.update(zip([keys[fresh[k]] for k in places], scores.tolist(), strict=True))
            self._offer(new[places], scores)
            if self.clock.is_out() and not all(key in self.known for key in keys):
                raise OutOfTime

        try:
            score(new, take)
        except (OutOfTime, KeyboardInterrupt):
            done = [k for k, key in enumerate(keys) if key in self.known]
            if self.last is None and done:
                self._record(masks[done], [keys[k] for k in done])
            raise
        return self._record(masks, keys)

    def _record(self, masks: Masks, keys: list[bytes]) -> Generation:
        scores = np.array([self.known[key] for key in keys])
        self._offer(masks, scores)
        assert self.best is not None
        order, (_, mask, score) = self._best_first(masks, scores), self.best
        last = Generation(self.number, masks[order], scores[order], mask, score, len(self.known))
        sizes = int(mask.sum()), float(masks.sum(axis=1).mean())
        self.history.append((last.number, score, float(scores.mean()), *sizes, len(self.known)))
        self.last = last
        return last
