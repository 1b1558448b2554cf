"""Selection by a genetic search over subsets."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import Dataset, schema_of
from fastmeta.ops.subsets.fitness import Fitness, score_name
from fastmeta.ops.subsets.scorer import Score, SubsetScorer
from fastmeta.options import as_generator, check_choice, check_count, check_number
from fastmeta.progress import Progress, Report, reporter
from fastmeta.selection.base import Listing
from fastmeta.selection.breeding import CROSSOVERS, SELECTIONS, Breeder
from fastmeta.selection.clock import Clock, OutOfTime
from fastmeta.selection.evolution import HISTORY, TIE_BITS, Evolution, Generation
from fastmeta.selection.ranking import best_first
from fastmeta.selection.search import Search


class GeneticSelector(Search):
    """Search for the subset of features with the best cross-validated score.

    On Ctrl-C, ``fit`` keeps the best subset so far and then raises ``KeyboardInterrupt``.

    Parameters
    ----------
    estimator : "lda", "naive_bayes", "knn", "ridge", "trees", or a scikit-learn estimator
    population_size, n_generations : int
        The first, random population is generation 0.
    cv, scoring, n_neighbors, alpha, n_jobs
        As in ``fastmeta.ops.SubsetScorer``.
    max_features : int, optional
    size_penalty : float
        Taken off the score for each feature kept. Ties go to the smaller subset anyway.
    selection : "tournament", "roulette" or "rank"
    tournament_size, n_elites : int
        The elites are the best subsets, and pass to the next generation unchanged.
    crossover : "two_point", "single_point" or "uniform"
    crossover_rate : float
    mutation_rate : float, optional
        Each bit's chance to flip. By default an average child gains 1.5 features and loses as many.
    initial_rate : float, optional
        A feature's chance to be in a first subset. By default the first subsets have from an
        eighth to a half of the features, and at most about 128.
    target_score, patience, time_limit : optional
        Stop at this score, after so many generations without a better subset, or so many seconds.
    select_by : "best" or "frequency"
        Keep the best subset, or the features in at least ``min_frequency`` of the last population.
    min_frequency : float
    callback : callable, optional
        Given each generation: its ``number``, ``population``, ``scores``, ``best_mask``,
        ``best_score`` and ``n_evaluations``. It ends the search by returning True.
    random_state : int or Generator, optional
    task, categorical, ignore, backend, progress
        As in ``fastmeta.characterize``.

    Attributes
    ----------
    best_mask_, best_score_
        The score is optimistic: the subset was chosen for it. Test on other rows.
    population_, population_scores_, frequencies_
        The last population, the best first, and the share of it that has each feature.
    history_ : dict of arrays
        "generation", "best_score", "mean_score", "best_size", "mean_size" and "n_evaluations".
    stop_reason_ : str
        The option that ended the search, or "interrupt".

    Examples
    --------
    >>> import fastmeta as fm
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> selector = fm.selection.GeneticSelector(max_features=4, random_state=0).fit(X, y)
    >>> selector.transform(X).shape, selector.best_score_ > 0.95
    ((178, 4), True)
    """

    def __init__(
        self,
        estimator: Any = "lda",
        *,
        population_size: int = 100,
        n_generations: int = 20,
        cv: Any = 5,
        scoring: Any = None,
        max_features: int | None = None,
        size_penalty: float = 0.0,
        selection: str = "tournament",
        tournament_size: int = 3,
        n_elites: int = 1,
        crossover: str = "two_point",
        crossover_rate: float = 1.0,
        mutation_rate: float | None = None,
        initial_rate: float | None = None,
        target_score: float | None = None,
        patience: int | None = None,
        time_limit: float | None = None,
        select_by: str = "best",
        min_frequency: float = 0.5,
        n_neighbors: int = 5,
        alpha: float = 1.0,
        n_jobs: int | None = None,
        callback: Callable[[Generation], object] | None = None,
        random_state: Any = None,
        task: str = "auto",
        categorical: ColumnKeys = None,
        ignore: ColumnKeys = None,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.estimator, self.cv, self.scoring = estimator, cv, scoring
        self.population_size, self.n_generations = population_size, n_generations
        self.max_features, self.size_penalty = max_features, size_penalty
        self.selection, self.tournament_size, self.n_elites = selection, tournament_size, n_elites
        self.crossover, self.crossover_rate = crossover, crossover_rate
        self.mutation_rate, self.initial_rate = mutation_rate, initial_rate
        self.target_score, self.patience, self.time_limit = target_score, patience, time_limit
        self.select_by, self.min_frequency = select_by, min_frequency
        self.n_neighbors, self.alpha, self.n_jobs = n_neighbors, alpha, n_jobs
        self.callback, self.random_state = callback, random_state
        self.task, self.categorical, self.ignore = task, categorical, ignore
        self.backend, self.progress = backend, progress

    def fit(self, X: Any, y: Any = None, groups: Any = None, *, sample_weight: Any = None) -> Self:
        """Search the features of X. The other arguments may name its columns."""
        self._check_options()
        clock, rng = Clock(self.time_limit), as_generator(self.random_state)
        model = {"scoring": self.scoring, "n_neighbors": self.n_neighbors, "alpha": self.alpha}
        given = self._read_for(Fitness.of(self.estimator, **model), X, y, groups, sample_weight)
        scorer = self._scorer(given, **model)
        evolution = Evolution(self.size_penalty, clock)
        try:
            reason = self._search(evolution, rng, scorer)
        except OutOfTime:
            reason = "time_limit"
        except KeyboardInterrupt:
            if evolution.last is not None:
                self._store(given.dataset, evolution, "interrupt")
            raise
        self._store(given.dataset, evolution, reason)
        return self

    def _listing(self) -> Listing:
        name, score = score_name(self.estimator, self.scoring, self._task), self.best_score_
        remark = self._explained(name, f"{score:.4g}", "its share of the last population")
        return Listing(self.frequencies_, best_first(self.frequencies_), [remark])

    def _check_options(self) -> None:
        check_count("population_size", self.population_size, least=2)
        check_count("n_generations", self.n_generations, least=0)
        check_count("n_elites", self.n_elites, least=0, most=self.population_size - 1)
        check_count("tournament_size", self.tournament_size)
        check_number("size_penalty", self.size_penalty, least=0)
        check_share = partial(check_number, least=0, most=1)
        check_share("crossover_rate", self.crossover_rate)
        check_share("min_frequency", self.min_frequency)
        optional: dict[str, Callable[[str, Any], None]] = {
            "max_features": check_count,
            "patience": check_count,
            "mutation_rate": check_share,
            "initial_rate": check_share,
            "target_score": check_number,
        }
        for name, check in optional.items():
            if (value := getattr(self, name)) is not None:
                check(name, value)
        check_choice("selection", self.selection, SELECTIONS)
        check_choice("crossover", self.crossover, CROSSOVERS)
        check_choice("select_by", self.select_by, ("best", "frequency"))
        if self.callback is not None and not callable(self.callback):
            raise TypeError(f"callback must be a function of a generation; got {self.callback!r}.")

    def _search(self, evolution: Evolution, rng: Any, scorer: SubsetScorer) -> str:
        n_features = scorer.n_features
        most = min(self.max_features or n_features, n_features)
        operators = self.selection, self.tournament_size, self.crossover, self.crossover_rate
        breeder = Breeder(rng, most, *operators, self.mutation_rate)
        masks = breeder.founders(self.population_size, n_features, self.initial_rate)
        total = self.n_generations + 1

        def evolve(report: Report, score: Score) -> str:
            nonlocal masks  # After a GPU's failure, the CPU goes on with the same generation.
            while True:
                last = evolution.advance(masks, score)
                reason = self._stop_reason(evolution, last)
                report(total if reason else last.number + 1, total)
                if reason:
                    return reason
                fitness = evolution.fitness(last.population, last.scores)
                children = breeder.children(last.population, fitness, len(masks) - self.n_elites)
                masks = np.r_[last.population[: self.n_elites], children]

        with reporter(self.progress, "GeneticSelector") as report:
            return scorer._search(partial(evolve, report))

    def _stop_reason(self, evolution: Evolution, last: Generation) -> str | None:
        """The name of the option that ends the search now, if one does."""
        answer = self.callback(last) if self.callback else None
        if isinstance(answer, bool | np.bool_) and answer:
            return "callback"
        if self.target_score is not None and (
            last.best_score >= self.target_score
            or math.isclose(last.best_score, self.target_score, rel_tol=2.0**-TIE_BITS)
        ):
            return "target_score"
        if last.number >= self.n_generations:
            return "n_generations"
        if self.patience is not None and last.number - evolution.improved_in >= self.patience:
            return "patience"
        return "time_limit" if evolution.clock.is_out() else None

    def _store(self, dataset: Dataset, evolution: Evolution, reason: str) -> None:
        assert evolution.best is not None
        assert evolution.last is not None
        _, self.best_mask_, self.best_score_ = evolution.best
        self.population_, self.population_scores_ = evolution.last.population, evolution.last.scores
        self.frequencies_ = self.population_.mean(axis=0)
        columns = map(np.array, zip(*evolution.history, strict=True))
        self.history_, self.stop_reason_ = dict(zip(HISTORY, columns, strict=True)), reason
        support = self.best_mask_.copy()
        if self.select_by == "frequency":
            support = self.frequencies_ >= min(self.min_frequency, self.frequencies_.max())
            support[best_first(self.frequencies_)[self.max_features or len(support) :]] = False
        self._task = schema_of(dataset).target.task
        self._keep(dataset, support)
