"""What the caller asked for: a model and a score."""

import inspect
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from fastmeta.data.source import Schema
from fastmeta.errors import AlreadyPrepared, Cause, NotAQuantity, Refusal, unknown_name, warn
from fastmeta.ops.boosting.scoring import BRIER_SKILL
from fastmeta.ops.class_scores import OF_ONE_CLASS
from fastmeta.ops.subsets.metrics import CLASS_METRICS, METRICS, REGRESSION_METRICS
from fastmeta.options import check_choice, check_count, check_number

log = logging.getLogger("fastmeta")

TREES = "trees"
BUILT_IN = "lda", "naive_bayes", "knn", "ridge", TREES
_FOR_MORE_CLASSES = {"roc_auc": "roc_auc_ovr", "f1": "f1_macro"}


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
        fitness = cls(estimator, scoring, int(n_neighbors), float(alpha))
        if not (fitness.is_trees and scoring == BRIER_SKILL):  # Older scikit-learns lack that name.
            _check_scoring(scoring)
        if fitness.is_built_in:
            check_choice("estimator", estimator, BUILT_IN)
        elif isinstance(estimator, type) or not hasattr(estimator, "fit"):
            raise TypeError(
                f"estimator must be one of {', '.join(map(repr, BUILT_IN))}, or an instance of "
                f"a scikit-learn estimator; got {estimator!r}."
            )
        if fitness.is_trees or not fitness.is_built_in:
            return fitness
        scoring = score_name(estimator, None) if scoring is None else scoring
        if not isinstance(scoring, str) or scoring not in METRICS:
            log.info("The kernels do not compute %r, so scikit-learn fits each subset.", scoring)
            return fitness.in_scikit_learn()
        if scoring not in (own := REGRESSION_METRICS if estimator == "ridge" else CLASS_METRICS):
            raise ValueError(
                f"scoring={scoring!r} does not apply to {estimator!r}. "
                f"Choose from {', '.join(map(repr, own))}."
            )
        return replace(fitness, scoring=scoring)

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
        from fastmeta.ops.subsets.counterparts import counterpart  # Slow, for its imports.

        model = counterpart(self.estimator, self.n_neighbors, self.alpha)
        return replace(self, estimator=model, stands_for=self.estimator)

    def check_takes_weights(self) -> None:
        if not (self.is_built_in or _takes_weights(self.estimator)):
            raise ValueError(
                f'{self.title} takes no sample_weight. Use estimator="trees" or another built-in, '
                "or a scikit-learn estimator whose fit takes it or has it routed to a step."
            )
        is_ours = isinstance(self.scoring, str) and self.scoring in (*METRICS, BRIER_SKILL)
        if not (self.scoring is None or is_ours or _scores_with_weights(self.scoring)):
            raise ValueError(
                f"The scoring {getattr(self.scoring, '__name__', self.scoring)!r} takes no "
                "sample_weight. Use one that does."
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
        if n_classes > 2 and isinstance(self.scoring, str) and self.scoring in _FOR_MORE_CLASSES:
            raise ValueError(
                f'scoring="{self.scoring}" compares two classes, but y has {n_classes:,}. '
                f'Use "{_FOR_MORE_CLASSES[self.scoring]}".'
            )

    def renames_positive(self, schema: Schema) -> bool:
        """Whether a built-in's score is of the class 1, and there is none. It then warns."""
        classes = schema.target.classes
        is_of_one = (self.is_built_in or self.stands_for) and self.scoring in OF_ONE_CLASS
        if renames := bool(is_of_one and len(classes) == 2 and 1 not in classes):
            warn(f"No class is 1, so {self.scoring!r} takes {str(classes[1])!r} as positive.")
        return renames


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


def _takes_weights(estimator: Any) -> bool:
    from sklearn import get_config
    from sklearn.utils.metadata_routing import get_routing_for_object
    from sklearn.utils.validation import has_fit_parameter

    return has_fit_parameter(estimator, "sample_weight") or bool(
        get_config()["enable_metadata_routing"]
        and get_routing_for_object(estimator).consumes("fit", ["sample_weight"])
    )


def _scores_with_weights(scoring: Any) -> bool:
    from sklearn.metrics import get_scorer

    scorer = get_scorer(scoring)
    options = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters.values()
    return any(one.name == "sample_weight" or one.kind is one.VAR_KEYWORD for one in options)
