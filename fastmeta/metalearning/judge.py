"""The score of a subset of the features on one fold."""

import inspect
import statistics
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.cpu import CpuBackend
from fastmeta.backends.cpu.pool import serial_blas
from fastmeta.data.source import Schema
from fastmeta.metalearning import learners
from fastmeta.metalearning.rows import Rows
from fastmeta.ops.boosting.booster import Booster, Indices
from fastmeta.ops.boosting.scoring import Scoring
from fastmeta.ops.class_scores import OF_ONE_CLASS
from fastmeta.ops.subsets.fitness import BUILT_IN, TREES, Fitness
from fastmeta.summaries.moments import Floats

CLASSIC = "classic"


class Judge(NamedTuple):
    """As the caller gave them. By default: balanced accuracy or R2, of trees and a linear model."""

    scoring: Any = None
    estimator: Any = None

    @property
    def fitness(self) -> Fitness:
        is_ours = self.estimator is None or self.is_classic
        return Fitness.of(TREES if is_ours else self.estimator, self.scoring).in_scikit_learn()

    @property
    def is_classic(self) -> bool:
        return isinstance(self.estimator, str) and self.estimator == CLASSIC

    @property
    def names(self) -> tuple[str | None, str | None]:
        """Of the scoring and the estimator, for a knowledge base. An object's is in brackets."""
        return _name_of(self.scoring), _name_of(self.estimator)

    @property
    def is_error(self) -> bool:
        """Whether 0 is the perfect score, so that only a ratio of two scores means anything."""
        if isinstance(self.scoring, str):
            return self.scoring.startswith("neg_") or self.scoring == "max_error"
        return bool(getattr(self.scoring, "_sign", 1) < 0)

    def or_else(self, names: Iterable[str | None]) -> "Judge":
        """With these in place of a scoring or an estimator that was not given."""
        return Judge(*(name if own is None else own for own, name in zip(self, names, strict=True)))

    def score_name(self, task: str | None) -> str:
        if self.scoring is None:
            return "R2" if task == "regression" else "balanced accuracy"
        is_named = isinstance(self.scoring, str) and not is_object(self.scoring)
        return self.scoring if is_named else "the score"

    def check(self, schema: Schema) -> None:
        self.fitness.check_target(schema)
        Scoring(self.scoring, schema.target.classes)


def is_object(name: str | None) -> bool:
    """Whether one of ``Judge.names`` stands for something that only its caller can make."""
    return name is not None and name.startswith("<")


def _name_of(given: Any) -> str | None:
    if given is None or isinstance(given, str):
        return given
    # The repr of a function holds its address, which differs from run to run.
    return f"<{given.__name__ if inspect.isfunction(given) else ' '.join(repr(given).split())}>"


class FoldEvaluator:
    """``given`` is the caller's own table at ``rows``, which their estimator may need."""

    def __init__(
        self, rows: Rows, judge: Judge, train: Indices, test: Indices, seed: int, given: Any = None
    ) -> None:
        self.rows, self.judge, self.given = rows, judge, given
        self.train, self.test, self.seed = train, test, seed
        self.trained, self.truth = rows.outcome.take(train), rows.outcome.take(test)
        self.scores: dict[bytes, float] = {}

    def score(self, support: NDArray[np.bool_]) -> float:
        """NaN where it is undefined. A subset is scored only once."""
        if (key := support.tobytes()) not in self.scores:
            values = self.rows.values[self.train][:, support]
            varies = np.any((values != values[0]) & ~(np.isnan(values) & np.isnan(values[0])))
            can_learn = varies and np.ptp(self.trained.values)
            self.scores[key] = self._score(support) if can_learn else self.constant
        return self.scores[key]

    @cached_property
    def constant(self) -> float:
        """The score of a guess that looks at no feature."""
        if not self.judge.fitness.is_trees:
            from sklearn.dummy import DummyClassifier, DummyRegressor

            dummy = DummyClassifier() if self.trained.n_classes else DummyRegressor()
            return self._score_model(dummy, np.zeros((len(self.rows.y), 1)))
        guess = self.trained.priors() if self.trained.n_classes else self.trained.frame()[:1]
        return self._score_predictions(np.tile(guess, (len(self.test), 1)))

    @cached_property
    def _encoded(self) -> tuple[Floats, Indices]:
        return learners.encode(self.rows.values, self.rows.is_qualitative, self.train)

    @cached_property
    def _booster(self) -> Booster:
        table, outcome = self.rows.binned, self.rows.outcome
        return Booster(CpuBackend(), table, outcome, self.train, self.test, self.seed)

    def _numbers(self, support: NDArray[np.bool_]) -> Floats:
        encoded, owners = self._encoded
        return encoded[:, support[owners]]

    def _score(self, support: NDArray[np.bool_]) -> float:
        from sklearn.utils import _safe_indexing

        judge, columns = self.judge, np.flatnonzero(support)
        if judge.is_classic:
            models, table = learners.classic_learners(len(self.train)), self._numbers(support)
            return statistics.fmean(self._score_model(model, table) for model in models)
        if not (fitness := judge.fitness).is_trees:
            is_named = isinstance(judge.estimator, str) and judge.estimator in BUILT_IN
            if self.given is None or is_named:
                return self._score_model(fitness.estimator, self._numbers(support))
            table = _safe_indexing(self.given, columns.tolist(), axis=1)
            return self._score_model(fitness.estimator, table)
        predictions = [self._booster.fit([columns], learners.TREES).predictions[0, -1]]
        if judge.estimator is None:
            table = self._numbers(support)
            with serial_blas():
                predictions += [learners.linear(table[self.train], self.trained, table[self.test])]
        return statistics.fmean(map(self._score_predictions, predictions))

    def _score_predictions(self, predictions: Floats) -> float:
        if self.judge.scoring is not None:
            scoring = Scoring(self.judge.scoring, self.rows.schema.target.classes)
            return scoring(predictions, self.truth)
        if not self.truth.n_classes:
            return self._r2(predictions[:, 0])
        # Bayes' rule for this score. The likeliest class is seldom a rare one, whatever is kept.
        answers = np.argmax(predictions * self.rows.class_weights, axis=1)
        return self._balanced_accuracy(answers == self.truth.values)

    def _score_model(self, estimator: Any, table: Any) -> float:
        from sklearn.base import clone
        from sklearn.metrics import check_scoring
        from sklearn.utils import _safe_indexing

        scoring, y = self.judge.scoring, self.rows.y
        if scoring in OF_ONE_CLASS and 1 not in self.rows.schema.target.classes:
            y = self.rows.outcome.values  # The second class is then the positive one.
        model = clone(estimator).fit(_safe_indexing(table, self.train), y[self.train])
        asked, truth = _safe_indexing(table, self.test), y[self.test]
        if scoring is not None:
            return float(check_scoring(model, scoring)(model, asked, truth))
        answers = np.ravel(model.predict(asked))
        if self.truth.n_classes:
            return self._balanced_accuracy(answers == truth)
        return self._r2(answers)

    def _balanced_accuracy(self, is_right: NDArray[np.bool_]) -> float:
        return float(np.average(is_right, weights=self.rows.class_weights[self.truth.values]))

    def _r2(self, answers: Floats) -> float:
        """Against the variance of all the rows, since a small fold's own is unsteady."""
        deviation = self.rows.outcome.frame()[1]
        return float(1 - np.mean((answers / deviation - self.truth.values / deviation) ** 2))
