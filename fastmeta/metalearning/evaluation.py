"""How good recommendations are on families of data sets that were left out."""

import os
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.metalearning.candidates import ALL, CANDIDATES
from fastmeta.metalearning.experience import COMPACTNESS, Experience, utility
from fastmeta.metalearning.knowledge import ROUNDS, KnowledgeBase, as_knowledge
from fastmeta.metalearning.predictors import choose_meta_learner, expected_gains
from fastmeta.metalearning.recommender import RACERS, contenders
from fastmeta.options import check_number
from fastmeta.progress import Progress, reporter
from fastmeta.summaries.moments import Floats

BASELINE = "best single candidate"
RESAMPLES = 5000
TIE = 1e-9
LEAST_REGRET = 1e-3  # A tenth of a point. A share of less than this is only noise.
TAIL = 0.025


class Interval(NamedTuple):
    """An estimate, and its 95% interval by a bootstrap over families."""

    value: float
    low: float
    high: float


class Score(NamedTuple):
    regret: Interval
    """The mean utility lost against the best candidate for each data set."""
    regret_saved: Interval
    """The share of the best single candidate's regret that is avoided; NaN if that is tiny."""
    top_1: Interval
    top_3: Interval
    """How often a best candidate is among the first three."""


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, Score]
    """For each way to choose."""
    meta_learners: dict[str, int]
    """For how many left-out families each was chosen."""
    best_single: dict[str, int]


def evaluate(
    knowledge: "KnowledgeBase | str | os.PathLike[str] | None" = None,
    *,
    compactness: float = COMPACTNESS,
    progress: Progress = None,
) -> Evaluation:
    """Leave out each family of a knowledge base in turn, and judge what the others recommend.

    The meta-learner and the best single candidate are chosen without that family too. A race is
    decided by one round of measurements and judged by the other, as all choices are.

    Examples
    --------
    >>> import dataclasses, fastmeta as fm
    >>> known = fm.metalearning.KnowledgeBase.load()
    >>> few = dataclasses.replace(known, records=known.records[:3])
    >>> list(fm.metalearning.evaluate(few).scores)[:4]
    ['random', 'keep all', 'best single candidate', 'recommended']
    """
    check_number("compactness", compactness, least=0, most=1)
    known = Experience.of(as_knowledge(knowledge))
    families, family_of = np.unique(known.families, return_inverse=True)
    if len(families) < 2:
        raise ValueError("An evaluation needs data sets of at least two families.")
    expected, average = np.empty((2, *known.applied.shape))
    learners, singles = Counter[str](), Counter[str]()
    with reporter(progress, "evaluating") as report:
        for family in range(len(families)):
            is_test = family_of == family
            train = known.only(~is_test)
            learners[name := choose_meta_learner(train, compactness)] += 1
            expected[is_test] = expected_gains(name, train, known.measures[is_test], compactness)
            average[is_test] = mean = train.gains(compactness).mean(axis=0)
            singles[CANDIDATES[np.nanargmax(mean)]] += 1
            report(family + 1, len(families))
    outcomes = judge(known, expected, average, compactness)
    return Evaluation(summarise(outcomes, family_of), dict(learners), dict(singles))


def judge(
    known: Experience, expected: Floats, average: Floats, compactness: float
) -> dict[str, Floats]:
    """For each way to choose, (data sets, 3): the regret, and the top-1 and top-3 hits."""
    outcomes: dict[str, list[tuple[float, float, float]]] = {}
    for row, rounds in enumerate(utility(known.accuracy, known.share_kept, compactness)):
        usable = np.flatnonzero(known.applied[row])
        ours, fixed = (
            usable[np.argsort(-x[row, usable], kind="stable")] for x in (expected, average)
        )
        for turn in range(ROUNDS):
            truth, other = rounds[:, turn], rounds[:, turn - 1]
            regrets = truth[usable].max() - truth
            rankings = {
                "keep all": np.array(
                    [CANDIDATES.index(ALL), *fixed[fixed != CANDIDATES.index(ALL)]]
                ),
                BASELINE: fixed,
                "recommended": ours,
                "recommended, race": _raced(ours, RACERS, other),
                "best single candidates, race": _raced(fixed, RACERS, other),
                "every candidate, race": _raced(ours, len(ours), other),
            }
            outcomes.setdefault("random", []).append(_at_random(regrets[usable]))
            for name, ranking in rankings.items():
                first = regrets[ranking[:3]]
                outcomes.setdefault(name, []).append((first[0], first[0] < TIE, first.min() < TIE))
    return {name: np.reshape(own, (-1, ROUNDS, 3)).mean(axis=1) for name, own in outcomes.items()}


def _raced(ranking: NDArray[np.intp], n_racers: int, utilities: Floats) -> NDArray[np.intp]:
    racers = [*map(CANDIDATES.index, contenders([CANDIDATES[k] for k in ranking], n_racers))]
    racers.sort(key=lambda k: -utilities[k])
    return np.array([*racers, *(k for k in ranking if k not in racers)])


def _at_random(regrets: Floats) -> tuple[float, float, float]:
    n_worse, n_all = int(np.sum(regrets >= TIE)), len(regrets)
    all_miss = np.prod([max(n_worse - k, 0) / (n_all - k) for k in range(min(3, n_all))])
    return float(regrets.mean()), 1 - n_worse / n_all, 1 - float(all_miss)


def summarise(outcomes: dict[str, Floats], family_of: NDArray[np.intp]) -> dict[str, Score]:
    n_families = int(family_of.max()) + 1
    draws = np.random.default_rng(0).multinomial(
        n_families, [1 / n_families] * n_families, RESAMPLES
    )
    weights = np.r_[np.ones((1, n_families)), draws][
        :, family_of
    ]  # The first is the sample itself.
    means = {name: (weights @ own).T / weights.sum(axis=1) for name, own in outcomes.items()}
    baseline = np.where(means[BASELINE][0] < LEAST_REGRET, np.nan, means[BASELINE][0])
    return {
        name: Score(*map(_interval, (regret, 1 - regret / baseline, *hits)))
        for name, (regret, *hits) in means.items()
    }


def _interval(values: Floats) -> Interval:
    """The bounds are unknown if a whole tail of the resamples could be among the undefined."""
    value, resampled = float(values[0]), values[1:]
    if np.isnan(value) or np.isnan(resampled).mean() >= TAIL:
        return Interval(value, np.nan, np.nan)
    return Interval(value, *np.nanquantile(resampled, [TAIL, 1 - TAIL]).tolist())
