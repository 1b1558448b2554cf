"""A level's mean target, drawn towards that of all rows, from the sums over its rows."""

from typing import NamedTuple

import numpy as np

from fastmeta.summaries.moments import Floats


class LevelMoments(NamedTuple):
    """Weighted sums. They broadcast to (levels, training sets, outputs)."""

    count: Floats  # type: ignore[assignment]
    total: Floats
    squares: Floats

    @classmethod
    def of(cls, sums: Floats, n_classes: int) -> "LevelMoments":
        """From ``level_sums`` by fold and class, or by fold for a continuous target.

        Each fold has a training set, of all other folds, and a last one has all rows. There is one
        more level too, without rows.
        """
        sums = sums.reshape(*sums.shape[:2], -1, max(n_classes, 1))
        sums = np.pad(sums, [(0, 0), (0, 1), (0, 0), (0, 0)])
        whole = sums.sum(axis=2, keepdims=True)
        sums = whole if sums.shape[2] == 1 else np.concatenate([whole - sums, whole], axis=2)
        if not n_classes:
            return cls(*sums)
        in_class = sums[0, ..., -1:] if n_classes <= 2 else sums[0]
        return cls(sums[0].sum(axis=2, keepdims=True), in_class, in_class)

    def overall(self) -> "LevelMoments":
        return LevelMoments(*(sums.sum(axis=0) for sums in self))

    @property
    def mean(self) -> Floats:
        return _ratio(self.total, self.count)

    @property
    def variance(self) -> Floats:
        return np.maximum(_ratio(self.squares, self.count) - self.mean**2, 0)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.asarray(top / np.where(bottom > 0, bottom, np.inf))


def shrunk_means(levels: LevelMoments, smooth: float | str) -> Floats:
    """``(n * mean + m * prior) / (n + m)``.

    "auto" takes m as the level's variance over that of all rows (Micci-Barreca, 2001).
    """
    prior = levels.overall()
    m = _ratio(levels.variance, prior.variance) if isinstance(smooth, str) else smooth
    return prior.mean + _ratio(levels.count, levels.count + m) * (levels.mean - prior.mean)


def weights_of_evidence(levels: LevelMoments, smooth: float | str) -> Floats:
    """The log odds of the shrunk mean less those of the prior; 0 if the prior is 0 or 1.

    "auto" takes the m that adds half a row to the rarer side, so that a pure level stays finite.
    """
    overall = levels.overall()
    inside, outside = overall.mean, _ratio(overall.count - overall.total, overall.count)
    rarer = np.minimum(inside, outside)
    m = np.where(rarer > 0, _ratio(np.array(0.5), rarer) if isinstance(smooth, str) else smooth, 1)
    others = np.maximum(levels.count - levels.total, 0)
    ratio = (_ratio(levels.total, inside) + m) / (_ratio(others, outside) + m)
    return np.where(rarer > 0, np.log(ratio), 0.0)
