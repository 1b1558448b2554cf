"""The cross-validation that measures candidates, for the knowledge base and for a race alike."""

import statistics
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.engine.dataset import Dataset
from fastmeta.errors import without_warnings
from fastmeta.metalearning.candidates import ALL, build
from fastmeta.metalearning.judge import FoldEvaluator, Judge
from fastmeta.metalearning.rows import Rows
from fastmeta.ops.boosting.booster import Indices
from fastmeta.ops.subsets.external import own_table
from fastmeta.selection.base import Selector

MIN_ROWS = 10


@dataclass(frozen=True)
class Protocol:
    """A longer table is sampled to ``max_rows``. A short one is split anew, up to ``max_repeats``
    times, until ``min_tests`` rows have been tested.
    """

    max_rows: int = 2000
    folds: int = 3
    min_tests: int = 600
    max_repeats: int = 2
    scoring: str | None = None
    estimator: str | None = None
    """Both as ``Judge.names`` gives them."""
    adjusted: bool = True
    """Whether the information filters take off what chance gives."""

    def __post_init__(self) -> None:
        for name, least in ("max_rows", 2), ("folds", 2), ("min_tests", 1), ("max_repeats", 1):
            if (value := getattr(self, name)) < least:
                raise ValueError(f"its protocol needs {name} of at least {least}, and has {value}")

    @property
    def names(self) -> tuple[str | None, str | None]:
        return self.scoring, self.estimator

    def repeats(self, n_rows: int) -> int:
        return min(-(-self.min_tests // n_rows), self.max_repeats)


class Result(NamedTuple):
    accuracy: float
    """The score, from -1 to 1. Of an error, the share of a constant guess's that is removed."""
    share_kept: float
    seconds: float
    """The median processor time of one selection."""


class Setup(NamedTuple):
    protocol: Protocol = Protocol()
    judge: Judge = Judge()
    own: Mapping[str, Any] = {}
    """The caller's selectors."""
    backend: str | None = None


class Fold(NamedTuple):
    train: Indices
    test: Indices
    seed: int


@dataclass
class Trial:
    """All candidates see the same folds, and select on the training rows alone."""

    rows: Rows
    setup: Setup
    folds: list[Fold]
    given: Any
    """The caller's own table at these rows and features, where it has such a form."""
    by_fold: dict[str, list[Result]] = field(default_factory=lambda: defaultdict(list))
    constants: list[float] = field(default_factory=list)

    @classmethod
    def of(cls, dataset: Dataset, X: Any, setup: Setup, random: np.random.Generator) -> "Trial":
        protocol, least = setup.protocol, max(MIN_ROWS, setup.protocol.folds)
        if (n_rows := dataset.shape[0]) < least:
            raise ValueError(
                f"Trying selectors needs at least {least} labelled rows, but there are {n_rows}."
            )
        rows = Rows.draw(dataset, protocol.max_rows, int(random.integers(2**31)), setup.backend)
        folds = [
            Fold(*pair, int(random.integers(2**31)))
            for _ in range(protocol.repeats(len(rows.y)))
            for pair in rows.folds(protocol.folds, random)
        ]
        is_wanted = setup.own or not setup.judge.fitness.is_trees
        return cls(rows, setup, folds, _own_rows(X, rows) if is_wanted else None)

    def test(self, fold: Fold, names: Iterable[str]) -> None:
        """A candidate that misses one fold must miss the later ones too."""
        evaluator = FoldEvaluator(self.rows, self.setup.judge, *fold, self.given)
        source = self.rows.dataset(fold.train)._source
        self.constants.append(evaluator.constant)
        for name in names:
            start = time.process_time()
            with without_warnings():  # What troubles a candidate shows in its result.
                # A Dataset with no summaries yet, so that each pays for its own.
                support = self._select(name, Dataset(source), fold)
            seconds = time.process_time() - start
            score = evaluator.score(support)
            self.by_fold[name].append(Result(score, float(support.mean()), seconds))

    def results(self) -> dict[str, Result]:
        """A candidate that missed some folds is compared with all features on those that it had."""
        baseline = np.array([one.accuracy for one in self.by_fold[ALL]])
        results = {}
        for name, own in self.by_fold.items():
            scores, shares, times = zip(*own, strict=True)
            score = _defined_mean(baseline) + _defined_mean(scores - baseline[: len(own)])
            results[name] = Result(
                self._scaled(score), statistics.fmean(shares), statistics.median(times)
            )
        return results

    @property
    def constant(self) -> float:
        """A constant guess's score, on the scale of the results."""
        return self._scaled(_defined_mean(np.array(self.constants)))

    @property
    def has_results(self) -> bool:
        """Whether each candidate has had a fold in which the score is defined."""
        return all(np.isfinite([r.accuracy for r in own]).any() for own in self.by_fold.values())

    @property
    def n_tested(self) -> float:
        """As many rows of equal weight would give a score as steady as those tested so far."""
        tested = np.unique(np.concatenate([one.test for one in self.folds[: len(self.constants)]]))
        if not self.rows.outcome.n_classes or self.setup.judge.scoring == "accuracy":
            return len(tested)
        weights = self.rows.class_weights[self.rows.outcome.values[tested]]
        return float(weights.sum() ** 2 / np.sum(weights**2))

    def _scaled(self, score: float) -> float:
        """So that a point means about the same for any scoring."""
        judge, constant = self.setup.judge, abs(_defined_mean(np.array(self.constants)))
        if judge.is_error:
            score = 1 + score / (constant or 1)
        elif callable(judge.scoring):  # It may be a profit in any unit.
            baseline = _defined_mean(np.array([one.accuracy for one in self.by_fold[ALL]]))
            unit = max(constant, abs(baseline))
            score /= 2 * unit if unit > 1 else 1
        return min(max(score, -1.0), 1.0)

    def _select(self, name: str, training: Dataset, fold: Fold) -> NDArray[np.bool_]:
        rows, setup = self.rows, self.setup
        if name == ALL or not np.ptp(rows.outcome.values[fold.train]):
            return np.ones(training.shape[1], bool)
        selector = build(
            name,
            training.shape,
            random_state=fold.seed,
            task=str(rows.schema.target.task),
            backend=setup.backend,
            adjusted=setup.protocol.adjusted,
            own=setup.own,
        )
        if name not in setup.own:
            return np.asarray(selector.fit(training).get_support())
        try:
            return self._select_with_own(selector, fold.train)
        except Exception as error:
            error.add_note(f"It came from the candidate {name!r}.")
            raise

    def _select_with_own(self, selector: Any, train: Indices) -> NDArray[np.bool_]:
        from sklearn.utils import _safe_indexing

        rows = self.rows
        table: Any = rows.values[train]
        if isinstance(selector, Selector):  # Its options may name columns.
            names = rows.schema.names(rows.schema.roles.attributes)
            table = dict(zip(names, table.T, strict=True)) if len({*names}) == len(names) else table
            selector.set_params(categorical=rows.is_qualitative, ignore=None)
        elif self.given is not None:
            table = _safe_indexing(self.given, train)
        support = np.asarray(selector.fit(table, rows.y[train]).get_support())
        if support.dtype != bool or support.shape != rows.is_qualitative.shape:
            raise ValueError(
                f"get_support() must give a boolean for each of the {rows.values.shape[1]:,} "
                f"features, but gave {support.dtype} of the shape {support.shape}."
            )
        return support


def run_trial(
    dataset: Dataset, X: Any, names: Iterable[str], setup: Setup, random: np.random.Generator
) -> dict[str, Result]:
    trial, names = Trial.of(dataset, X, setup, random), list(dict.fromkeys([ALL, *names]))
    for fold in trial.folds:
        trial.test(fold, names)
    return trial.results()


def _own_rows(X: Any, rows: Rows) -> Any:
    from sklearn.utils import _safe_indexing

    if (table := own_table(X, rows.schema)) is None:
        return None
    sample = _safe_indexing(table, rows.places)
    return _safe_indexing(sample, rows.schema.roles.attributes.tolist(), axis=1)


def _defined_mean(scores: Any) -> float:
    if not (is_defined := np.isfinite(scores)).any():
        raise ValueError(
            "The score is undefined in every fold. Use another scoring, or merge rare classes."
        )
    return float(scores[is_defined].mean())
