"""``fastmeta learn`` and ``fastmeta evaluate``."""

import math
from pathlib import Path
from typing import Annotated

import typer

from fastmeta.cli.destinations import check_destinations, is_stdout
from fastmeta.cli.files import Opener, reads_files
from fastmeta.cli.options import (
    Backend,
    Candidate,
    Compactness,
    Estimator,
    Knowledge,
    MaxLoss,
    Scoring,
    Task,
)
from fastmeta.cli.output import as_table, complain, emit
from fastmeta.cli.recommend import quieten_candidates
from fastmeta.cli.wording import in_flags
from fastmeta.data.manifest import read_manifest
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
    from fastmeta.metalearning.builder import Builder, saved_in, starting_point
    from fastmeta.metalearning.entrants import Entrants
    from fastmeta.metalearning.judge import Judge
    from fastmeta.metalearning.learning import listed_lessons

    entries = read_manifest(manifest)
    check_destinations([manifest, *(entry.path for entry in entries)], output=output)
    if output.suffix.lower() not in (".json", "") or is_stdout(output):
        raise ValueError(f"--output {output}: a knowledge base is a JSON file. Name it .json.")
    quieten_candidates()
    entrants, judge = Entrants.of(candidate or None), Judge(scoring, estimator)
    start, judge = starting_point(saved_in(output), judge, max_rows, random_state, credit)
    lessons = listed_lessons(manifest, entries, judge, "auto", open_file.table, open_file.options)

    def on_done(number: int, name: str, outcome: str) -> None:
        if outcome != "known":
            verdict = outcome if outcome == "measured" else f"error: {in_flags(outcome)}"
            complain(f"{number}/{len(lessons)} {name}: {verdict}")

    knowledge = Builder(start, judge, entrants, output, backend).learn(lessons, on_done)
    complain(f"data sets in {output}: {len(knowledge.records):,}")
    if knowledge.failed:
        complain(
            f"error: these failed, and are tried again next time: {', '.join(knowledge.failed)}"
        )
        raise typer.Exit(2)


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
