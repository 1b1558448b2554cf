"""How well simple learners do (Pfahringer and others 2000), and their ranks (Soares 2001)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastmeta.measures import model_costs as costs
from fastmeta.measures.aggregates import RELATIVE
from fastmeta.measures.registry import CLASSES, measure
from fastmeta.measures.values import Noted, Rank, Value, undefined
from fastmeta.options import check_choice
from fastmeta.summaries import landmarks
from fastmeta.summaries.landmarks import Predictions, predictions
from fastmeta.summaries.moments import Floats

NOTHING_TO_LEARN = "It takes two classes, and a class with two rows."


def _kappa(hits: Floats, actual: Floats, predicted: Floats) -> Any:
    n, chance = actual.sum(axis=1), (actual * predicted).sum(axis=1)
    return (n * hits.sum(axis=1) - chance) / (n * n - chance)


# Of (folds, classes) counts: the rows predicted rightly, all rows, and the predictions.
SCORES: dict[str, Callable[[Floats, Floats, Floats], Any]] = {
    "accuracy": lambda hits, actual, _: hits.sum(axis=1) / actual.sum(axis=1),
    "balanced-accuracy": lambda hits, actual, _: np.nanmean(hits / actual, axis=1),
    "f1": lambda hits, actual, predicted: (
        np.nansum(2 * hits / (actual + predicted) * actual, axis=1) / actual.sum(axis=1)
    ),
    "kappa": _kappa,
}


def _fold_scores(found: Predictions, score: str = "accuracy") -> Floats:
    split, predicted = found.folds, np.concatenate(found.labels)
    rows, n_classes = np.argsort(split.folds, kind="stable"), int(split.table.labels.max()) + 1
    actual, cells = split.table.labels[rows], split.folds[rows] * n_classes
    counts: Any = (
        np.bincount(cells + labels, weights, split.n_folds * n_classes).reshape(-1, n_classes)
        for labels, weights in ((actual, actual == predicted), (actual, None), (predicted, None))
    )
    return np.asarray(SCORES[check_choice("score", score, SCORES)](*counts))


def _scores(found: Predictions, score: str = "accuracy") -> Value:
    if not found.labels:
        return undefined(NOTHING_TO_LEARN)
    return Noted(_fold_scores(found, score), found.folds.table.note)


def _rank(place: int, *found: Predictions) -> Value:
    if not found[place].labels:
        return undefined(NOTHING_TO_LEARN)
    return Noted(Rank([*map(_fold_scores, found)], place), found[place].folds.table.note)


LANDMARKERS = {
    "best_node": ("the best single split", landmarks.best_stump, costs.SIMPLE_MODELS),
    "elite_nn": (
        "the nearest neighbour in the column that a full tree finds most important",
        landmarks.elite_neighbour,
        costs.FOLD_TREES,
    ),
    "linear_discr": ("linear discriminant analysis", landmarks.discriminant, costs.DISCRIMINANTS),
    "naive_bayes": ("Gaussian naive Bayes", landmarks.naive_bayes, costs.SIMPLE_MODELS),
    "one_nn": (
        "the nearest neighbour, without scaling",
        landmarks.nearest_neighbour,
        costs.NEAREST,
    ),
    "random_node": ("one split of a random column", landmarks.random_stump, costs.SIMPLE_MODELS),
    "worst_node": (
        "one split of the column that a full tree finds least important",
        landmarks.worst_stump,
        costs.FOLD_TREES,
    ),
}

_each = partial(measure, task=CLASSES, vector=True)
_all = [predictions.given(learner=learner) for _, learner, _ in LANDMARKERS.values()]
for _own, (_name, (_what, _, _cost)) in zip(_all, LANDMARKERS.items(), strict=True):
    _definition = f"The accuracy, in each of 10 folds, of {_what}."
    _each("landmarking", _definition, _own, cost=_cost, name=_name)(_scores)
for _place, _name in enumerate(LANDMARKERS):
    _definition = (
        f"The rank of {_name}'s summary among the seven landmarkers', from 1 for the least."
    )
    _each("relative", _definition, *_all, cost=costs.ALL_LANDMARKERS, name=_name + RELATIVE)(
        partial(_rank, _place)
    )
