"""``fastmeta learn`` and ``fastmeta evaluate``."""

import math
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from fastmeta.cli.destinations import check_destinations, is_stdout
from fastmeta.cli.files import Opener, find_names, reads_files
from fastmeta.cli.manifest import Entry, read_manifest
from fastmeta.cli.options import Backend, Compactness, Knowledge, Task
from fastmeta.cli.output import as_table, complain, emit
from fastmeta.cli.recommend import Candidate, Estimator, MaxLoss, Scoring, quieten_candidates
from fastmeta.cli.wording import in_flags
from fastmeta.escaping import printable


@reads_files
def learn(
    manifest: Annotated[
        Path,
        typer.Argument(
            help="A CSV file: file, target, and if need be ignore, categorical, family, task."
        ),
    ],
    output: Annotated[Path, typer.Option(help="The knowledge base. One that exists is added to.")],
    max_rows: Annotated[
        int | None, typer.Option(min=20, help="Longer tables are sampled; 2,000 by default.")
    ] = None,
    random_state: Annotated[int | None, typer.Option(min=0, help="0 by default.")] = None,
    credit: Annotated[str | None, typer.Option(help="Where the data came from.")] = None,
    backend: Backend = None,
    scoring: Scoring = None,
    estimator: Estimator = None,
    candidate: Candidate = None,
    *,
    open_file: Opener,
) -> None:
    """Try every selector on each data set, and save a knowledge base for recommend."""
    from fastmeta.metalearning import builder
    from fastmeta.metalearning.entrants import Entrants
    from fastmeta.metalearning.judge import Judge

    entries = read_manifest(manifest)
    check_destinations([manifest, *(entry.path for entry in entries)], output=output)
    if output.suffix.lower() not in (".json", "") or is_stdout(output):
        raise ValueError(f"--output {output}: a knowledge base is a JSON file. Name it .json.")
    quieten_candidates()
    name, count = Counter(entry.name for entry in entries).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{manifest} lists {name} {count} times. Give each data set its own file.")
    entrants, found = Entrants.of(candidate or None), builder.saved_in(output)
    start, judge = builder.starting_point(found, Judge(scoring, estimator), max_rows, random_state)
    entries = [entry._replace(task=judge.fitness.task(entry.task)) for entry in entries]
    lessons = [
        builder.Lesson(
            entry.name,
            entry.family or entry.name,
            partial(builder.file_fingerprint, entry.path, _roles(entry, open_file)),
            partial(_open, entry, open_file),
        )
        for entry in entries
    ]

    def on_done(lesson: builder.Lesson, outcome: str) -> None:
        if outcome != "known":
            verdict = outcome if outcome == "measured" else f"error: {in_flags(outcome)}"
            complain(f"{lessons.index(lesson) + 1}/{len(lessons)} {lesson.name}: {verdict}")

    start = replace(start, credit=credit or start.credit)
    knowledge = builder.learn(
        lessons, start, output, judge=judge, entrants=entrants, backend=backend, on_done=on_done
    )
    complain(f"data sets in {output}: {len(knowledge.records):,}")
    if knowledge.failed:
        complain(
            f"error: these failed, and are tried again next time: {', '.join(knowledge.failed)}"
        )
        raise typer.Exit(2)


def _roles(entry: Entry, open_file: Opener) -> str:
    task = [entry.task] if entry.task != "auto" else []  # So that older fingerprints still match.
    options = sorted(open_file.options.items())
    return repr((entry.target, entry.ignore, entry.categorical, *task, *options))


def _open(entry: Entry, open_file: Opener) -> Any:
    from fastmeta.engine.dataset import as_dataset

    if entry.target is None:
        raise ValueError("The manifest gives it no target.")
    opened = open_file(entry.path, ignore=entry.ignore)
    opened.warn(unused=find_names(opened.table, ignore=entry.ignore))
    return as_dataset(
        opened.table,
        entry.target,
        task=entry.task,
        categorical=entry.categorical,
        ignore=entry.ignore,
    )


def evaluate(
    knowledge: Knowledge = None,
    compactness: Compactness = 0.1,
    max_loss: MaxLoss = 0.01,
    task: Task = "auto",
) -> None:
    """Judge a knowledge base's recommendations, leaving out one family of data sets at a time."""
    from fastmeta import metalearning

    found = metalearning.evaluate(
        knowledge, compactness=compactness, max_loss=max_loss, task=task, progress=True
    )
    rows = [["choice", "regret, points", "regret saved, %", "top 1, %", "top 3, %"]]
    rows[0] += ["score, points", "kept, %"]
    for name, score in found.scores.items():
        figures = *score, found.accuracy_gains[name], found.shares_kept[name]
        rows.append([name, *map(_percentages, figures, (2, 0, 0, 0, 2, 0))])
    lines = [as_table(rows, numeric=True)]
    for title, counts in ("meta-learner", found.meta_learners), ("best single", found.best_single):
        listed = ", ".join(f"{printable(name)} in {n} folds" for name, n in counts.items())
        lines.append(f"{title}: {listed}")
    lines.append(f"data sets whose measures gave no evidence: {found.fallbacks}")
    emit("\n".join(lines) + "\n", None)


def _percentages(interval: tuple[float, float, float], digits: int) -> str:
    value, low, high = ("n/a" if math.isnan(x) else f"{100 * x:.{digits}f}" for x in interval)
    if low == "n/a":
        return value if value == "n/a" else f"{value} (n/a)"
    return f"{value} ({low} to {high})"
