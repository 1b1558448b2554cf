"""The meta-learners. Each predicts by a weighted mean of the known data sets' results.

So a prediction can always be traced to the data sets that it came from.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from fastmeta.metalearning.choice import COMPACTNESS, utility
from fastmeta.metalearning.experience import Experience
from fastmeta.summaries.moments import Floats

MetaLearner: TypeAlias = Callable[[Experience, Floats, float], Floats]
"""From experience, some tables' measures and the compactness: weights, (tables, data sets)."""

INNER_FOLDS = 5
TREES, LEAF = 100, 3
FOREST_HANDICAP = 1.05  # It takes longer than all the rest of a recommendation, so must earn that.


def _average(known: Experience, measures: Floats, compactness: float) -> Floats:
    return np.full((len(measures), len(known.names)), 1 / len(known.names))


def _neighbours(k: int, known: Experience, measures: Floats, compactness: float) -> Floats:
    places = np.argsort(np.argsort(known.distances(measures), axis=1, kind="stable"), axis=1)
    return (places < k) / min(k, len(known.names))


def _kernel_ridge(known: Experience, measures: Floats, compactness: float) -> Floats:
    """Around the mean, with a Laplacian kernel as wide as the mean distance."""
    among = known.distances(known.measures)
    width, n_known = among.mean() or 1.0, len(among)
    gram = np.exp(-among / width) + np.eye(n_known) / 2
    weights = np.linalg.solve(gram, np.exp(-known.distances(measures) / width).T).T
    return np.asarray(weights + (1 - weights.sum(axis=1, keepdims=True)) / n_known)


def _forest(known: Experience, measures: Floats, compactness: float) -> Floats:
    """A data set weighs as much as it shares the table's leaves."""
    from sklearn.ensemble import ExtraTreesRegressor

    ranks, gains = known.ranks(known.measures), known.gains(compactness)
    forest = ExtraTreesRegressor(TREES, min_samples_leaf=LEAF, max_features=0.5, random_state=0)
    forest.fit(ranks, np.nan_to_num(gains - np.nanmean(gains, axis=1, keepdims=True)))
    leaves = forest.apply(np.r_[ranks, known.ranks(measures)])
    together = leaves[len(ranks) :, None] == leaves[: len(ranks)]
    return np.asarray((together / together.sum(axis=1, keepdims=True)).mean(axis=2))


META_LEARNERS: dict[str, MetaLearner] = {
    "average": _average,
    "5 neighbours": partial(_neighbours, 5),
    "15 neighbours": partial(_neighbours, 15),
    "kernel ridge": _kernel_ridge,
    "forest": _forest,
}


def choose_meta_learner(known: Experience, compactness: float = COMPACTNESS) -> str:
    """The one that best predicts how candidates differ on families that it has not seen.

    The criterion is the squared error, since regret over a hundred data sets is mostly noise.
    """
    families, places = np.unique(known.families, return_inverse=True)
    errors = dict.fromkeys(META_LEARNERS, 0.0)
    for fold in range(min(INNER_FOLDS, len(families)) if len(families) > 1 else 0):
        is_test = places % INNER_FOLDS == fold
        train, test = known.only(~is_test), known.only(is_test)
        truth = utility(test.accuracy, test.share_kept, compactness).mean(axis=2)
        for name, learner in META_LEARNERS.items():
            weights = learner(train, test.measures, compactness)
            misses = utility(*train.expect(weights, test.measures), compactness) - truth
            errors[name] += float(np.nanvar(misses, axis=1).sum())
    errors["forest"] *= FOREST_HANDICAP
    return min(errors, key=errors.__getitem__)
