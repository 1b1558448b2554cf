"""The fewest columns that lose nothing."""

from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import Dataset, compute, schema_of
from fastmeta.engine.scheduler import Summaries
from fastmeta.errors import warn
from fastmeta.ops.boosting.scoring import BRIER_SKILL, Scoring
from fastmeta.ops.subsets.external import own_table
from fastmeta.ops.subsets.fitness import Fitness
from fastmeta.options import as_seed, check_number
from fastmeta.progress import Progress, reporter
from fastmeta.selection.base import Listing
from fastmeta.selection.clock import Clock
from fastmeta.selection.elimination import findings
from fastmeta.selection.elimination.folds import Splitter
from fastmeta.selection.elimination.judges import OwnEstimator
from fastmeta.selection.elimination.linear import indicator_bytes
from fastmeta.selection.elimination.sample import Population, find_identifiers
from fastmeta.selection.elimination.search import FIRST_ROWS, Elimination, Round, sample_sizes
from fastmeta.selection.ranking import check_limits, features_named
from fastmeta.selection.search import Search

Mask = NDArray[np.bool_]

SECONDS_PER_VALUE = 2e-6  # Of a sample, on one core.
MIN_ROWS_ON_GPU = 20_000  # Fewer leave a card waiting for the launches.


class AutoSelector(Search):
    """Keep the fewest features that predict as well as any number of them.

    Within each fold, features are eliminated by their gain in boosted trees, and each size is
    scored on the fold's test rows. The chosen size is then taken from an elimination on all rows.
    A long table is sampled, with more rows until the choice no longer changes the score.
    Identifiers are left out. Once fitted, it prints as a short report.

    Parameters
    ----------
    k : int, optional
        Keep this many, whatever the curve says.
    tolerance : float, optional
        Keep the fewest features that score within this of the best size. By default the margin
        is under a hundredth of the score, and the choice allows for the noise of the folds.
    estimator : "trees", "lda", "naive_bayes", "knn", "ridge", or a scikit-learn estimator
        The judge of each size. "trees" is boosted trees, blended with ridge regression where that
        predicts better. The ranking always comes from the trees.
    scoring : str or callable, optional
        As in scikit-learn. By default R2, and for classes the same of the probabilities
        ("d2_brier_score"), which sees what rare classes need.
    cv : int, float, splitter, or list of (train, test) rows, optional
        By default shuffled, stratified folds, repeated for a short table. Pass a
        ``TimeSeriesSplit`` for rows in time order.
    keep : names, positions or a boolean mask, optional
        Columns that stay.
    time_limit : float, optional
        In seconds. The search then ends with what it has, after one fold at least.
    n_jobs : int, optional
        joblib's, for a scikit-learn estimator.
    random_state, task, categorical, ignore, backend, progress
        As in ``fastmeta.characterize``.

    Attributes
    ----------
    support_ : boolean array of shape (n_features,)
    ranking_ : array of shape (n_features,)
        1 for the best.
    curve_ : pyarrow.Table
        ``n_features``, ``score`` and ``standard_error``.
    score_, score_all_ : float
        With the chosen number of features, and with all but the identifiers. Both are a little
        optimistic, as the folds also chose the size and the number of trees. For an honest figure,
        cross-validate a Pipeline that starts with this selector.
    stability_ : array of shape (n_features,)
        The share of the folds in which each feature was among that many best.
    n_rows_ : int
        The rows that were used.
    notes_ : list of str
        What the report says of the choice, warnings included.

    Examples
    --------
    >>> import numpy as np, fastmeta as fm
    >>> X = np.random.default_rng(0).normal(size=(600, 12))
    >>> fm.selection.AutoSelector().fit(X, X[:, 1] * X[:, 4] > 0).get_support(indices=True)
    array([1, 4])
    """

    def __init__(
        self,
        k: int | None = None,
        *,
        tolerance: float | None = None,
        estimator: Any = "trees",
        scoring: Any = None,
        cv: Any = None,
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
        self.k, self.tolerance, self.estimator, self.scoring = k, tolerance, estimator, scoring
        self.cv, self.keep, self.time_limit = cv, keep, time_limit
        self.n_jobs, self.random_state = n_jobs, random_state
        self.task, self.categorical, self.ignore = task, categorical, ignore
        self.backend, self.progress = backend, progress

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan |= isinstance(self.estimator, str)
        return tags

    def fit(self, X: Any, y: Any = None, groups: Any = None, *, sample_weight: Any = None) -> Self:
        """Choose among the features of X. The other arguments may name its columns."""
        check_limits(self.k)
        if self.tolerance is not None:
            check_number("tolerance", self.tolerance, least=0)
        clock, seed, name = Clock(self.time_limit), as_seed(self.random_state), type(self).__name__
        fitness = Fitness.of(self.estimator, self.scoring).in_scikit_learn()
        raw, dataset, groups, weights = self._read_for(fitness, X, y, groups, sample_weight)
        schema, kept = schema_of(dataset), features_named(dataset, self.keep, self.k)
        fitness.check_target(schema)
        if weights is not None:
            fitness.check_takes_weights()
        is_scored = fitness.is_trees and self.scoring is not None
        scoring = Scoring(self.scoring, schema.target.classes) if is_scored else None

        def job(data: Summaries) -> tuple[Round, Mask]:
            population = Population(data, weights, name, indicator_bytes(schema))
            splitter = Splitter(population, self.cv, groups, seed)
            draw = lru_cache(1)(lambda size: population.draw(size, seed, reweighs=fitness.is_trees))
            first = draw(sample_sizes(population)[0])
            is_identifier = find_identifiers(first, schema) & ~kept
            is_candidate = ~is_identifier | is_identifier.all()
            columns, judge = np.flatnonzero(is_candidate), None
            if not fitness.is_trees:
                is_raw = self.categorical is None and not fitness.stands_for
                table = own_table(raw["X"], schema) if is_raw else None
                labels = population.targets.as_given(schema.target.classes)
                positions = schema.roles.attributes[columns]
                judge = OwnEstimator(
                    fitness.estimator, self.scoring, table, positions, labels, self.n_jobs
                )
            del first
            with reporter(self.progress, name) as report, clock.running():
                how = self.k, self.tolerance, scoring, judge, seed, clock, report
                search = Elimination(data.backend, splitter, kept[columns], *how)
                last = search.grow(population, lambda size: draw(size).of_columns(columns))
            return last, is_candidate

        used = min(schema.n_rows, 5 * FIRST_ROWS) / schema.n_rows
        rate = SECONDS_PER_VALUE * used * (schema.n_rows >= MIN_ROWS_ON_GPU)
        result = compute(dataset, job, name=name, backend=self.backend, seconds_per_value=rate)
        self._store(dataset, *result, clock.ran_out)
        return self

    def _store(self, dataset: Dataset, last: Round, is_candidate: Mask, ran_out: bool) -> None:
        names, schema = dataset.feature_names, schema_of(dataset)
        columns = np.flatnonzero(is_candidate)
        order = np.r_[columns[last.order], np.flatnonzero(~is_candidate)]
        self.ranking_ = 1 + np.argsort(order)
        self._keep(dataset, self.ranking_ <= max(last.size, self.k or 0))
        chosen = np.concatenate([columns[own[: last.size]] for own in last.fold_orders])
        self.stability_ = np.bincount(chosen, minlength=len(order)) / len(last.fold_orders)
        curve = last.curve
        self._curve = {
            "n_features": curve.sizes,
            "score": curve.scores,
            "standard_error": curve.errors(curve.by_fold, np.nan),
        }
        self.score_, self.score_all_ = curve.score_at(last.size), curve.score_at(len(columns))
        self.n_rows_, self._names = last.n_rows, names
        self._score_name = self.scoring if isinstance(self.scoring, str) else "score"
        if self.scoring is None and not schema.target.classes:
            self._score_name = "r2"
        elif self.scoring is None:
            is_proper = isinstance(self.estimator, str) or hasattr(self.estimator, "predict_proba")
            self._score_name = BRIER_SKILL if is_proper else "accuracy"
        left_out = [names[place] for place in order[max(len(columns), self.k or 0) :]]
        warnings = findings.warnings(last, [names[k] for k in columns], left_out, ran_out)
        self._remarks = list(findings.remarks(last, schema, ran_out))
        self.notes_ = [*warnings, *self._remarks]
        for message in warnings:
            warn(message)

    def _listing(self) -> Listing:
        score = f"{self.score_:.4g} ({self.score_all_:.4g} with all columns)"
        remark = self._explained(self._score_name, score, "the share of the folds that chose it")
        return Listing(self.stability_, self.ranking_.argsort(), [remark, *self._remarks])

    @property
    def curve_(self) -> Any:
        import pyarrow as pa

        return pa.table(self._curve)

    def __str__(self) -> str:
        return findings.report(self) if hasattr(self, "support_") else repr(self)


def select(
    X: Any, y: Any = None, *, sample_weight: Any = None, groups: Any = None, **options: Any
) -> AutoSelector:
    """Choose the fewest columns that lose nothing. Print the result for a report.

    Parameters
    ----------
    X : array, data frame, sparse matrix, path, Dask collection or Dataset
        It may have text, dates and missing values.
    y, sample_weight, groups : values, or a column's name or position
        ``y`` holds classes or a response. Rows of one group stay in one fold.
    **options
        Those of ``fastmeta.selection.AutoSelector``.

    Returns
    -------
    AutoSelector
        Fitted: ``transform`` gives the chosen columns of a table.

    Examples
    --------
    >>> import fastmeta as fm
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> fm.select(X, y, k=4).transform(X).shape
    (178, 4)
    """
    return AutoSelector(**options).fit(X, y, groups, sample_weight=sample_weight)
