"""The folds of a sample."""

from bisect import bisect
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastmeta.ops.boosting.booster import Indices
from fastmeta.ops.subsets.splits import Splits, fold_pairs, group_codes, make_splits
from fastmeta.selection.elimination.sample import Population, Sample

LONG_ROWS = 1500, 5000  # From each, one fold fewer than five is as steady.


class Folds(NamedTuple):
    pairs: list[tuple[Indices, Indices]]
    """Training and test rows, counted within the sample."""
    n_repeats: int
    """How many of the folds test each row."""


class Splitter:
    """Shuffles and deals the sample's rows itself, unless the caller has said how to split."""

    def __init__(self, population: Population, cv: Any, groups: Any, seed: int) -> None:
        self.cv, self.seed, self.given = cv, seed, None
        is_count = cv is None or (isinstance(cv, Integral) and 2 <= int(cv) <= len(population.rows))
        n_rows = len(population.targets.labels)
        if groups is not None or not is_count:
            if cv is None:
                cv = max(min(int(group_codes(groups, n_rows, population.rows).max()) + 1, 5), 2)
            self.given = make_splits(cv, population.data.schema, population.targets, groups, seed)

    def split(self, sample: Sample) -> Folds:
        if self.given is not None:
            given = _within(self.given, sample)
            n_tested = sum(len(test) for _, test in given)
            return Folds(given, max(round(n_tested / len(sample.rows)), 1))
        n_rows, outcome = len(sample.rows), sample.outcome
        n_folds = min(self.cv or 5 - bisect(LONG_ROWS, n_rows), n_rows)
        n_repeats = 1 if self.cv else 3 if n_rows < 200 else 2 if n_rows < 500 else 1
        random = np.random.default_rng(self.seed)
        pairs: list[tuple[Indices, Indices]] = []
        for _ in range(n_repeats):
            # In the order of the target, each run of rows goes to all folds: that stratifies.
            order = np.lexsort((random.random(n_rows), outcome.values))
            hands = random.random((-(-n_rows // n_folds), n_folds)).argsort(axis=1)
            folds = np.empty(n_rows, np.intp)
            folds[order] = np.arange(n_rows) % n_folds if outcome.n_classes else hands.flat[:n_rows]
            pairs += fold_pairs(folds, n_folds)
        return Folds(pairs, n_repeats)


def _within(splits: Splits, sample: Sample) -> list[tuple[Indices, Indices]]:
    places = np.full(len(splits.targets.labels), -1)
    places[sample.rows] = np.arange(len(sample.rows))
    pairs = [(places[splits.train(k)], places[splits.tests[k]]) for k in range(len(splits))]
    pairs = [(train[train >= 0], test[test >= 0]) for train, test in pairs]
    if not (pairs := [pair for pair in pairs if all(map(len, pair))]):
        raise ValueError("No fold of cv has rows with a weight both to train on and to test on.")
    return pairs
