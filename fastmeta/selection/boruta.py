"""Every relevant column, by comparison with shuffled copies (Kursa and Rudnicki 2010)."""

import math
from typing import Any, Self

import numpy as np

from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import compute
from fastmeta.engine.scheduler import Summaries
from fastmeta.errors import warn
from fastmeta.ops.boosting.booster import SECONDS_PER_ADDITION, Settings
from fastmeta.options import as_seed, check_count, check_number
from fastmeta.progress import Progress, reporter
from fastmeta.selection.base import Selector
from fastmeta.selection.clock import Clock
from fastmeta.selection.elimination.ranking import shadowed_gains
from fastmeta.selection.elimination.sample import Population
from fastmeta.selection.ranking import best_first
from fastmeta.summaries.moments import Floats

# Slow learning and few columns at a level, so that a column gains even beside a better copy.
TREES = Settings(n_trees=40, depth=5, rate=0.05, row_share=0.6, column_share=0.15, min_width=2)


class BorutaSelector(Selector):
    """Keep every feature that tells more about the target than any shuffled copy does.

    Each round fits boosted trees to the features and to fresh copies with their rows shuffled. A
    feature's p-value is the share of rounds in which the best copy gained as much as the feature
    does on average. Unlike ``AutoSelector`` it keeps redundant features, and it may keep none.

    Parameters
    ----------
    alpha : float
        At most this is the chance of keeping any feature when none is related to the target.
        Rows must be independent.
    n_rounds : int, optional
        By default 3 / alpha.
    max_rows : int
        Of a longer table, a sample of about this many rows is used.
    time_limit : float, optional
        In seconds. Fewer rounds raise the p-values, so the error rate still holds.
    random_state, task, categorical, ignore, backend, progress
        As in ``fastmeta.characterize``.

    Attributes
    ----------
    support_, tentative_ : boolean arrays of shape (n_features,)
        The features that are kept, and the others that beat the best copy in most rounds.
    scores_, p_values_, ranking_ : arrays of shape (n_features,)
        The mean share of the gain; its p-value, which allows for the number of features; and the
        rank, 1 for the best.
    n_rows_ : int
        The rows that were used.

    Examples
    --------
    >>> import numpy as np, fastmeta as fm
    >>> X = np.random.default_rng(0).normal(size=(400, 10))
    >>> X[:, 7] = X[:, 1] + 0.1 * X[:, 7]
    >>> fm.selection.BorutaSelector().fit(X, X[:, 1] + X[:, 4] > 0).get_support(indices=True)
    array([1, 4, 7])
    """

    _allows_nan = True

    def __init__(
        self,
        *,
        alpha: float = 0.05,
        n_rounds: int | None = None,
        max_rows: int = 50_000,
        time_limit: float | None = None,
        random_state: Any = 0,
        task: str = "auto",
        categorical: ColumnKeys = None,
        ignore: ColumnKeys = None,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.alpha, self.n_rounds, self.max_rows = alpha, n_rounds, max_rows
        self.time_limit, self.random_state = time_limit, random_state
        self.task, self.categorical, self.ignore = task, categorical, ignore
        self.backend, self.progress = backend, progress

    def fit(self, X: Any, y: Any = None, *, sample_weight: Any = None) -> Self:
        """Test the features of X. ``y`` and ``sample_weight`` may name its columns."""
        check_number("alpha", self.alpha, above=0)
        check_number("alpha", self.alpha, least=0, most=0.5)
        check_count("max_rows", self.max_rows, least=20)
        n_rounds = math.ceil(3 / self.alpha) if self.n_rounds is None else self.n_rounds
        check_count("n_rounds", n_rounds, least=math.ceil(1 / self.alpha) - 1)
        name, clock, seed = type(self).__name__, Clock(self.time_limit), as_seed(self.random_state)
        dataset, weights = self._read(X, y, sample_weight)
        n_rows, n_features = dataset.shape

        def job(data: Summaries) -> tuple[Floats, int]:
            population = Population(data, weights, name)
            sample = population.draw(min(self.max_rows, population.max_size), seed)
            rows, columns, rounds = np.arange(len(sample.rows)), np.arange(n_features), []

            def play(number: int) -> Floats:
                return shadowed_gains(
                    data.backend, sample, rows, columns, TREES, seed * 2**20 + number, clock
                )

            numbers = (k for k in range(n_rounds) if not (k and clock.is_out()))
            with reporter(self.progress, name) as report, clock.running():
                for gains in data.backend.map(play, numbers, 8 * sample.table.codes.size):
                    rounds.append(gains)
                    report(len(rounds), n_rounds)
            return np.array(rounds), len(rows)

        additions = TREES.n_trees * TREES.additions(min(n_rows, self.max_rows), 2 * n_features, 1)
        rate = n_rounds * additions * SECONDS_PER_ADDITION / (n_rows * n_features)
        gains, self.n_rows_ = compute(
            dataset, job, name=name, backend=self.backend, seconds_per_value=rate
        )
        # A count of hits would be no test: every round sees the same chance relations to y.
        self.scores_, bars = gains[:, 0].mean(axis=0), gains[:, 1].max(axis=1)
        self.p_values_ = (1 + (bars[:, None] >= self.scores_).sum(axis=0)) / (len(bars) + 1)
        self.ranking_ = 1 + np.argsort(best_first(self.scores_))
        self._keep(dataset, self.p_values_ <= self.alpha)
        self.tentative_ = ~self.support_ & (self.p_values_ < 0.5)
        if clock.ran_out:
            warn(f"The time limit ended the test after {len(bars):,} of {n_rounds:,} rounds.")
        if not self.support_.any():
            warn(f"No feature beats its shuffled copies at alpha={self.alpha:g}, so none is kept.")
        return self
