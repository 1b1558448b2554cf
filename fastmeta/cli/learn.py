"""``fastmeta learn`` and ``fastmeta evaluate``."""

import math
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fastmeta.cli.destinations import check_destinations, is_stdout
from fastmeta.cli.files import Opener, find_names, reads_files
from fastmeta.cli.manifest import Entry, read_manifest
from fastmeta.cli.options import Backend, Compactness, Knowledge
from fastmeta.cli.output import as_table, complain, emit
from fastmeta.cli.recommend import quieten_candidates
from fastmeta.cli.wording import in_flags

if TYPE_CHECKING:
    from fastmeta.metalearning.knowledge import KnowledgeBase


@reads_files
def learn(
    manifest: Annotated[
        Path,
        typer.Argument(
            help="A CSV file: file, target, and if need be ignore, categorical, family."
        ),
    ],
    output: Annotated[Path, typer.Option(help="The knowledge base. One that exists is added to.")],
    max_rows: Annotated[
        int | None, typer.Option(min=20, help="Longer tables are sampled; 2,000 by default.")
    ] = None,
    random_state: Annotated[int | None, typer.Option(min=0, help="0 by default.")] = None,
    credit: Annotated[str | None, typer.Option(help="Where the data came from.")] = None,
    backend: Backend = None,
    *,
    open_file: Opener,
) -> None:
    """Try every selector on each data set, and save a knowledge base for recommend."""
    from fastmeta.metalearning import builder

    entries = read_manifest(manifest)
    check_destinations([manifest, *(entry.path for entry in entries)], output=output)
    if output.suffix.lower() not in (".json", "") or is_stdout(output):
        raise ValueError(f"--output {output}: a knowledge base is a JSON file. Name it .json.")
    quieten_candidates()
    name, count = Counter(entry.name for entry in entries).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{manifest} lists {name} {count} times. Give each data set its own file.")
    start = _starting_point(output, max_rows, random_state)
    lessons = [
        builder.Lesson(
            entry.name,
            entry.family or entry.name,
            entry.path,
            repr(
                (entry.target, entry.ignore, entry.categorical, *sorted(open_file.options.items()))
            ),
            partial(_open, entry, open_file),
        )
        for entry in entries
    ]

    def on_done(lesson: builder.Lesson, outcome: str) -> None:
        if outcome != "known":
            verdict = outcome if outcome == "measured" else f"error: {in_flags(outcome)}"
            complain(f"{lessons.index(lesson) + 1}/{len(lessons)} {lesson.name}: {verdict}")

    start = replace(start, credit=credit or start.credit)
    knowledge = builder.learn(lessons, start, output, backend=backend, on_done=on_done)
    complain(f"data sets in {output}: {len(knowledge.records):,}")
    if knowledge.failed:
        complain(
            f"error: these failed, and are tried again next time: {', '.join(knowledge.failed)}"
        )
        raise typer.Exit(2)


def _starting_point(output: Path, max_rows: int | None, seed: int | None) -> "KnowledgeBase":
    from fastmeta.metalearning.knowledge import KnowledgeBase
    from fastmeta.metalearning.trial import Protocol

    if not output.exists() or not output.stat().st_size:
        protocol = Protocol() if max_rows is None else Protocol(max_rows)
        return KnowledgeBase(protocol=protocol, random_state=seed or 0)
    found = KnowledgeBase.load(output)
    for option, given, used in (
        ("--max-rows", max_rows, found.protocol.max_rows),
        ("--random-state", seed, found.random_state),
    ):
        if given not in (None, used):
            raise ValueError(
                f"{output} was built with {option} {used}. Leave the option out to go on with it, "
                "or choose another --output."
            )
    return found


def _open(entry: Entry, open_file: Opener) -> Any:
    from fastmeta.engine.dataset import as_dataset

    if entry.target is None:
        raise ValueError("The manifest gives it no target.")
    opened = open_file(entry.path, ignore=entry.ignore)
    opened.warn(unused=find_names(opened.table, ignore=entry.ignore))
    return as_dataset(
        opened.table, entry.target, categorical=entry.categorical, ignore=entry.ignore
    )


def evaluate(knowledge: Knowledge = None, compactness: Compactness = 0.1) -> None:
    """Judge a knowledge base's recommendations, leaving out one family of data sets at a time."""
    from fastmeta import metalearning

    found = metalearning.evaluate(knowledge, compactness=compactness, progress=True)
    rows = [["choice", "regret, points", "regret saved, %", "top 1, %", "top 3, %"]]
    for name, score in found.scores.items():
        rows.append([name, *map(_percentages, score, (2, 0, 0, 0))])
    lines = [as_table(rows, numeric=True)]
    for title, counts in ("meta-learner", found.meta_learners), ("best single", found.best_single):
        lines.append(f"{title}: " + ", ".join(f"{name} in {n} folds" for name, n in counts.items()))
    emit("\n".join(lines) + "\n", None)


def _percentages(interval: tuple[float, float, float], digits: int) -> str:
    value, low, high = ("n/a" if math.isnan(x) else f"{100 * x:.{digits}f}" for x in interval)
    if low == "n/a":
        return value if value == "n/a" else f"{value} (n/a)"
    return f"{value} ({low} to {high})"
