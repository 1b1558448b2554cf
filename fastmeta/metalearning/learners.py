"""The four unlike learners that judge a subset of the features."""

import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from fastmeta.summaries.moments import Floats

MAX_LEVELS = 32
FARTHEST = 1e6  # In standard deviations: a tree reads float32.


class FoldEvaluator:
    """One fold, encoded by what its training rows show. A subset is scored only once."""

    def __init__(
        self,
        values: Floats,
        labels: NDArray[np.int32],
        is_qualitative: NDArray[np.bool_],
        is_test: NDArray[np.bool_],
    ) -> None:
        numeric, nominal = np.flatnonzero(~is_qualitative), np.flatnonzero(is_qualitative)
        indicators = [_one_hot(values[:, column], ~is_test) for column in nominal]
        encoded = np.hstack([_standardized(values[:, numeric], ~is_test), *indicators])
        widths = np.array([part.shape[1] for part in indicators], np.intp)
        self.owners = np.r_[numeric, np.repeat(nominal, widths)]
        self.train, self.test = encoded[~is_test], encoded[is_test]
        self.known, self.truth = labels[~is_test], labels[is_test]
        self.scores: dict[bytes, float] = {}

    def hits(self, support: NDArray[np.bool_]) -> float:
        """The test rows that are classified correctly, averaged over the learners."""
        if (key := support.tobytes()) not in self.scores:
            self.scores[key] = self._hits(support[self.owners])
        return self.scores[key]

    def _hits(self, used: NDArray[np.bool_]) -> float:
        train, test = self.train[:, used], self.test[:, used]
        if not np.ptp(train, axis=0).any() or not np.ptp(self.known):
            return float(np.sum(self.truth == np.bincount(self.known).argmax()))
        learners = (
            GaussianNB(var_smoothing=0.01),
            KNeighborsClassifier(min(5, len(train)), algorithm="brute"),
            DecisionTreeClassifier(min_samples_leaf=2, random_state=0),
            LogisticRegression(tol=1e-3, max_iter=1000),
        )
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            answers = [learner.fit(train, self.known).predict(test) for learner in learners]
        return float(np.sum(np.equal(answers, self.truth)) / len(learners))


def _standardized(values: Floats, is_train: NDArray[np.bool_]) -> Floats:
    """A missing value becomes the mean."""
    present = np.isfinite(values)
    values = np.where(present, values, 0.0)
    # Scaling first keeps the squares finite, and leaves a constant with no deviation at all.
    reach = abs(values[is_train]).max(axis=0)
    values = values / np.where(reach > 0, reach, 1)
    mean = values[is_train].sum(axis=0) / np.maximum(present[is_train].sum(axis=0), 1)
    values = np.where(present, values - mean, 0.0)
    deviation = values[is_train].std(axis=0)
    return np.clip(values / np.where(deviation > 0, deviation, np.inf), -FARTHEST, FARTHEST)


def _one_hot(codes: Floats, is_train: NDArray[np.bool_]) -> Floats:
    """Of the most frequent levels, missing being one."""
    codes = np.nan_to_num(codes, nan=-1)
    levels, counts = np.unique(codes[is_train], return_counts=True)
    frequent = levels[np.argsort(-counts, kind="stable")[:MAX_LEVELS]]
    return np.equal(codes[:, None], frequent).astype(np.float64)
