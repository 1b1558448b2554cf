"""scikit-learn's scores of classifiers, for many classifiers at once and with weighted rows."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.counting import CountingKernels
from fastmeta.summaries.moments import Floats

OF_ONE_CLASS = "f1", "precision", "recall", "jaccard", "average_precision"


def positive_class(classes: Sequence[Any]) -> int:
    """Of two classes: that of 1, as in scikit-learn, or else the second."""
    return list(classes).index(1) if 1 in classes else 1


def _ratio(above: Any, below: Any) -> Floats:
    """0 where it is undefined, as in scikit-learn."""
    return np.asarray(above / np.where(below > 0, below, np.inf))


class Confusion(NamedTuple):
    """Weights of rows. The last axis is the classes'."""

    hits: Floats
    predicted: Floats
    true: Floats
    """One axis."""
    positive: int

    def accuracy(self) -> Floats:
        return np.asarray(self.hits.sum(axis=-1) / self.true.sum())

    def balanced_accuracy(self) -> Floats:
        return np.asarray(_ratio(self.hits, self.true).sum(axis=-1) / np.count_nonzero(self.true))

    def f1_by_class(self) -> Floats:
        return _ratio(2 * self.hits, self.predicted + self.true)

    def f1(self) -> Floats:
        return self.f1_by_class()[..., self.positive]

    def f1_macro(self) -> Floats:
        """Over the classes that occur or are predicted."""
        n_classes = np.count_nonzero(self.predicted + self.true, axis=-1)
        return np.asarray(self.f1_by_class().sum(axis=-1) / n_classes)

    def f1_weighted(self) -> Floats:
        return np.asarray((self.f1_by_class() * self.true).sum(axis=-1) / self.true.sum())

    def matthews(self) -> Floats:
        """For any number of classes (Gorodkin 2004)."""

        def spread(counts: Floats) -> Any:
            # In this form one class gives exactly 0, however the weights round.
            return (counts * (counts.sum(axis=-1, keepdims=True) - counts)).sum(axis=-1)

        covariance = (self.hits * self.true.sum() - self.predicted * self.true).sum(axis=-1)
        return _ratio(covariance, np.sqrt(spread(self.predicted) * spread(self.true)))


OF_CHOICES: dict[str, Callable[[Confusion], Floats]] = {
    "accuracy": Confusion.accuracy,
    "balanced_accuracy": Confusion.balanced_accuracy,
    "f1": Confusion.f1,
    "f1_macro": Confusion.f1_macro,
    "f1_weighted": Confusion.f1_weighted,
    "matthews_corrcoef": Confusion.matthews,
}


class _Ranked:
    """Some of the rows, in each classifier's ascending order of confidence."""

    def __init__(
        self, backend: Backend, confidence: Array, is_own: NDArray[np.bool_], weights: Floats | None
    ) -> None:
        xp, self.backend = backend.xp, backend
        values = xp.take(confidence, xp.asarray(np.flatnonzero(is_own)), axis=1)
        self.total = float(values.shape[1] if weights is None else weights[is_own].sum())
        if weights is None:
            self.values, self.weights = xp.ascontiguousarray(xp.sort(values)), None
            return
        order = xp.argsort(values)
        self.values = xp.ascontiguousarray(xp.take_along_axis(values, order, axis=1))
        self.weights = xp.asarray(weights[is_own])[order]
        self.tails = xp.zeros((len(order), order.shape[1] + 1))
        self.tails[:, :-1] = xp.cumsum(self.weights[:, ::-1], axis=1)[:, ::-1]

    def at_least(self, other: "_Ranked") -> Array:
        """For each of the other's rows, the weight of these that are as confident or more."""
        below = self.backend.kernels(CountingKernels).search_rows(self.values, other.values)
        if self.weights is None:
            return self.values.shape[1] - below
        return self.backend.xp.take_along_axis(self.tails, below, axis=1)

    def mean(self, values: Array) -> Array:
        return (values if self.weights is None else values * self.weights).sum(axis=1) / self.total


class Ranking(NamedTuple):
    backend: Backend
    confidence: Array
    """(classifiers, classes, rows); of two classes, in the positive one only."""
    labels: NDArray[Any]
    weights: Floats | None
    """Above 0."""
    positive: int

    def _classes(self) -> Iterator[tuple[_Ranked, _Ranked]]:
        """The rows of each class that occurs, and all the others."""
        n_lines = self.confidence.shape[1]
        for line, label in enumerate([self.positive] if n_lines == 1 else range(n_lines)):
            if (is_own := self.labels == label).any():
                own, others = (
                    _Ranked(self.backend, self.confidence[:, line], side, self.weights)
                    for side in (is_own, ~is_own)
                )
                yield own, others

    def _mean(self, by_class: list[Array]) -> Floats:
        if not by_class:
            return np.zeros(len(self.confidence))
        return self.backend.to_host(self.backend.xp.stack(by_class).mean(axis=0))

    def area_under_curve(self) -> Floats:
        """The share of pairs in the right order, ties counting half; the mean over the classes."""
        leads = [
            others.mean(own.at_least(others)) / own.total
            - own.mean(others.at_least(own)) / others.total
            for own, others in self._classes()
        ]
        return (1 + self._mean(leads)) / 2

    def average_precision(self) -> Floats:
        """The precision at the confidence of each of a class's rows; the mean over the classes."""
        precisions = []
        for own, others in self._classes():
            hits = own.at_least(own)
            precisions.append(own.mean(hits / (hits + others.at_least(own))))
        return self._mean(precisions)
