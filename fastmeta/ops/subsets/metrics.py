"""scikit-learn's scores, for a batch of subsets and a piece of the test rows at a time."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.subsets import HeldOut, Loss
from fastmeta.ops.class_scores import OF_CHOICES, Confusion, Ranking
from fastmeta.ops.subsets.predictors import Predictor
from fastmeta.summaries.moments import Floats


class Truth(NamedTuple):
    """Of a fold's test rows, on the host."""

    n_rows: int
    counts: Floats
    """The weight of each class."""
    positive: int
    """The class that a score of one class is about."""
    spread: float
    """The responses' weighted sum of squares about their mean."""
    labels: NDArray[np.int32] | None
    weights: Floats | None
    """Both in the rows' order, for a metric that ranks."""


class Metric(NamedTuple):
    measure: Callable[[Backend, Predictor, HeldOut, int], Array]
    """Of one piece, given the positive class. Its first axis is the tasks'."""
    finish: Callable[[Backend, Array, Truth], Floats]
    """From a fold's measures of all pieces: added up, or for a metric that ranks, side by side."""
    ranks: bool = False
    undefined: Callable[[Truth], bool] = lambda truth: False
    needs: str = ""
    """What a fold must hold for it to be defined."""

    def gather(self, parts: list[Array], more: list[Array]) -> list[Array]:
        joined = [*parts, *more]
        return joined if self.ranks or not joined else [sum(joined[1:], joined[0])]

    def values(self, backend: Backend, parts: list[Array], truths: Sequence[Truth]) -> Floats:
        """(subsets, folds), from the measures of the folds that were scored together."""
        whole = parts[0] if len(parts) == 1 else backend.xp.concatenate(parts, axis=2)
        whole = whole if self.ranks else backend.to_host(whole)
        found = np.full((len(whole) // len(truths), len(truths)), np.nan)
        for fold, truth in enumerate(truths):
            if not self.undefined(truth):
                own = whole[fold * len(found) : (fold + 1) * len(found)]
                found[:, fold] = self.finish(backend, own, truth)
        return found


def _choices(backend: Backend, predictor: Predictor, piece: HeldOut, positive: int) -> Array:
    return predictor.choices(backend, piece)


def _of_choices(
    score: Callable[[Confusion], Floats], backend: Backend, counts: Array, truth: Truth
) -> Floats:
    return score(Confusion(counts[:, 0], counts[:, 1], truth.counts, truth.positive))


def _losses(
    loss: Loss, backend: Backend, predictor: Predictor, piece: HeldOut, positive: int
) -> Array:
    return predictor.losses(backend, piece, loss)


def _negative_mean(backend: Backend, sums: Array, truth: Truth) -> Any:
    return -sums / truth.counts.sum()


def _negative_root_mean(backend: Backend, sums: Array, truth: Truth) -> Any:
    return -np.sqrt(sums / truth.counts.sum())


def _r2(backend: Backend, sums: Array, truth: Truth) -> Any:
    return 1 - sums / truth.spread if truth.spread else (sums == 0).astype(np.float64)


def _chances(backend: Backend, predictor: Predictor, piece: HeldOut, positive: int) -> Array:
    """What scikit-learn's ROC AUC ranks by."""
    return predictor.confidence(backend, piece, 1, as_chances=True)


def _area_under_curve(backend: Backend, confidence: Array, truth: Truth) -> Floats:
    assert truth.labels is not None
    return Ranking(backend, confidence, truth.labels, truth.weights, 1).area_under_curve()


def _decisions(backend: Backend, predictor: Predictor, piece: HeldOut, positive: int) -> Array:
    """And its average precision."""
    return predictor.confidence(backend, piece, positive, as_chances=False)


def _average_precision(backend: Backend, confidence: Array, truth: Truth) -> Floats:
    assert truth.labels is not None
    ranking = Ranking(backend, confidence, truth.labels, truth.weights, truth.positive)
    return ranking.average_precision()


def _has_one_class(truth: Truth) -> bool:
    return bool(np.count_nonzero(truth.counts) < 2)


_AREA = Metric(_chances, _area_under_curve, True, _has_one_class, "two classes")
_SQUARED = partial(_losses, Loss.SQUARED)

CLASS_METRICS = {
    **{name: Metric(_choices, partial(_of_choices, score)) for name, score in OF_CHOICES.items()},
    "neg_log_loss": Metric(partial(_losses, Loss.LOG), _negative_mean),
    "roc_auc": _AREA,
    "roc_auc_ovr": _AREA,
    "average_precision": Metric(_decisions, _average_precision, ranks=True),
}
REGRESSION_METRICS = {
    "r2": Metric(_SQUARED, _r2, undefined=lambda truth: truth.n_rows < 2, needs="two rows"),
    "neg_root_mean_squared_error": Metric(_SQUARED, _negative_root_mean),
    "neg_mean_squared_error": Metric(_SQUARED, _negative_mean),
    "neg_mean_absolute_error": Metric(partial(_losses, Loss.ABSOLUTE), _negative_mean),
}
METRICS = CLASS_METRICS | REGRESSION_METRICS
