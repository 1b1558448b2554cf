"""From a table's measures to a ranking of the candidates."""

import os
from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import as_dataset, compute
from fastmeta.errors import warn
from fastmeta.metalearning import reasons
from fastmeta.metalearning.candidates import ALL, CANDIDATES, build, obstacles
from fastmeta.metalearning.descriptors import MEASURES, describe
from fastmeta.metalearning.experience import COMPACTNESS, Experience, utility
from fastmeta.metalearning.knowledge import KnowledgeBase, as_knowledge
from fastmeta.metalearning.predictors import META_LEARNERS, choose_meta_learner
from fastmeta.metalearning.recommendation import Estimate, Recommendation
from fastmeta.metalearning.trial import Result, run_trial
from fastmeta.options import as_generator, check_number
from fastmeta.progress import Progress, reporter

RACERS = 3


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
) -> Recommendation:
    """Rank the feature selectors for a table, by how they did on tables like it.

    The utility is ``(1 - compactness) * accuracy + compactness * (1 - share of features kept)``.

    Parameters
    ----------
    X : array, data frame, sparse matrix, path, Dask collection or Dataset
    y : classes, or a column's name or position
    compactness : float
        From 0, where only accuracy counts, to 1.
    race : bool or int
        Cross-validate the leading three, or this many, and keeping all features, on the table;
        and rank those by the result. A long table is sampled as the known data sets were.
        Without a race, the advice is not shown to beat always choosing CFS.
    knowledge : path or KnowledgeBase, optional
        One that ``fastmeta learn`` built. By default, the one that fastmeta ships.
    random_state : int or Generator, optional
        For the race, and for the selectors that draw random numbers.
    task, categorical, ignore, backend, progress
        As in ``fastmeta.characterize``.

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
    >>> advice.selector().fit_transform(X, y).shape[1] < X.shape[1]
    True
    """
    check_number("compactness", compactness, least=0, most=1)
    if not isinstance(race, Integral | np.bool_) or race < 0:
        raise ValueError(f"race must be True, False or a number of candidates; got {race!r}.")
    base, random = as_knowledge(knowledge), as_generator(random_state)
    dataset = as_dataset(X, y, task=task, categorical=categorical, ignore=ignore, progress=progress)
    described, known = describe(dataset, backend, progress), Experience.of(base)
    excluded = compute(dataset, obstacles, name="recommend", backend=backend)
    for name in np.array(CANDIDATES)[~known.applied.any(axis=0)].tolist():
        excluded.setdefault(name, "it applied to none of the known data sets")
    usable = [place for place, name in enumerate(CANDIDATES) if name not in excluded]

    measures = np.array([described[name] for name in MEASURES])
    tables = np.r_[[measures], reasons.variations(known, measures)]
    learner = META_LEARNERS.get(str(base.meta_learner)) or META_LEARNERS[choose_meta_learner(known)]
    weights = learner(known, tables, compactness)
    accuracy, shares = known.expect(weights, tables)
    gains = utility(accuracy, shares, compactness)
    order = sorted(usable, key=lambda k: -gains[0, k])
    estimates = {
        CANDIDATES[k]: Estimate(
            float(gains[0, k]), float(accuracy[0, k]), float(shares[0, k]), False
        )
        for k in order
    }

    if race:
        names = contenders(list(estimates), RACERS if isinstance(race, bool | np.bool_) else race)
        with reporter(progress, "racing") as report:
            results = run_trial(dataset, names, base.protocol, random, backend, report)
        raced = _standings(results, compactness)
        estimates = raced | {name: own for name, own in estimates.items() if name not in raced}
    if unfamiliar := reasons.unfamiliarity(known, measures):
        way_out = "The order of the others is a guess." if race else "Let a race decide."
        message = f"This table is unlike the known data sets: {unfamiliar}. {way_out}"
        warn(message, UnfamiliarTableWarning)

    seed = random_state if isinstance(random_state, Integral) else int(random.integers(2**31))
    roles: dict[str, Any] = {"task": task, "categorical": categorical, "ignore": ignore}
    return Recommendation(
        estimates,
        reasons.similar_sets(known, measures, weights[0], compactness),
        reasons.drivers(known, measures, gains[:, order[0]] - gains[:, usable].mean(axis=1)),
        excluded,
        unfamiliar,
        described,
        float(compactness),
        CANDIDATES[order[0]],
        partial(build, shape=dataset.shape, random_state=seed, backend=backend, **roles),
    )


def contenders(ranking: Sequence[str], n_racers: int) -> list[str]:
    """The leading selectors, and keeping all features, which their gains are measured from."""
    leading = [name for name in ranking if name != ALL][:n_racers]
    return [name for name in ranking if name == ALL or name in leading]


def _standings(results: dict[str, Result], compactness: float) -> dict[str, Estimate]:
    estimates = {}
    for name, (accuracy, share, _) in results.items():
        gain = accuracy - results[ALL].accuracy
        estimates[name] = Estimate(utility(gain, share, compactness), gain, share, True)
    return dict(sorted(estimates.items(), key=lambda item: -item[1].gain))
