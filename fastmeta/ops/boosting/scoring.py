"""Any of scikit-learn's scores, of predictions that have been made already."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from fastmeta.backends.cpu import CpuBackend
from fastmeta.ops.boosting.target import Outcome
from fastmeta.ops.class_scores import OF_CHOICES, Confusion, Ranking, positive_class
from fastmeta.summaries.moments import Floats

BRIER_SKILL = "d2_brier_score"
_EPSILON = float(np.finfo(np.float64).eps)


def squared_errors(predictions: Any, truth: Outcome) -> Any:
    """The weighted mean, over the last two axes (rows, outputs). For classes, Brier's score."""
    wanted = truth.values[:, None]
    errors = predictions - (wanted == np.arange(truth.n_classes) if truth.n_classes else wanted)
    return np.einsum("...ik,...ik->...i", errors, errors) @ (truth.shares / len(wanted))


def _skill(predictions: Floats, truth: Outcome) -> float:
    """R2, or its twin for classes."""
    if truth.n_classes:
        constant = np.bincount(truth.values, truth.shares, truth.n_classes) / len(truth.values)
    else:
        mean, deviation = truth.frame()
        predictions, constant = predictions / deviation, np.array([mean / deviation])
        truth = Outcome(truth.values / deviation, 0, truth.weights)
    if not np.ptp(truth.values[truth.shares > 0]):
        return np.nan
    guessed = np.broadcast_to(constant, predictions.shape)
    return float(1 - squared_errors(predictions, truth) / squared_errors(guessed, truth))


def _accuracy(chances: Floats, truth: Outcome) -> float:
    return float(np.average(chances.argmax(axis=1) == truth.values, weights=truth.weights))


def _negative_log_loss(chances: Floats, truth: Outcome) -> float:
    own = chances[np.arange(len(chances)), truth.values]
    return float(np.average(np.log(own.clip(_EPSILON, 1 - _EPSILON)), weights=truth.weights))


def _confusion(chances: Floats, truth: Outcome, positive: int) -> Confusion:
    choices, shares = chances.argmax(axis=1), truth.shares
    hits, predicted, true = (
        np.bincount(labels, weights, truth.n_classes).astype(np.float64)
        for labels, weights in (
            (choices, shares * (choices == truth.values)),
            (choices, shares),
            (truth.values, shares),
        )
    )
    return Confusion(hits, predicted, true, positive)


def _average_precision(chances: Floats, truth: Outcome, positive: int) -> float:
    counted = truth.shares > 0
    wanted = chances[counted][:, [positive] if truth.n_classes == 2 else slice(None)]
    truth, confidence = truth.take(counted), wanted.T[None].astype(np.float64)
    ranking = Ranking(CpuBackend(), confidence, truth.values, truth.weights, positive)
    return float(ranking.average_precision()[0])


# scikit-learn's own checks of its input would take longer than growing the trees.
_OWN: dict[str, Callable[[Floats, Outcome], float]] = {
    "accuracy": _accuracy,
    "neg_log_loss": _negative_log_loss,
    "r2": _skill,
    BRIER_SKILL: _skill,
}
_OF_QUANTITIES = "r2", "explained_variance", "d2_absolute", "_error", "_deviance"


@dataclass(frozen=True)
class Scoring:
    name: Any
    """A name that scikit-learn knows, or a callable(estimator, X, y)."""
    classes: Sequence[Any]
    """As the caller gave them; none for a response."""

    def __post_init__(self) -> None:
        if isinstance(self.name, str):
            is_of_quantities = any(part in self.name for part in _OF_QUANTITIES)
            if is_of_quantities == bool(self.classes):
                kind = "classes" if self.classes else "a continuous target"
                raise ValueError(f"scoring={self.name!r} does not apply to {kind}.")

    def __call__(self, predictions: Floats, truth: Outcome) -> float:
        """NaN where it is undefined."""
        if truth.weights is not None and not truth.weights.any():
            return np.nan
        is_named = isinstance(self.name, str)
        if is_named and self.name in _OWN:
            return _OWN[self.name](predictions, truth)
        if is_named and self.name in OF_CHOICES:
            confusion = _confusion(predictions, truth, positive_class(self.classes))
            return float(OF_CHOICES[self.name](confusion))
        if is_named and self.name == "average_precision":
            return _average_precision(predictions, truth, positive_class(self.classes))
        from sklearn.metrics import get_scorer

        model, y = _models()[bool(self.classes)](), truth.values
        if self.classes:
            model.classes_ = np.array(self.classes)
            if is_named and 1 not in self.classes:  # A score of one class then takes the second.
                model.classes_ = np.arange(len(self.classes))
            y = model.classes_[y]
            if is_named and self.name.startswith("roc_auc"):
                if len(present := np.unique(truth.values)) < 2:
                    return np.nan
                model.classes_, predictions = model.classes_[present], predictions[:, present]
                predictions = predictions / predictions.sum(axis=1, keepdims=True)
        weights = {} if truth.weights is None else {"sample_weight": truth.weights}
        return float(get_scorer(self.name)(model, predictions, y, **weights))


@cache
def _models() -> tuple[Any, Any]:
    """A regressor and a classifier that are given their own predictions as X."""
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

    class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
        def predict(self, X: Floats) -> Floats:
            return X[:, 0]

    class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
        def predict(self, X: Floats) -> Any:
            return self.classes_[X.argmax(axis=1)]

        def predict_proba(self, X: Floats) -> Floats:
            return X

    return Regressor, Classifier
