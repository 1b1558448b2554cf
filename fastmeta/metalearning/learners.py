"""The models that judge a subset of the features, and the numbers that they see."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fastmeta.ops.boosting.booster import Indices, Settings
from fastmeta.ops.boosting.target import Outcome
from fastmeta.summaries.moments import Floats

TREES = Settings(n_trees=60, rate=0.15, row_share=0.6, column_share=0.3, max_width=64)
MAX_LEVELS = 32
FARTHEST = 1e6  # In standard deviations: a tree of scikit-learn's reads float32.
MAX_DEVIATIONS = 6  # For the linear models, which one outlier would upset.


def encode(
    values: Floats, is_qualitative: NDArray[np.bool_], train: Indices
) -> tuple[Floats, Indices]:
    """Numbers for all rows, by what the training rows show; and the feature of each column."""
    numeric, nominal = np.flatnonzero(~is_qualitative), np.flatnonzero(is_qualitative)
    indicators = [_one_hot(values[:, column], train) for column in nominal]
    widths = np.array([part.shape[1] for part in indicators], np.intp)
    encoded = np.hstack([_standardized(values[:, numeric], train), *indicators])
    return encoded, np.r_[numeric, np.repeat(nominal, widths)]


def linear(known: Floats, trained: Outcome, asked: Floats) -> Floats:
    """(rows, outputs): ridge regression's response, or a linear discriminant's probabilities.

    The penalty is the number of columns, so it fades as the rows come to outnumber them.
    """
    known, asked = (own.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS) for own in (known, asked))
    centre = known.mean(axis=0)
    known, asked = known - centre, asked - centre
    if not trained.n_classes:
        mean, deviation = trained.frame()
        slopes = _solve(known, known.T @ trained.contrasts(), known.shape[1])
        return np.asarray(mean + deviation * (asked @ slopes))
    members = trained.values == np.arange(trained.n_classes)[:, None]
    means = members @ known / np.maximum(members.sum(axis=1, keepdims=True), 1)
    within = known - means[trained.values]
    penalty = max(float(np.sum(within**2)) / len(known), 1e-6)
    slopes = len(known) * _solve(within, means.T, penalty)
    offsets = np.log(trained.priors()) - np.sum(means.T * slopes, axis=0) / 2
    offsets[~members.any(axis=1)] = -np.inf
    return np.asarray(special.softmax(asked @ slopes + offsets, axis=1))


def _solve(Z: Floats, right: Floats, penalty: float) -> Floats:
    """``inv(Z'Z + penalty I) @ right``; for a wide Z by Woodbury's identity."""
    n_rows, n_columns = Z.shape
    if n_columns <= n_rows:
        return np.asarray(np.linalg.solve(Z.T @ Z + penalty * np.eye(n_columns), right))
    dual = np.linalg.solve(Z @ Z.T + penalty * np.eye(n_rows), Z @ right)
    return np.asarray((right - Z.T @ dual) / penalty)


def classic_learners(n_rows: int) -> list[Any]:
    """Those behind the knowledge bases of format 1, to which data sets can still be added."""
    from sklearn import linear_model, naive_bayes, neighbors, tree

    return [
        naive_bayes.GaussianNB(var_smoothing=0.01),
        neighbors.KNeighborsClassifier(min(5, n_rows), algorithm="brute"),
        tree.DecisionTreeClassifier(min_samples_leaf=2, random_state=0),
        linear_model.LogisticRegression(tol=1e-3, max_iter=1000),
    ]


def _standardized(values: Floats, train: Indices) -> Floats:
    """A missing value becomes the mean."""
    present = np.isfinite(values)
    values = np.where(present, values, 0.0)
    # Scaling first keeps the squares finite, and leaves a constant with no deviation at all.
    reach = abs(values[train]).max(axis=0)
    values = values / np.where(reach > 0, reach, 1)
    mean = values[train].sum(axis=0) / np.maximum(present[train].sum(axis=0), 1)
    values = np.where(present, values - mean, 0.0)
    deviation = values[train].std(axis=0)
    return np.clip(values / np.where(deviation > 0, deviation, np.inf), -FARTHEST, FARTHEST)


def _one_hot(codes: Floats, train: Indices) -> Floats:
    """Of the most frequent levels, missing being one."""
    codes = np.nan_to_num(codes, nan=-1)
    levels, counts = np.unique(codes[train], return_counts=True)
    frequent = levels[np.argsort(-counts, kind="stable")[:MAX_LEVELS]]
    return np.equal(codes[:, None], frequent).astype(np.float64)
