"""What the caller asked for: a model and a score."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from fastmeta.data.source import Schema
from fastmeta.errors import AlreadyPrepared, Cause, NotAQuantity, Refusal, unknown_name
from fastmeta.ops.boosting.scoring import BRIER_SKILL
from fastmeta.ops.subsets.metrics import CLASS_METRICS, METRICS, REGRESSION_METRICS
from fastmeta.options import check_choice, check_count, check_number

log = logging.getLogger("fastmeta")

TREES = "trees"
BUILT_IN = "lda", "naive_bayes", "knn", "ridge", TREES


@dataclass(frozen=True)
class Fitness:
    estimator: Any
    """A built-in's name, and then ``scoring`` is one too; or else scikit-learn's of both."""
    scoring: Any
    n_neighbors: int
    alpha: float
    stands_for: str | None = None
    """The built-in that ``estimator`` replaces, for a score that the kernels do not compute."""

    @classmethod
    def of(cls, estimator: Any, scoring: Any, n_neighbors: Any = 5, alpha: Any = 1.0) -> "Fitness":
        check_count("n_neighbors", n_neighbors)
        check_number("alpha", alpha, least=0)
        is_trees = isinstance(estimator, str) and estimator == TREES
        if not (is_trees and scoring == BRIER_SKILL):  # Older scikit-learns lack that name.
            _check_scoring(scoring)
        if is_trees:
            return cls(estimator, scoring, int(n_neighbors), float(alpha))
        if not isinstance(estimator, str):
            if isinstance(estimator, type) or not hasattr(estimator, "fit"):
                raise TypeError(
                    f"estimator must be one of {', '.join(map(repr, BUILT_IN))}, or an instance of "
                    f"a scikit-learn estimator; got {estimator!r}."
                )
            return cls(estimator, scoring, int(n_neighbors), float(alpha))
        check_choice("estimator", estimator, BUILT_IN)
        own = REGRESSION_METRICS if estimator == "ridge" else CLASS_METRICS
        scoring = score_name(estimator, None) if scoring is None else scoring
        if not isinstance(scoring, str) or scoring not in METRICS:
            log.info("The kernels do not compute %r, so scikit-learn fits each subset.", scoring)
            model = _counterpart(estimator, int(n_neighbors), float(alpha))
            return cls(model, scoring, int(n_neighbors), float(alpha), stands_for=estimator)
        if scoring not in own:
            raise ValueError(
                f"scoring={scoring!r} does not apply to {estimator!r}. "
                f"Choose from {', '.join(map(repr, own))}."
            )
        return cls(estimator, scoring, int(n_neighbors), float(alpha))

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.estimator, str)

    @property
    def is_trees(self) -> bool:
        """They take any target and any score, so ``scoring`` may be None or a callable."""
        return self.is_built_in and self.estimator == TREES

    @property
    def title(self) -> str:
        name = self.estimator if self.is_built_in else self.stands_for
        return repr(name) if name else type(self.estimator).__name__

    @property
    def kind(self) -> str | None:
        """Either "classifier" or "regressor", if the estimator says."""
        if self.is_trees:
            return None
        if self.is_built_in:
            return "regressor" if self.estimator == "ridge" else "classifier"
        tags = getattr(self.estimator, "__sklearn_tags__", None)
        return tags and tags().estimator_type

    def task(self, given: str) -> str:
        """To a regressor, whole numbers are no classes."""
        return "regression" if given == "auto" and self.kind == "regressor" else given

    @contextmanager
    def explaining_labels(self) -> Iterator[None]:
        """The caller chose a regressor, and has never heard of the task that follows from it."""
        try:
            yield
        except NotAQuantity:
            if self.kind != "regressor":
                raise
            raise Refusal(
                f"{self.title} is a regressor, but the target holds labels.",
                'Use estimator="lda" or another classifier.',
                Cause.REGRESSOR_ON_LABELS,
            ) from None
        except AlreadyPrepared as error:
            if self.kind != "regressor" or error.option != "task":
                raise
            raise ValueError(
                f"{self.title} is a regressor, but the Dataset has classes. "
                'Prepare it with task="regression".'
            ) from None

    def in_scikit_learn(self) -> "Fitness":
        """The same model as an estimator, unless it is the trees."""
        if not self.is_built_in or self.is_trees:
            return self
        model = _counterpart(self.estimator, self.n_neighbors, self.alpha)
        return replace(self, estimator=model, stands_for=self.estimator)

    def check_takes_weights(self) -> None:
        from sklearn.utils.validation import has_fit_parameter

        is_able = not self.is_built_in and has_fit_parameter(self.estimator, "sample_weight")
        if not (self.is_trees or is_able):
            raise ValueError(
                f'{self.title} takes no sample_weight. Use estimator="trees", or a scikit-learn '
                "estimator whose fit does."
            )

    def check_target(self, schema: Schema) -> None:
        task, n_classes = schema.target.task, len(schema.target.classes)
        if task is None:
            raise ValueError("Scoring subsets needs a target: pass y.")
        if self.kind == "regressor" and task != "regression":
            raise ValueError(
                f'{self.title} is a regressor, but task is "{task}". Use a classifier.'
            )
        if self.kind != "classifier" and not (self.is_trees and n_classes):
            return
        if task == "regression":
            raise Refusal(
                f"{self.title} is a classifier, but the target looks continuous.",
                'Use estimator="ridge" or another regressor, or pass task="classification" if each '
                "of its values is a class.",
                Cause.CLASSIFIER_ON_QUANTITY,
            )
        if n_classes < 2:
            raise ValueError(f"{self.title} needs two classes or more, but y has only one class.")
        if self.scoring == "roc_auc" and n_classes > 2:
            raise ValueError(
                f'scoring="roc_auc" compares two classes, but y has {n_classes:,}. '
                'Use "roc_auc_ovr".'
            )


def score_name(estimator: Any, scoring: Any, task: str | None = None) -> str:
    if scoring is None and isinstance(estimator, str):
        return "r2" if estimator == "ridge" or task == "regression" else "accuracy"
    return scoring if isinstance(scoring, str) else "score"


def _check_scoring(scoring: Any) -> None:
    if scoring is None or callable(scoring) or (isinstance(scoring, str) and scoring in METRICS):
        return
    from sklearn.metrics import get_scorer_names

    if not isinstance(scoring, str) or scoring not in get_scorer_names():
        raise unknown_name("scoring", scoring, {**METRICS, **dict.fromkeys(get_scorer_names())})


def _counterpart(name: str, n_neighbors: int, alpha: float) -> Any:
    from sklearn import discriminant_analysis, linear_model, naive_bayes, neighbors

    return {
        "lda": discriminant_analysis.LinearDiscriminantAnalysis(),
        "naive_bayes": naive_bayes.GaussianNB(),
        "knn": neighbors.KNeighborsClassifier(n_neighbors),
        "ridge": linear_model.Ridge(alpha),
    }[name]
