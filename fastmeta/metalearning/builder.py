"""Measures data sets into a knowledge base, which is saved after each."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastmeta.data.files import replacing
from fastmeta.data.files.folders import files_in
from fastmeta.engine.dataset import Dataset, compute, schema_of
from fastmeta.errors import BAD_INPUT, warn
from fastmeta.metalearning.candidates import ALL, obstacles
from fastmeta.metalearning.descriptors import describe
from fastmeta.metalearning.entrants import Entrants
from fastmeta.metalearning.experience import Experience
from fastmeta.metalearning.judge import Judge, is_object
from fastmeta.metalearning.knowledge import ROUNDS, KnowledgeBase, Record
from fastmeta.metalearning.predictors import choose_meta_learner
from fastmeta.metalearning.trial import Protocol, Result, Setup, run_trial


class Lesson(NamedTuple):
    """A data set to learn from."""

    name: str
    family: str
    fingerprint: Callable[[], str]
    """If it changes, the data set is measured again."""
    open: Callable[[], Dataset]
    table: Any = None
    """As the caller has it, for their own selectors and estimator."""


def starting_point(
    found: KnowledgeBase | None, judge: Judge, max_rows: int | None, seed: int | None
) -> tuple[KnowledgeBase, Judge]:
    """A new knowledge base, or else the one found, whose settings must hold for all its results."""
    scoring, estimator = judge.names
    if found is None:
        protocol = Protocol(max_rows or Protocol.max_rows, scoring=scoring, estimator=estimator)
        return KnowledgeBase(protocol=protocol, random_state=seed or 0), judge
    for option, given, used in (
        ("max_rows", max_rows, found.protocol.max_rows),
        ("random_state", seed, found.random_state),
        *zip(Judge._fields, judge.names, found.protocol.names, strict=True),
    ):
        needs_it = isinstance(used, str) and is_object(used)
        if given != used and (given is not None or needs_it):
            way_out = "Pass the same in Python" if needs_it else "Leave the option out"
            shown = f'"{used}"' if isinstance(used, str) and not needs_it else used
            setting = f"the default {option}" if used is None else f"{option}={shown}"
            raise ValueError(
                f"The knowledge base was built with {setting} instead. "
                f"{way_out} to go on with it, or start another."
            )
    pairs = zip(judge, found.protocol.names, strict=True)
    return found, Judge(*(used if given is None else given for given, used in pairs))


def saved_in(output: Path | None) -> KnowledgeBase | None:
    is_begun = output is not None and output.exists() and output.stat().st_size
    return KnowledgeBase.load(output) if is_begun else None


def learn(
    lessons: Sequence[Lesson],
    knowledge: KnowledgeBase,
    output: Path | None,
    *,
    judge: Judge,
    entrants: Entrants,
    backend: str | None,
    on_done: Callable[[Lesson, str], object],
) -> KnowledgeBase:
    """Add what ``knowledge`` lacks. ``on_done`` hears "known", "measured" or the error."""
    setup = Setup(knowledge.protocol, judge, entrants.own, backend)
    records = {record.name: record for record in knowledge.records}
    failed: dict[str, str] = {}

    def save(by_task: dict[str, str]) -> KnowledgeBase:
        now = replace(
            knowledge,
            records=tuple(records.values()),
            failed=failed,
            meta_learner=by_task.get("classification"),
            regression_meta_learner=by_task.get("regression"),
        )
        if output is not None:
            with replacing(output) as stream:
                stream.write(now.to_json().encode())
        return now

    for lesson in lessons:
        old, outcome = records.get(lesson.name), "known"
        try:
            fingerprint = lesson.fingerprint()
            known = old if old and old.fingerprint == fingerprint else None
            if known is None or {*(entrants.listed or ())} - {
                *known.results,
                *known.not_applicable,
            }:
                known = _measure(
                    lesson, fingerprint, known, setup, entrants, knowledge.random_state
                )
                outcome = "measured"
            records[lesson.name] = known._replace(family=lesson.family)
        except BAD_INPUT as error:
            notes = getattr(error, "__notes__", [])
            failed[lesson.name] = outcome = " ".join([str(error) or type(error).__name__, *notes])
        if old and (lost := [n for n in old.results if n not in records[lesson.name].results]):
            warn(f"{lesson.name} has changed, so its results for {', '.join(lost)} are discarded.")
        if outcome != "known":
            save({})
        on_done(lesson, outcome)
    unfinished = save({})
    # From the rounded figures in the file, so that a resumed build chooses as a whole one does.
    whole, tasks = saved_in(output) or unfinished, {record.task for record in records.values()}
    return save({task: choose_meta_learner(Experience.of(whole, task)) for task in tasks})


def file_fingerprint(path: Path, roles: str) -> str:
    """``roles`` is the target, the reading options and the like, as text."""
    digest = hashlib.sha256(roles.encode())
    for file in sorted(files_in(path)) if path.is_dir() else [path]:
        # A folder such as year=2024 holds a column's value.
        keys = [name for name in file.relative_to(path).parts[:-1] if "=" in name]
        with file.open("rb") as stream:
            digest.update(os.fsencode("/".join(keys)))
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()[:16]


def _measure(
    lesson: Lesson,
    fingerprint: str,
    known: Record | None,
    setup: Setup,
    entrants: Entrants,
    seed: int,
) -> Record:
    """``known`` with the candidates that it lacks, or a new record."""
    dataset = lesson.open()
    measures, task = describe(dataset, setup.backend), str(schema_of(dataset).target.task)
    setup.judge.check(schema_of(dataset))
    hindered = compute(dataset, obstacles, name="learn", backend=setup.backend)
    excluded, old = entrants.excluded(task, hindered), known.results if known else {}
    names = [name for name in entrants.names(task) if name not in excluded and name not in old]
    rounds = [
        run_trial(dataset, lesson.table, names, setup, random)
        for random in np.random.default_rng(seed).spawn(ROUNDS)
    ]
    if known:
        rounds = [*map(_aligned, rounds, old[ALL])]
        measures, excluded = known.measures, known.not_applicable | excluded
    results = old | {name: tuple(found[name] for found in rounds) for name in names}
    return Record(lesson.name, lesson.family, fingerprint, measures, results, excluded, task)


def _aligned(results: dict[str, Result], baseline: Result) -> dict[str, Result]:
    """With the same gains over the stored score of all features, whose folds may have differed."""
    shift = baseline.accuracy - results[ALL].accuracy
    return {
        name: own._replace(accuracy=min(max(own.accuracy + shift, -1.0), 1.0))
        for name, own in results.items()
    }
