"""Greedy selection, a column at a time."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.block import spans
from fastmeta.engine.dataset import schema_of
from fastmeta.errors import warn
from fastmeta.ops import SubsetScorer
from fastmeta.ops.boosting.scoring import BRIER_SKILL
from fastmeta.ops.subsets.fitness import Fitness, score_name
from fastmeta.options import check_choice, check_number
from fastmeta.progress import Progress, Report, reporter
from fastmeta.selection.base import Listing
from fastmeta.selection.clock import Clock, OutOfTime
from fastmeta.selection.ranking import check_limits, features_named
from fastmeta.selection.search import Search
from fastmeta.summaries.moments import Floats

Mask = NDArray[np.bool_]

PATIENCE = 3  # Steps past the last good one: a column may help only beside another.
MASK_BYTES = 2**22  # Of the candidates that are scored at once: all would take M x M.


class SequentialSelector(Search):
    """Add the feature that helps most, or drop the one that is missed least, and repeat.

    Each step scores a subset for every candidate, so the time grows with the square of the
    features. ``AutoSelector`` is far quicker on more than a few dozen.

    Parameters
    ----------
    estimator : "trees", "lda", "naive_bayes", "knn", "ridge", or a scikit-learn estimator
    k : int, optional
        By default, the fewest features that score within ``tolerance`` of the best step.
    direction : "forward" or "backward"
    tolerance : float
        In the units of the score.
    scoring, cv, n_jobs
        As in ``fastmeta.ops.SubsetScorer``; but trees score classes by "d2_brier_score".
    keep : names, positions or a boolean mask, optional
        Columns that stay.
    time_limit : float, optional
        In seconds. The search then ends with the best subset so far, and warns.
    random_state, task, categorical, ignore, backend, progress
        As in ``fastmeta.characterize``.

    Attributes
    ----------
    ranking_ : array of shape (n_features,)
        1 for the feature that was added first or dropped last. Those never reached share a rank.
    scores_ : array of shape (n_features,)
        What the step that has each feature added to the score; NaN for one never reached.
    score_ : float
        Optimistic: the subset was chosen for it. Test on other rows.
    curve_ : pyarrow.Table
        The ``n_features`` and ``score`` of each step.

    Examples
    --------
    >>> import numpy as np, fastmeta as fm
    >>> X = np.random.default_rng(0).normal(size=(400, 6))
    >>> fm.selection.SequentialSelector().fit(X, X[:, 1] + X[:, 4] > 0).get_support(indices=True)
    array([1, 4])
    """

    def __init__(
        self,
        estimator: Any = "trees",
        *,
        k: int | None = None,
        direction: str = "forward",
        tolerance: float = 0.005,
        scoring: Any = None,
        cv: Any = 5,
        keep: ColumnKeys = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        task: str = "auto",
        categorical: ColumnKeys = None,
        ignore: ColumnKeys = None,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.estimator, self.k, self.direction, self.tolerance = estimator, k, direction, tolerance
        self.scoring, self.cv, self.keep, self.time_limit = scoring, cv, keep, time_limit
        self.n_jobs, self.random_state = n_jobs, random_state
        self.task, self.categorical, self.ignore = task, categorical, ignore
        self.backend, self.progress = backend, progress

    def fit(self, X: Any, y: Any = None, groups: Any = None, *, sample_weight: Any = None) -> Self:
        """Search the features of X. The other arguments may name its columns."""
        check_choice("direction", self.direction, ("forward", "backward"))
        check_number("tolerance", self.tolerance, least=0)
        check_limits(self.k)
        clock, fitness = Clock(self.time_limit), Fitness.of(self.estimator, self.scoring)
        given = self._read_for(fitness, X, y, groups, sample_weight)
        dataset = given.dataset
        kept, scoring = features_named(dataset, self.keep, self.k), self.scoring
        if scoring is None and fitness.is_trees and schema_of(dataset).target.classes:
            scoring = BRIER_SKILL
        scorer = self._scorer(given, scoring=scoring)
        with reporter(self.progress, type(self).__name__) as report:
            steps = self._walk(scorer, kept, clock, report)
        if clock.ran_out:
            warn(f"The time limit ended the search at {steps[-1][0].sum():,} features.")

        masks, scores = map(np.array, zip(*steps, strict=True))
        sizes = masks.sum(axis=1)
        good = np.flatnonzero(scores >= scores.max() - self.tolerance)
        chosen = good[sizes[good].argmin()] if self.k is None else -1
        n_steps_in = masks.sum(axis=0)
        self._keep(dataset, masks[chosen])
        self.ranking_ = 1 + np.searchsorted(np.sort(-n_steps_in), -n_steps_in)
        self.score_ = float(scores[chosen])
        by_size = np.argsort(sizes)
        added = np.diff(scores[by_size], prepend=0.0)
        self.scores_ = np.where(n_steps_in, added[masks[by_size].argmax(axis=0)], np.nan)
        self._score_name = score_name(self.estimator, scoring, schema_of(dataset).target.task)
        self._curve = {"n_features": sizes[by_size], "score": scores[by_size]}
        return self

    def _listing(self) -> Listing:
        remark = self._explained(self._score_name, f"{self.score_:.4g}", "what it added to that")
        return Listing(self.scores_, self.ranking_.argsort(kind="stable"), [remark])

    @property
    def curve_(self) -> Any:
        import pyarrow as pa

        return pa.table(self._curve)

    def _walk(
        self, scorer: SubsetScorer, kept: Mask, clock: Clock, report: Report
    ) -> list[tuple[Mask, float]]:
        is_forward = self.direction == "forward"
        mask = kept.copy() if is_forward else np.ones_like(kept)
        last = min(self.k or (len(kept) if is_forward else max(kept.sum(), 1)), len(kept))
        n_steps = abs(int(last - mask.sum()))
        steps = [(mask, float(scorer.score(mask)))] if mask.any() else []

        def check_clock(*_: object) -> None:
            if steps and clock.is_out():
                raise OutOfTime

        def score_flipping(columns: NDArray[np.intp]) -> Floats:
            check_clock()
            candidates = np.tile(mask, (len(columns), 1))
            candidates[np.arange(len(columns)), columns] ^= True
            return np.asarray(scorer.score(candidates, on_scores=check_clock))

        for done in range(1, n_steps + 1):
            columns = np.flatnonzero(~mask if is_forward else mask & ~kept)
            batches = spans(len(columns), max(MASK_BYTES // len(mask), 1))
            try:
                scores = np.concatenate([score_flipping(columns[batch]) for batch in batches])
            except OutOfTime:
                break
            mask = mask ^ (np.arange(len(mask)) == columns[scores.argmax()])
            steps.append((mask, float(scores.max())))
            report(done, n_steps)
            if self.k is None and self._is_past_its_best([score for _, score in steps]):
                break
        report(n_steps, n_steps)
        return steps

    def _is_past_its_best(self, scores: list[float]) -> bool:
        margin = self.tolerance if self.direction == "forward" else -self.tolerance
        earlier = scores[:-PATIENCE]
        return bool(earlier) and max(scores[-PATIENCE:]) < max(earlier) + margin + 1e-12
