"""Measures data sets into a knowledge base, which is saved after each."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastmeta.data.files import replacing
from fastmeta.data.files.folders import files_in
from fastmeta.engine.dataset import Dataset, compute
from fastmeta.errors import BAD_INPUT
from fastmeta.metalearning.candidates import CANDIDATES, obstacles
from fastmeta.metalearning.descriptors import describe
from fastmeta.metalearning.experience import Experience
from fastmeta.metalearning.knowledge import ROUNDS, KnowledgeBase, Record
from fastmeta.metalearning.predictors import choose_meta_learner
from fastmeta.metalearning.trial import run_trial


class Lesson(NamedTuple):
    """A data set to learn from."""

    name: str
    family: str
    path: Path
    roles: str
    """Its target, reading options and the like, as text: if they change, it is measured again."""
    open: Callable[[], Dataset]


def learn(
    lessons: Sequence[Lesson],
    knowledge: KnowledgeBase,
    output: Path,
    *,
    backend: str | None,
    on_done: Callable[[Lesson, str], object],
) -> KnowledgeBase:
    """Add what ``knowledge`` lacks. ``on_done`` hears "known", "measured" or the error."""
    records = {record.name: record for record in knowledge.records}
    failed: dict[str, str] = {}

    def save(meta_learner: str | None) -> KnowledgeBase:
        now = replace(
            knowledge, records=tuple(records.values()), failed=failed, meta_learner=meta_learner
        )
        with replacing(output) as stream:
            stream.write(now.to_json().encode())
        return now

    for lesson in lessons:
        known, outcome = records.get(lesson.name), "known"
        try:
            fingerprint = _fingerprint(lesson)
            if known is None or known.fingerprint != fingerprint:
                known, outcome = _measure(lesson, fingerprint, knowledge, backend), "measured"
            records[lesson.name] = known._replace(family=lesson.family)
        except BAD_INPUT as error:
            failed[lesson.name] = outcome = str(error) or type(error).__name__
        if outcome != "known":
            save(None)
        on_done(lesson, outcome)
    unfinished = save(None)
    if not records:
        return unfinished
    # From the rounded figures in the file, so that a resumed build chooses as a whole one does.
    return save(choose_meta_learner(Experience.of(KnowledgeBase.load(output))))


def _fingerprint(lesson: Lesson) -> str:
    digest = hashlib.sha256(lesson.roles.encode())
    files = sorted(files_in(lesson.path)) if lesson.path.is_dir() else [lesson.path]
    for file in files:
        # A folder such as year=2024 holds a column's value.
        keys = [name for name in file.relative_to(lesson.path).parts[:-1] if "=" in name]
        with file.open("rb") as stream:
            digest.update(os.fsencode("/".join(keys)))
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()[:16]


def _measure(
    lesson: Lesson, fingerprint: str, knowledge: KnowledgeBase, backend: str | None
) -> Record:
    dataset = lesson.open()
    measures = describe(dataset, backend)
    excluded = compute(dataset, obstacles, name="learn", backend=backend)
    names = [name for name in CANDIDATES if name not in excluded]
    rounds = [
        run_trial(dataset, names, knowledge.protocol, random, backend)
        for random in np.random.default_rng(knowledge.random_state).spawn(ROUNDS)
    ]
    results = {name: tuple(found[name] for found in rounds) for name in names}
    return Record(lesson.name, lesson.family, fingerprint, measures, results, excluded)
