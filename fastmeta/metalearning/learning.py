"""A knowledge base from tables in Python."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from fastmeta.data.files.folders import files_in
from fastmeta.data.manifest import Entry, read_manifest
from fastmeta.data.tables import open_table
from fastmeta.engine.dataset import Dataset, as_dataset
from fastmeta.errors import unknown_name, warn
from fastmeta.metalearning.builder import Builder, Lesson, saved_in, starting_point
from fastmeta.metalearning.descriptors import describe
from fastmeta.metalearning.entrants import Candidates, Entrants
from fastmeta.metalearning.judge import Judge
from fastmeta.metalearning.knowledge import KnowledgeBase, as_knowledge, rounded
from fastmeta.options import as_seed, check_count
from fastmeta.progress import Progress, reporter


def learn(
    datasets: "Mapping[str, Any] | Iterable[Any] | str | os.PathLike[str]",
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
    datasets : dict of names and data sets, a list of data sets, or the path of a manifest
        Each is a pair ``(X, y)``, or a Dataset from ``fastmeta.prepare``, which takes the roles of
        the columns. Those of a list are named after their files, or else by their content.
        A manifest is the CSV file that ``fastmeta learn`` takes.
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
    found = saved_in(path)
    if knowledge is not None:
        given = as_knowledge(knowledge)
        if found and not {r.name for r in given.records} <= {r.name for r in found.records}:
            raise ValueError(f"{path} holds another knowledge base. Choose another output.")
        found = found or given
    seed = None if random_state is None else as_seed(random_state)
    start, judge = starting_point(found, Judge(scoring, estimator), max_rows, seed, credit)
    if isinstance(datasets, str | os.PathLike):
        manifest = Path(datasets).expanduser()
        lessons = listed_lessons(manifest, read_manifest(manifest), judge, task, open_table, {})
    else:
        lessons = _lessons(datasets, judge.fitness.task(task), backend)
    names, families = [lesson.name for lesson in lessons], families or {}
    for name in families.keys() - set(names):
        raise unknown_name("data set", name, names)
    lessons = [one._replace(family=str(families.get(one.name, one.family))) for one in lessons]

    with reporter(progress, "learning") as report:

        def on_done(number: int, name: str, outcome: str) -> None:
            if outcome not in ("known", "measured"):
                warn(f"The data set {name!r} is left out: {outcome}")
            report(number, len(lessons))

        return Builder(start, judge, entrants, path, backend).learn(lessons, on_done)


def listed_lessons(
    manifest: Path,
    entries: list[Entry],
    judge: Judge,
    task: str,
    read: Callable[..., Any],
    options: Mapping[str, Any],
) -> list[Lesson]:
    """``read(path, ignore=...)`` gives a table, by the reading ``options``."""
    name, count = Counter(entry.name for entry in entries).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{manifest} lists {name} {count} times. Give each data set its own file.")

    def opened(entry: Entry) -> Dataset:
        if entry.target is None:
            raise ValueError("The manifest gives it no target.")
        table = read(entry.path, ignore=entry.ignore)
        roles: dict[str, Any] = {"categorical": entry.categorical, "ignore": entry.ignore}
        return as_dataset(table, entry.target, task=entry.task, **roles)

    def lesson(entry: Entry) -> Lesson:
        entry = entry._replace(
            task=judge.fitness.task(task if entry.task == "auto" else entry.task)
        )
        fingerprint = partial(_file_fingerprint, entry, options)
        return Lesson(entry.name, entry.family or entry.name, fingerprint, partial(opened, entry))

    return list(map(lesson, entries))


def _file_fingerprint(entry: Entry, options: Mapping[str, Any]) -> str:
    task = [entry.task] if entry.task != "auto" else []  # So that older fingerprints still match.
    roles = entry.target, entry.ignore, entry.categorical, *task, *sorted(options.items())
    digest, path = hashlib.sha256(repr(roles).encode()), entry.path
    for file in sorted(files_in(path)) if path.is_dir() else [path]:
        # A folder such as year=2024 holds a column's value.
        keys = [name for name in file.relative_to(path).parts[:-1] if "=" in name]
        with file.open("rb") as stream:
            digest.update(os.fsencode("/".join(keys)))
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()[:16]


def _lessons(datasets: Any, task: str, backend: str | None) -> list[Lesson]:
    if not isinstance(datasets, Iterable):
        raise TypeError(
            "datasets must be a dict or a list of data sets, or the path of a manifest; not "
            f"{type(datasets).__name__}."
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
    return [
        Lesson(name, name, partial(fingerprint, k), partial(opened, k), X)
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
