"""Measures data sets into a knowledge base, which is saved after each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastmeta.data.files import replacing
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


@dataclass(frozen=True)
class Builder:
    knowledge: KnowledgeBase
    """What is known already. Its settings hold for all its results."""
    judge: Judge
    entrants: Entrants
    output: Path | None
    backend: str | None

    def learn(
        self, lessons: Sequence[Lesson], on_done: Callable[[int, str, str], object]
    ) -> KnowledgeBase:
        """``on_done`` hears each lesson's number, its name, and "known", "measured" or an error."""
        records = {record.name: record for record in self.knowledge.records}
        failed: dict[str, str] = {}
        for number, lesson in enumerate(lessons, 1):
            old, outcome = records.get(lesson.name), "known"
            try:
                fingerprint = lesson.fingerprint()
                known = old if old and old.fingerprint == fingerprint else None
                listed = set(self.entrants.listed or ())
                if known is None or listed.difference(known.results, known.not_applicable):
                    known, outcome = _measure(lesson, fingerprint, known, self), "measured"
                records[lesson.name] = known._replace(family=lesson.family)
            except BAD_INPUT as error:
                words = str(error) or type(error).__name__, *getattr(error, "__notes__", [])
                failed[lesson.name] = outcome = " ".join(words)
            if old and (lost := [n for n in old.results if n not in records[old.name].results]):
                warn(f"{old.name} has changed, so its results for {', '.join(lost)} are discarded.")
            if outcome != "known":
                self._save(records, failed, {})
            on_done(number, lesson.name, outcome)
        unfinished = self._save(records, failed, {})
        # From the rounded figures in the file, so that a resumed build chooses as a whole one does.
        whole, tasks = saved_in(self.output) or unfinished, {one.task for one in records.values()}
        learners = {task: choose_meta_learner(Experience.of(whole, task)) for task in tasks}
        return self._save(records, failed, learners)

    def _save(
        self, records: dict[str, Record], failed: dict[str, str], learners: dict[str, str]
    ) -> KnowledgeBase:
        now = replace(
            self.knowledge,
            records=tuple(records.values()),
            failed=failed,
            meta_learner=learners.get("classification"),
            regression_meta_learner=learners.get("regression"),
        )
        if self.output is not None:
            with replacing(self.output) as stream:
                stream.write(now.to_json().encode())
        return now


def starting_point(
    found: KnowledgeBase | None,
    judge: Judge,
    max_rows: int | None,
    seed: int | None,
    credit: str | None,
) -> tuple[KnowledgeBase, Judge]:
    """A new knowledge base, or else the one found, whose settings must be those given."""
    if found is None:
        scoring, estimator = judge.names
        protocol = Protocol(max_rows or Protocol.max_rows, scoring=scoring, estimator=estimator)
        return KnowledgeBase(protocol=protocol, random_state=seed or 0, credit=credit or ""), judge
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
    return replace(found, credit=credit or found.credit), judge.or_else(found.protocol.names)


def saved_in(output: Path | None) -> KnowledgeBase | None:
    is_begun = output is not None and output.exists() and output.stat().st_size
    return KnowledgeBase.load(output) if is_begun else None


def _measure(lesson: Lesson, fingerprint: str, known: Record | None, builder: Builder) -> Record:
    """``known`` with the candidates that it lacks, or a new record."""
    dataset, entrants, base = lesson.open(), builder.entrants, builder.knowledge
    setup = Setup(base.protocol, builder.judge, entrants.own, builder.backend)
    measures, task = describe(dataset, setup.backend), str(schema_of(dataset).target.task)
    setup.judge.check(schema_of(dataset))
    hindered = compute(dataset, obstacles, name="learn", backend=setup.backend)
    excluded, old = entrants.excluded(task, hindered), known.results if known else {}
    names = [name for name in entrants.names(task) if name not in excluded and name not in old]
    rounds = [
        run_trial(dataset, lesson.table, names, setup, random)
        for random in np.random.default_rng(base.random_state).spawn(ROUNDS)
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
