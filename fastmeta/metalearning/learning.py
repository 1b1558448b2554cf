"""A knowledge base from tables in Python."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from fastmeta.engine.dataset import Dataset, as_dataset
from fastmeta.errors import unknown_name, warn
from fastmeta.metalearning import builder
from fastmeta.metalearning.descriptors import describe
from fastmeta.metalearning.entrants import Candidates, Entrants
from fastmeta.metalearning.judge import Judge
from fastmeta.metalearning.knowledge import KnowledgeBase, as_knowledge, rounded
from fastmeta.options import as_seed, check_count
from fastmeta.progress import Progress, reporter


def learn(
    datasets: Mapping[str, Any] | Iterable[Any],
    *,
    candidates: Candidates = None,
    scoring: Any = None,
    estimator: Any = None,
    families: Mapping[str, str] | None = None,
    knowledge: "KnowledgeBase | str | os.PathLike[str] | None" = None,
    output: "str | os.PathLike[str] | None" = None,
    max_rows: int | None = None,
    credit: str | None = None,
    random_state: Any = None,
    task: str = "auto",
    backend: str | None = None,
    progress: Progress = None,
) -> KnowledgeBase:
    """Try the candidates on each data set, and give a knowledge base for ``recommend``.

    A data set that fails draws a warning and is named in ``failed``; the others go on.

    Parameters
    ----------
    datasets : dict of names and data sets, or a list of data sets
        Each is a pair ``(X, y)``, or a Dataset from ``fastmeta.prepare``, which takes the roles of
        the columns. Those of a list are named after their files, or else by their content.
    candidates, scoring, estimator
        As in ``fastmeta.recommend``. Only the names of your objects are stored.
    families : dict, optional
        A family for some of the names. ``evaluate`` leaves related data sets out together.
    knowledge : KnowledgeBase or path, optional
        One to add to. Only new or changed data sets, and newly listed candidates, are measured.
    output : path, optional
        It is saved there after each data set. If that file exists, the call resumes from it.
    max_rows : int, optional
        Longer tables are sampled; 2,000 by default.
    credit : str, optional
        Where the data came from.
    random_state, task, backend, progress
        As in ``fastmeta.characterize``.

    Examples
    --------
    >>> import fastmeta as fm
    >>> from sklearn.datasets import load_iris
    >>> known = fm.metalearning.learn({"iris": load_iris(return_X_y=True)}, candidates=["cfs"])
    >>> list(known.records[0].results)
    ['all', 'cfs']
    """
    entrants, path = Entrants.of(candidates), None if output is None else Path(output).expanduser()
    entrants.check_roles(categorical=None, ignore=None)
    if max_rows is not None:
        check_count("max_rows", max_rows, least=20)
    found = builder.saved_in(path)
    if knowledge is not None:
        given = as_knowledge(knowledge)
        if found and not {r.name for r in given.records} <= {r.name for r in found.records}:
            raise ValueError(f"{path} holds another knowledge base. Choose another output.")
        found = found or given
    seed = None if random_state is None else as_seed(random_state)
    start, judge = builder.starting_point(found, Judge(scoring, estimator), max_rows, seed)
    lessons = _lessons(datasets, families or {}, judge.fitness.task(task), backend)

    with reporter(progress, "learning") as report:

        def on_done(lesson: builder.Lesson, outcome: str) -> None:
            if outcome not in ("known", "measured"):
                warn(f"The data set {lesson.name!r} is left out: {outcome}")
            report([one.name for one in lessons].index(lesson.name) + 1, len(lessons))

        start = replace(start, credit=credit or start.credit)
        return builder.learn(
            lessons, start, path, judge=judge, entrants=entrants, backend=backend, on_done=on_done
        )


def _lessons(
    datasets: Any, families: Mapping[str, str], task: str, backend: str | None
) -> list[builder.Lesson]:
    if isinstance(datasets, str) or not isinstance(datasets, Iterable):
        raise TypeError(
            f"datasets must be a dict or a list of data sets, not {type(datasets).__name__}. "
            "For a manifest, run `fastmeta learn`."
        )
    names = list(map(str, datasets)) if isinstance(datasets, Mapping) else None
    pairs = list(map(_as_pair, datasets.values() if isinstance(datasets, Mapping) else datasets))
    if not pairs:
        raise ValueError("datasets is empty.")

    @lru_cache(1)  # Each is opened once, and let go when the next is.
    def opened(place: int) -> Dataset:
        return as_dataset(*pairs[place], task=task)

    def fingerprint(place: int) -> str:
        """The measures depend on every value, and any kind of table has them."""
        measures = describe(opened(place), backend)
        return hashlib.sha256(repr([*map(rounded, measures.values())]).encode()).hexdigest()[:16]

    names = names or [
        os.fspath(X) if isinstance(X, str | os.PathLike) else f"table {fingerprint(place)[:8]}"
        for place, (X, _) in enumerate(pairs)
    ]
    if len(set(names)) < len(names):
        raise ValueError("datasets has one table twice. Pass a dict that names each.")
    for name in families.keys() - set(names):
        raise unknown_name("data set", name, names)
    return [
        builder.Lesson(
            name, str(families.get(name, name)), partial(fingerprint, k), partial(opened, k), X
        )
        for k, (name, (X, _)) in enumerate(zip(names, pairs, strict=True))
    ]


def _as_pair(given: Any) -> tuple[Any, Any]:
    if isinstance(given, Dataset):
        return given, None
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise TypeError(
            f"Each data set must be a pair (X, y) or a Dataset, not {type(given).__name__}."
        )
    return given[0], given[1]
