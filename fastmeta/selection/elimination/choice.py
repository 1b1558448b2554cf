"""The curve of score against size, and the size that it speaks for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.selection.elimination.judges import Scores
from fastmeta.summaries.moments import Floats

# Shares of the best score that count as no loss. A point of accuracy is about three of skill.
CLASS_SKILL_SHARE, SCORE_SHARE = 0.008, 0.003
MIN_SKILL = 0.25  # The share is of this at least.
TIED, SAFE = 0.5, 1.0  # In standard errors of a difference between two sizes.
FEW_COLUMNS, FEW_SHARE = 8, 0.05  # So many are cheap to keep, where nothing speaks against them.


class Choice(NamedTuple):
    size: int
    is_cautious: bool = False
    """Fewer columns scored as well, but the folds were too noisy to rely on that."""


@dataclass(frozen=True)
class Curve:
    sizes: NDArray[np.intp]
    """Ascending."""
    by_fold: Floats
    """(sizes, folds), by the caller's scoring."""
    skills: Floats
    """The same by the default scoring."""
    n_independent: int
    """Repeated folds test the same rows again, and do not count."""

    @classmethod
    def of(cls, scores: Mapping[int, Scores], n_independent: int) -> "Curve":
        sizes = sorted(scores)
        by_fold, skills = map(np.array, zip(*(scores[size] for size in sizes), strict=True))
        if not (is_defined := np.isfinite(by_fold).all(axis=0)).any():
            raise ValueError(
                "The score is undefined in every fold. Use larger folds or another scoring."
            )
        return cls(np.array(sizes), by_fold[:, is_defined], skills, n_independent)

    @property
    def scores(self) -> Floats:
        return np.asarray(self.by_fold.mean(axis=1))

    def score_at(self, size: int) -> float:
        return float(self.scores[np.searchsorted(self.sizes, size)])

    def errors(self, by_fold: Floats, of_one_fold: float = 0.0) -> Floats:
        if (n_folds := by_fold.shape[1]) < 2:
            return np.full(len(by_fold), of_one_fold)
        unit = abs(by_fold).max() or 1
        deviations = (by_fold / unit).std(axis=1, ddof=1) * unit
        return np.asarray(deviations / np.sqrt(min(n_folds, self.n_independent)))

    def lead_over_constant(self, n_errors: float) -> float:
        """The best skill, less so many of its standard errors."""
        best = self.skills.mean(axis=1).argmax()
        return float(self.skills[best].mean() - n_errors * self.errors(self.skills)[best])

    def within(self, tolerance: float) -> Choice:
        return Choice(int(self.sizes[self.scores >= self.scores.max() - tolerance][0]))

    def choose(self, n_relevant: int, is_skill: bool, has_classes: bool) -> Choice:
        """The smallest size that ties with the best; and more, if that might lose against all.

        Where the folds leave that open, the shuffled twins decide: caution keeps the
        ``n_relevant`` columns that beat them all, and so it keeps little noise.
        """
        sizes, scores, best = self.sizes, self.scores, self.scores.argmax()
        share = CLASS_SKILL_SHARE if is_skill and has_classes else SCORE_SHARE
        margin = share * max(abs(scores[best]), MIN_SKILL * is_skill)
        to_best, to_all = (self.errors(self.by_fold - self.by_fold[k]) for k in (best, -1))
        tied = sizes[scores >= scores[best] - margin - TIED * to_best][0]
        if self.lead_over_constant(1) <= 0:
            cautious = FEW_COLUMNS
        else:
            safe = sizes[(scores - SAFE * to_all >= scores[-1] - margin) & (sizes >= tied)][0]
            cautious = min(safe, max(n_relevant, int(FEW_SHARE * sizes[-1])))
        size = int(max(tied, sizes[abs(sizes - cautious).argmin()]))
        return Choice(size, size > tied)
