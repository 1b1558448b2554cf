"""What scores the best columns of each fold: trees with ridge, or the caller's estimator."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmeta.backends import Backend
from fastmeta.ops.boosting.booster import Booster, Indices, Settings
from fastmeta.ops.boosting.scoring import Scoring, squared_errors
from fastmeta.ops.boosting.target import Outcome
from fastmeta.ops.subsets.external import Examples, fit_and_score
from fastmeta.selection.clock import Clock
from fastmeta.selection.elimination.folds import Folds
from fastmeta.selection.elimination.linear import Encoded, ridge_path
from fastmeta.selection.elimination.sample import Sample
from fastmeta.summaries.moments import Floats

TREES = Settings(
    n_trees=60,
    rate=0.15,
    row_share=0.6,
    column_share=0.3,
    max_width=64,
    max_rows=10_000,
    n_stages=6,
)
SHARPNESSES = np.array([2.5, 5, 10, 20], np.float32)  # From ridge's indicators to probabilities.
TREE_SHARES = np.array([1, 0.75, 0.5, 0.25, 0])


class Scores(NamedTuple):
    """Of one subset size, in each fold."""

    chosen: Floats
    """By the judge and the scoring that the caller chose."""
    skill: Floats
    """Of the best blend: the share of a constant guess's squared error that it removes."""


class Blend:
    """Boosted trees and ridge regression.

    Each size gets its own number of trees, penalty and blend. With fixed ones, overfitting would
    make small subsets look good.
    """

    def __init__(
        self,
        backend: Backend,
        sample: Sample,
        folds: Folds,
        scoring: Scoring | None,
        seed: int,
        clock: Clock,
    ) -> None:
        self.backend, self.sample, self.pairs, self.clock = backend, sample, folds.pairs, clock
        self.scoring, self.seed, self.encoded = scoring, seed, Encoded.of(sample)
        self.truths = [sample.outcome.take(test) for _, test in self.pairs]
        self.boosters: dict[int, Booster] = {}
        self.constant_errors: dict[int, float] = {}

    def prepare(self, fold: int) -> None:
        (train, test), outcome = self.pairs[fold], self.sample.outcome
        booster = Booster(self.backend, self.sample.table, outcome, train, test, self.seed + fold)
        guess = outcome.take(train).priors() if outcome.n_classes else np.array([booster.mean])
        guesses = np.broadcast_to(guess, (len(test), len(guess)))
        self.boosters[fold] = booster
        self.constant_errors[fold] = float(squared_errors(guesses, self.truths[fold]))

    def linear(self, fold: int, order: Indices, sizes: list[int]) -> Any:
        return ridge_path(self.encoded, self.sample.outcome, *self.pairs[fold], order, sizes)

    def predict(self, fold: int, columns: Indices, linear: Any) -> tuple[Any, Any]:
        """Each learner's predictions in all its variants, as (variants, rows, outputs)."""
        booster = self.boosters[fold]
        trees = booster.fit([columns], TREES, stop=self.clock.abandoned).predictions[0]
        if not self.sample.outcome.n_classes:
            return trees, linear.astype(np.float64) * booster.deviation + booster.mean
        below = linear - linear.max(axis=2, keepdims=True)
        odds = np.exp(SHARPNESSES[:, None, None, None] * below).reshape(-1, *linear.shape[1:])
        return trees, odds / odds.sum(axis=2, keepdims=True)

    def score(self, predictions: Sequence[tuple[Any, Any]]) -> Scores:
        """From what ``predict`` gave for the first so many folds."""
        trees, linear = (self._best(own)[0] for own in zip(*predictions, strict=True))
        shares = TREE_SHARES[:, None, None]
        blends = [shares * a + (1 - shares) * b for a, b in zip(trees, linear, strict=True)]
        best, skills = self._best(blends)
        chosen = skill = skills[skills.mean(axis=1).argmax()]
        if self.scoring is not None:
            unit, pairs = self.sample.unit, zip(best, self.truths, strict=False)
            chosen = np.array([self.scoring(own * unit, truth.times(unit)) for own, truth in pairs])
        return Scores(chosen, skill)

    def _best(self, by_fold: Sequence[Any]) -> tuple[list[Any], Floats]:
        errors = [squared_errors(*pair) for pair in zip(by_fold, self.truths, strict=False)]
        skills = self.as_skill(np.array(errors, np.float64).T)
        best = skills.mean(axis=1).argmax()
        return [own[best] for own in by_fold], skills

    def as_skill(self, errors: Floats) -> Floats:
        """Against the constant's mean error over the folds, as a small fold's own may be 0."""
        constant = np.mean([self.constant_errors[fold] for fold in range(errors.shape[-1])])
        return np.asarray(1 - errors / (constant or 1))


class OwnEstimator(NamedTuple):
    """The caller's estimator as the judge."""

    estimator: Any
    scoring: Any
    table: Any
    """The caller's own; or None, for the encoded sample."""
    positions: Indices
    """Of the features in that table."""
    y: Any
    n_jobs: int | None

    @property
    def gives_skill(self) -> bool:
        """Whether it is scored as the trees are, and not by its own ``score`` or the caller's."""
        from sklearn.base import is_regressor

        is_able = is_regressor(self.estimator) or hasattr(self.estimator, "predict_proba")
        return self.scoring is None and is_able

    def score(self, blend: Blend, subsets: Sequence[Indices]) -> Floats:
        """A subset for each of the first so many folds."""
        from sklearn.metrics import check_scoring
        from sklearn.utils import _safe_indexing
        from sklearn.utils.parallel import Parallel, delayed

        sample = blend.sample
        if self.table is None:
            table = blend.encoded.matrix.T
            columns = [blend.encoded.lines(np.sort(own))[0] for own in subsets]
        else:
            is_whole = len(sample.rows) == self.table.shape[0]
            table = self.table if is_whole else _safe_indexing(self.table, sample.rows)
            columns = [self.positions[np.sort(own)] for own in subsets]
        weights = None if sample.outcome.weights is None else sample.outcome.shares
        examples = Examples(table, self.y[sample.rows], weights)
        is_proper = self.gives_skill
        scorer = _squared_error if is_proper else check_scoring(self.estimator, self.scoring)
        results = Parallel(self.n_jobs)(
            delayed(fit_and_score)(self.estimator, scorer, examples, own, *pair)
            for own, pair in zip(columns, blend.pairs, strict=False)
        )
        scores = np.array(results)
        return blend.as_skill(scores / sample.unit / sample.unit) if is_proper else scores


def _squared_error(model: Any, X: Any, y: Any, sample_weight: Floats | None = None) -> float:
    if not hasattr(model, "predict_proba"):
        predictions = np.reshape(model.predict(X), (-1, 1))
        return float(squared_errors(predictions, Outcome(y, 0, sample_weight)))
    is_own = y[:, None] == model.classes_
    errors = np.sum((model.predict_proba(X) - is_own) ** 2, axis=1) + ~is_own.any(axis=1)
    return float(np.average(errors, weights=sample_weight))
