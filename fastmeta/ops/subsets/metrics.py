"""scikit-learn's scores, for a batch of subsets and a piece of the test rows at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.counting import CountingKernels
from fastmeta.ops.subsets.predictors import HeldOut, Output, Predictor
from fastmeta.summaries.moments import Floats

EPSILON = float(np.finfo(np.float64).eps)  # scikit-learn's least probability in the log loss.


class Truth(NamedTuple):
    """Of a fold's test rows, on the host."""

    counts: NDArray[np.int64]
    """Of each class."""
    spread: float
    """The responses' sum of squares about their mean."""
    labels: NDArray[np.int32] | None
    """In the rows' order, for a metric that ranks."""


class Metric(NamedTuple):
    measure: Callable[[Backend, Predictor, HeldOut], Array]
    """Of one piece. Its first axis is the subsets'."""
    finish: Callable[[Backend, Array, Truth], Floats]
    """From the measures of all pieces: added up, or for a metric that ranks, side by side."""
    ranks: bool = False
    undefined: Callable[[Truth], bool] = lambda truth: False
    needs: str = ""
    """What a fold must hold for it to be defined."""

    def add(
        self, backend: Backend, parts: list[Array], predictor: Predictor, piece: HeldOut
    ) -> list[Array]:
        return self.gather(parts, [self.measure(backend, predictor, piece)])

    def gather(self, parts: list[Array], more: list[Array]) -> list[Array]:
        joined = [*parts, *more]
        return joined if self.ranks or not joined else [sum(joined[1:], joined[0])]

    def value(self, backend: Backend, parts: list[Array], truth: Truth) -> Floats:
        if self.undefined(truth):
            return np.full(len(parts[0]), np.nan)
        whole = parts[0] if len(parts) == 1 else backend.xp.concatenate(parts, axis=2)
        return self.finish(backend, whole if self.ranks else backend.to_host(whole), truth)


def _hits(backend: Backend, predictor: Predictor, piece: HeldOut) -> Array:
    return predictor.hits(backend, piece)


def _accuracy(backend: Backend, hits: Array, truth: Truth) -> Any:
    return hits.sum(axis=1) / truth.counts.sum()


def _balanced_accuracy(backend: Backend, hits: Array, truth: Truth) -> Any:
    return (hits / np.maximum(truth.counts, 1)).sum(axis=1) / np.count_nonzero(truth.counts)


def _log_total(xp: Any, scores: Array) -> Array:
    top = scores.max(axis=1, keepdims=True)
    shares = scores - top
    return top + xp.log(xp.exp(shares, out=shares).sum(axis=1, keepdims=True))


def _log_losses(backend: Backend, predictor: Predictor, piece: HeldOut) -> Array:
    xp, scores = backend.xp, predictor.scores(backend, piece)
    own = scores[:, piece.truth, xp.arange(len(piece.truth))]
    if predictor.output is Output.PROBABILITIES:
        own = xp.log(xp.maximum(own, EPSILON))
    else:
        own -= _log_total(xp, scores)[:, 0]
    return -xp.clip(own, float(np.log(EPSILON)), -EPSILON).sum(axis=1)


def _negative_mean(backend: Backend, sums: Array, truth: Truth) -> Any:
    return -sums / truth.counts.sum()


def _confidence(backend: Backend, predictor: Predictor, piece: HeldOut) -> Array:
    """In each class; of two classes, in the second only."""
    scores, output = predictor.scores(backend, piece), predictor.output
    binary = scores.shape[1] == 2
    if binary and output is Output.DECISIONS:
        return scores[:, 1:] - scores[:, :1]
    wanted = scores[:, int(binary) :]
    if output is Output.PROBABILITIES:
        return wanted
    return backend.xp.exp(wanted - _log_total(backend.xp, scores))


def _area_under_curve(backend: Backend, confidence: Array, truth: Truth) -> Floats:
    """The share of pairs in the right order, ties counting half; the mean over the classes."""
    xp, below = backend.xp, backend.kernels(CountingKernels).search_rows
    first, areas = len(truth.counts) - confidence.shape[1], []
    for label in (first + np.flatnonzero(truth.counts[first:])).tolist():
        own, others = (
            xp.sort(xp.take(confidence[:, label - first], xp.asarray(np.flatnonzero(side)), axis=1))
            for side in (truth.labels == label, truth.labels != label)
        )
        own, others = xp.ascontiguousarray(own), xp.ascontiguousarray(others)
        lead = below(others, own).sum(axis=1) - below(own, others).sum(axis=1)
        areas.append((1 + lead / (own.shape[1] * others.shape[1])) / 2)
    return backend.to_host(xp.stack(areas).mean(axis=0))


def _squared_errors(backend: Backend, predictor: Predictor, piece: HeldOut) -> Array:
    errors = predictor.scores(backend, piece)[:, 0] - piece.truth
    return backend.xp.square(errors, out=errors).sum(axis=1)


def _absolute_errors(backend: Backend, predictor: Predictor, piece: HeldOut) -> Array:
    return abs(predictor.scores(backend, piece)[:, 0] - piece.truth).sum(axis=1)


def _r2(backend: Backend, sums: Array, truth: Truth) -> Any:
    return 1 - sums / truth.spread if truth.spread else (sums == 0).astype(np.float64)


def _negative_root_mean(backend: Backend, sums: Array, truth: Truth) -> Any:
    return -np.sqrt(sums / truth.counts.sum())


def _has_one_class(truth: Truth) -> bool:
    return bool(np.count_nonzero(truth.counts) < 2)


def _has_one_row(truth: Truth) -> bool:
    return bool(truth.counts.sum() < 2)


_AREA = Metric(_confidence, _area_under_curve, True, _has_one_class, "two classes")

CLASS_METRICS = {
    "accuracy": Metric(_hits, _accuracy),
    "balanced_accuracy": Metric(_hits, _balanced_accuracy),
    "neg_log_loss": Metric(_log_losses, _negative_mean),
    "roc_auc": _AREA,
    "roc_auc_ovr": _AREA,
}
REGRESSION_METRICS = {
    "r2": Metric(_squared_errors, _r2, undefined=_has_one_row, needs="two rows"),
    "neg_root_mean_squared_error": Metric(_squared_errors, _negative_root_mean),
    "neg_mean_squared_error": Metric(_squared_errors, _negative_mean),
    "neg_mean_absolute_error": Metric(_absolute_errors, _negative_mean),
}
METRICS = CLASS_METRICS | REGRESSION_METRICS
