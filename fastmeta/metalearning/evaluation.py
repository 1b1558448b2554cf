"""How good recommendations are on families of data sets that were left out."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.errors import warn
from fastmeta.metalearning.candidates import ALL
from fastmeta.metalearning.choice import COMPACTNESS, MAX_LOSS, TIE, Preference
from fastmeta.metalearning.experience import Experience
from fastmeta.metalearning.forecast import by_average, forecast
from fastmeta.metalearning.knowledge import ROUNDS, KnowledgeBase, as_knowledge
from fastmeta.metalearning.predictors import META_LEARNERS, choose_meta_learner
from fastmeta.metalearning.race import RACERS, contenders
from fastmeta.options import check_choice
from fastmeta.progress import Progress, reporter
from fastmeta.summaries.moments import Floats

Order = NDArray[np.intp]

BASELINE = "best single candidate"
RESAMPLES = 5000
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
    accuracy_gains: dict[str, Interval]
    """For each way to choose, the change in the score against keeping all features."""
    shares_kept: dict[str, Interval]
    fallbacks: int
    """For how many data sets the measures gave no evidence."""


def evaluate(
    knowledge: "KnowledgeBase | str | os.PathLike[str] | None" = None,
    *,
    compactness: float = COMPACTNESS,
    progress: Progress = None,
    max_loss: float | None = MAX_LOSS,
    task: str = "auto",
) -> Evaluation:
    """Leave out each family of a knowledge base in turn, and judge what the others recommend.

    The meta-learner and the best single candidate are chosen without that family too. A race is
    decided by one round of measurements and judged by the other, as all choices are. Every
    candidate with results takes part, whatever its name. ``task`` may restrict the data sets to
    those for "classification" or for "regression".

    Examples
    --------
    >>> import dataclasses, fastmeta as fm
    >>> known = fm.metalearning.KnowledgeBase.load()
    >>> few = dataclasses.replace(known, records=known.records[:3])
    >>> list(fm.metalearning.evaluate(few).scores)[:4]
    ['random', 'keep all', 'best single candidate', 'recommended']
    """
    wish, base = Preference.of(compactness, max_loss), as_knowledge(knowledge)
    check_choice("task", task, ("auto", "classification", "regression"))
    folds = _folds(base, task)
    learners, singles = Counter[str](), Counter[str]()
    outcomes, families, n_fallbacks = [], [], 0
    with reporter(progress, "evaluating") as report:
        for done, (known, family) in enumerate(folds, 1):
            train, test = known.only(known.families != family), known.only(known.families == family)
            learners[name := choose_meta_learner(train, compactness)] += 1
            is_tried = train.applied.any(axis=0)
            singles[known.candidates[by_average(train, np.flatnonzero(is_tried), wish)[0]]] += 1
            for row, weights in enumerate(META_LEARNERS[name](train, test.measures, compactness)):
                usable = np.flatnonzero(test.applied[row] & is_tried)
                advice = forecast(train, weights, test.measures[row], usable, wish)
                outcomes.append(
                    _judge(test, row, advice.order, by_average(train, usable, wish), wish)
                )
                families.append(family)
                n_fallbacks += advice.is_fallback
            report(done, len(folds))
    means = _resampled(outcomes, np.unique(families, return_inverse=True)[1])
    baseline = np.where(means[BASELINE][0] < LEAST_REGRET, np.nan, means[BASELINE][0])
    scores = {
        way: Score(*map(_interval, (regret, 1 - regret / baseline, top_1, top_3)))
        for way, (regret, top_1, top_3, _, _) in means.items()
    }
    gains, shares = ({way: _interval(own[k]) for way, own in means.items()} for k in (3, 4))
    return Evaluation(scores, dict(learners), dict(singles), gains, shares, n_fallbacks)


def _folds(base: KnowledgeBase, task: str) -> list[tuple[Experience, str]]:
    """Each family, with the data sets of its task."""
    tasks = sorted({record.task for record in base.records}) if task == "auto" else [task]
    by_task = {own: Experience.of(base, own) for own in tasks}
    lone = [own for own, known in by_task.items() if len(set(known.families)) < 2]
    if len(lone) == len(tasks):
        raise ValueError("An evaluation needs data sets of at least two families for one task.")
    for own in lone:
        warn(f"The data sets for {own} are left out, since they are all of one family.")
        del by_task[own]
    return [(known, name) for known in by_task.values() for name in np.unique(known.families)]


def _judge(
    test: Experience, row: int, ours: Order, fixed: Order, wish: Preference
) -> dict[str, Floats]:
    """For each way to choose: the regret, top-1 and top-3 hits, the gain in score and the share."""
    every, applied = test.candidates.index(ALL), np.flatnonzero(test.applied[row])
    accuracy, shares = (test.accuracy[row] - test.accuracy[row, every]).T, test.share_kept[row].T

    def raced(ranking: Order, n_racers: int, turn: int) -> Order:
        names = contenders([test.candidates[k] for k in ranking], n_racers)
        racers = wish.order([*map(test.candidates.index, names)], accuracy[turn], shares[turn])
        return np.concatenate([racers, ranking[~np.isin(ranking, racers)]])

    outcomes = defaultdict(list)
    for turn in range(ROUNDS):
        gains = wish.gain(accuracy[turn], shares[turn])
        regrets, effects = gains[applied].max() - gains, np.c_[accuracy[turn], shares[turn]]
        rankings = {
            "keep all": np.r_[every, fixed[fixed != every]],
            BASELINE: fixed,
            "recommended": ours,
            "recommended, race": raced(ours, RACERS, turn - 1),
            "best single candidates, race": raced(fixed, RACERS, turn - 1),
            "every candidate, race": raced(applied, len(applied), turn - 1),
        }
        outcomes["random"].append([*_at_random(regrets[applied]), *effects[applied].mean(axis=0)])
        for way, ranking in rankings.items():
            first = regrets[ranking[:3]]
            outcomes[way].append(
                [first[0], first[0] < TIE, first.min() < TIE, *effects[ranking[0]]]
            )
    return {way: np.mean(own, axis=0) for way, own in outcomes.items()}


def _at_random(regrets: Floats) -> tuple[float, float, float]:
    n_worse, n_all = int(np.sum(regrets >= TIE)), len(regrets)
    all_miss = np.prod([max(n_worse - k, 0) / (n_all - k) for k in range(min(3, n_all))])
    return float(regrets.mean()), 1 - n_worse / n_all, 1 - float(all_miss)


def _resampled(outcomes: list[dict[str, Floats]], family_of: Order) -> dict[str, Floats]:
    """(figures, resamples) of their means. The first resample is the sample itself."""
    n_families = int(family_of.max()) + 1
    draws = np.random.default_rng(0).multinomial(
        n_families, [1 / n_families] * n_families, RESAMPLES
    )
    weights = np.r_[np.ones((1, n_families)), draws][:, family_of]
    by_way = {way: np.array([own[way] for own in outcomes]) for way in outcomes[0]}
    return {way: (weights @ own).T / weights.sum(axis=1) for way, own in by_way.items()}


def _interval(values: Floats) -> Interval:
    """The bounds are unknown if a whole tail of the resamples could be among the undefined."""
    value, resampled = float(values[0]), values[1:]
    if np.isnan(value) or np.isnan(resampled).mean() >= TAIL:
        return Interval(value, np.nan, np.nan)
    return Interval(value, *np.nanquantile(resampled, [TAIL, 1 - TAIL]).tolist())
