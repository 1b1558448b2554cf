"""From a table's measures to a ranking of the candidates."""

import math
import os
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import as_dataset, compute, schema_of
from fastmeta.errors import warn
from fastmeta.metalearning import reasons
from fastmeta.metalearning.candidates import ALL, CANDIDATES, build, obstacles
from fastmeta.metalearning.choice import COMPACTNESS, MAX_LOSS, Preference
from fastmeta.metalearning.descriptors import describe
from fastmeta.metalearning.entrants import Candidates, Entrants
from fastmeta.metalearning.experience import Experience
from fastmeta.metalearning.forecast import forecast
from fastmeta.metalearning.judge import CLASSIC, Judge, is_object
from fastmeta.metalearning.knowledge import KnowledgeBase, as_knowledge
from fastmeta.metalearning.predictors import META_LEARNERS, choose_meta_learner
from fastmeta.metalearning.race import RACERS, Standings, contenders, run_race
from fastmeta.metalearning.recommendation import Estimate, Recommendation
from fastmeta.metalearning.trial import Protocol, Setup, Trial
from fastmeta.options import as_generator
from fastmeta.progress import Progress, reporter


class UnfamiliarTableWarning(UserWarning):
    """The table is unlike every data set in the knowledge base."""


def recommend(
    X: Any,
    y: Any = None,
    *,
    compactness: float = COMPACTNESS,
    race: bool | int = False,
    knowledge: "KnowledgeBase | str | os.PathLike[str] | None" = None,
    random_state: Any = 0,
    task: str = "auto",
    categorical: ColumnKeys = None,
    ignore: ColumnKeys = None,
    backend: str | None = None,
    progress: Progress = None,
    scoring: Any = None,
    estimator: Any = None,
    candidates: Candidates = None,
    max_loss: float | None = MAX_LOSS,
) -> Recommendation:
    """Rank the feature selectors for a table, by how they did on tables like it.

    The utility is ``(1 - compactness) * score + compactness * (1 - share of features kept)``.

    Parameters
    ----------
    X : array, data frame, sparse matrix, path, Dask collection or Dataset
    y : classes or a response, or a column's name or position
    compactness : float
        From 0, where only the score counts, to 1.
    race : bool or int
        Cross-validate the leading three, or this many, and keeping all features, on the table;
        and rank those by the result. A long table is sampled as the known data sets were.
        A scoring, an estimator or a candidate that the knowledge base lacks starts a race too.
    knowledge : path or KnowledgeBase, optional
        One that ``learn`` built. By default, the one that fastmeta ships.
    random_state : int or Generator, optional
        For the race, and for the selectors that draw random numbers.
    task, categorical, ignore, backend, progress
        As in ``fastmeta.characterize``.
    scoring : str or callable, optional
        As in scikit-learn. By default the knowledge base's: balanced accuracy, or R2.
    estimator : "trees", "lda", "naive_bayes", "knn", "ridge", or a scikit-learn estimator
        The model that the features are for. By default, boosted trees and a linear model.
    candidates : list or dict, optional
        In place of the built-in ones: some of their names, and any unfitted selectors with
        ``get_support``. A dict names them. Keeping all features is always a candidate.
    max_loss : float or None
        A candidate that should lose more of the score ranks below all that should not.

    Warns
    -----
    UnfamiliarTableWarning
        If the table is unlike every known data set.

    Examples
    --------
    >>> import fastmeta as fm
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> advice = fm.recommend(X, y)
    >>> advice.excluded
    {'signal_noise_ratio': 'it compares two classes only'}
    >>> advice.selector("mrmr").fit_transform(X, y).shape
    (178, 7)
    """
    wish, entrants = Preference.of(compactness, max_loss), Entrants.of(candidates)
    entrants.check_roles(categorical=categorical, ignore=ignore)
    if not isinstance(race, Integral | np.bool_) or race < 0:
        raise ValueError(f"race must be True, False or a number of candidates; got {race!r}.")
    base, random = as_knowledge(knowledge), as_generator(random_state)
    judge = _judge(base.protocol, scoring, estimator)
    roles: dict[str, Any] = {"categorical": categorical, "ignore": ignore}
    with (fitness := judge.fitness).explaining_labels():
        dataset = as_dataset(X, y, task=fitness.task(task), progress=progress, **roles)
    described, task = describe(dataset, backend, progress), str(schema_of(dataset).target.task)
    known = Experience.of(base, task)
    judge.check(schema_of(dataset))
    hindered = compute(dataset, obstacles, name="recommend", backend=backend)
    excluded = _without_counterpart(known, entrants, task) | entrants.excluded(task, hindered)
    names = [name for name in entrants.names(task) if name not in excluded]
    usable = np.flatnonzero(np.isin(known.candidates, names))

    measures = np.array([described.get(key, np.nan) for key in known.keys])
    tables = np.r_[[measures], reasons.variations(known, measures)]
    chosen = base.regression_meta_learner if task == "regression" else base.meta_learner
    learner = META_LEARNERS.get(str(chosen)) or META_LEARNERS[choose_meta_learner(known)]
    weights = learner(known, tables, compactness)
    order, accuracy, shares, is_fallback = forecast(known, weights[0], measures, usable, wish)
    gains = wish.gain(*known.expect(weights, tables))
    estimates = {
        known.candidates[k]: Estimate(*map(float, (gains[0, k], accuracy[k], shares[k])), False)
        for k in order
    }

    untried, standings = [name for name in names if name not in estimates], Standings({}, (), ())
    pairs = zip(Judge(scoring, estimator).names, base.protocol.names, strict=True)
    if is_raced := bool(race or untried or any(new not in (None, old) for new, old in pairs)):
        _warn_of_objects(base.protocol, judge)
        n_racers = RACERS if isinstance(race, bool | np.bool_) else race or RACERS
        trial = Trial.of(dataset, X, Setup(base.protocol, judge, entrants.own, backend), random)
        with reporter(progress, "racing") as report:
            standings = run_race(trial, contenders([*estimates], n_racers) + untried, wish, report)
        estimates = _merged(standings, estimates, wish)
        if set(standings.refused) >= set(standings.estimates):
            warn("No candidate did better than a constant guess, so the advice is to keep all.")
    if unfamiliar := reasons.unfamiliarity(known, measures):
        way_out = "The order of the others is a guess." if is_raced else "Let a race decide."
        message = f"This table is unlike the known data sets: {unfamiliar}. {way_out}"
        warn(message, UnfamiliarTableWarning)

    seed = random_state if isinstance(random_state, Integral) else int(random.integers(2**31))
    roles |= {"task": task, "adjusted": base.protocol.adjusted, "own": entrants.own}
    scored_by = judge if is_raced else Judge(base.protocol.scoring)
    return Recommendation(
        estimates,
        reasons.similar_sets(known, measures, weights[0], wish),
        reasons.drivers(known, measures, gains[:, order[0]] - gains[:, usable].mean(axis=1)),
        excluded,
        unfamiliar,
        described,
        wish.compactness,
        known.candidates[order[0]] if len(order) > 1 or not untried else "",
        partial(build, shape=dataset.shape, random_state=seed, backend=backend, **roles),
        None if math.isinf(wish.max_loss) else wish.max_loss,
        scored_by.score_name(task),
        is_fallback,
        standings.dropped,
        standings.refused,
    )


def _judge(protocol: Protocol, scoring: Any, estimator: Any) -> Judge:
    """The caller's, or else the knowledge base's; but format 1's is blind to rare classes."""
    is_classic = protocol.estimator == CLASSIC
    stored = (None if is_classic or is_object(name) else name for name in protocol.names)
    return Judge(scoring, estimator).or_else(stored)


def _warn_of_objects(protocol: Protocol, judge: Judge) -> None:
    for option, stored, used in zip(Judge._fields, protocol.names, judge, strict=True):
        if used is None and is_object(stored):
            warn(
                f"The knowledge base was measured with the {option} {stored}, but the race uses "
                f"the default. Pass {option}= to race with yours."
            )


def _without_counterpart(known: Experience, entrants: Entrants, task: str) -> dict[str, str]:
    """Unless the caller listed the candidates: those without results, and results without one."""
    if entrants.listed is not None:
        return {}
    untried = [name for name in entrants.names(task) if name not in known.candidates]
    foreign = [name for name in known.candidates if name not in CANDIDATES]
    if foreign:
        warn(
            f"The knowledge base has results for {', '.join(map(repr, foreign))}, but no selector "
            "of that name was given. To rank it, pass it in candidates= in Python."
        )
    excluded = dict.fromkeys(untried, "it applied to none of the known data sets")
    return excluded | dict.fromkeys(foreign, "it has results, but its selector was not given")


def _merged(
    standings: Standings, predicted: dict[str, Estimate], wish: Preference
) -> dict[str, Estimate]:
    """What was measured comes before what was predicted, unless it does harm."""
    raced = standings.estimates
    every = raced | {name: own for name, own in predicted.items() if name not in raced}

    def harm(name: str) -> tuple[bool, bool]:
        return name in standings.refused and name != ALL, wish.is_harmful(every[name].accuracy_gain)

    return {name: every[name] for name in sorted(every, key=harm)}
