"""``fastmeta recommend``."""

import json
import warnings
from typing import Annotated

import typer

from fastmeta.cli.destinations import check_destinations, text_format
from fastmeta.cli.files import Opener, find_names, reads_files
from fastmeta.cli.next_step import repeated, select_command
from fastmeta.cli.options import (
    Backend,
    Candidate,
    Categorical,
    Compactness,
    Estimator,
    File,
    Format,
    Ignore,
    Knowledge,
    MaxLoss,
    RandomState,
    RequiredTarget,
    Scoring,
    Task,
    TextFormat,
    TextOutput,
)
from fastmeta.cli.output import as_csv, as_json, as_table, emit
from fastmeta.escaping import printable


@reads_files
def recommend(
    file: File,
    target: RequiredTarget,
    compactness: Compactness = 0.1,
    race: Annotated[
        bool, typer.Option("--race", help="Try the leading three on the file itself.")
    ] = False,
    knowledge: Knowledge = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    task: Task = "auto",
    random_state: RandomState = 0,
    format: TextFormat = None,
    output: TextOutput = None,
    backend: Backend = None,
    scoring: Scoring = None,
    estimator: Estimator = None,
    candidate: Candidate = None,
    max_loss: MaxLoss = 0.01,
    *,
    open_file: Opener,
) -> None:
    """Rank the feature selectors for a file, and say why."""
    format = text_format(output, format)
    check_destinations([file, knowledge], output=output)
    from fastmeta import metalearning
    from fastmeta.engine.dataset import as_dataset
    from fastmeta.metalearning.candidates import ALL
    from fastmeta.metalearning.judge import Judge
    from fastmeta.metalearning.recommendation import Estimate, ranking_cells

    quieten_candidates()
    base, table = metalearning.KnowledgeBase.load(knowledge), open_file.table(file, ignore)
    with (fitness := Judge(scoring, estimator).fitness).explaining_labels():
        task = fitness.task(task)
        dataset = as_dataset(table, target, task=task, categorical=categorical, ignore=ignore)
    advice = metalearning.recommend(
        dataset,
        compactness=compactness,
        race=race,
        knowledge=base,
        random_state=random_state,
        backend=backend,
        progress=True,
        scoring=scoring,
        estimator=estimator,
        candidates=candidate or None,
        max_loss=max_loss,
    )
    if format in (Format.json, Format.jsonl):
        text = as_json(json.loads(advice.to_json()), format)
    elif format is Format.csv:
        rows = [(name, *estimate) for name, estimate in advice.estimates.items()]
        text = as_csv([("candidate", *Estimate._fields), *rows])
    else:
        lines = advice.reasons
        lines += [f"{name} is left out: {why}." for name, why in advice.excluded.items()]
        if advice.ranking[0] != ALL:
            given = {"--task": task != "auto" and task, "--random-state": random_state}
            settings = [w for flag, own in given.items() if own for w in (flag, str(own))]
            settings += ["--backend", backend] if backend else []
            reading = [*repeated("--ignore", ignore or ()), *open_file.flags()]
            (label,) = find_names(table, target=target)
            nominal = find_names(table, categorical=categorical)
            command = select_command(advice, dataset, file, reading, label, nominal, settings)
            lines.append(f"To apply it: {command}")
        text = as_table(ranking_cells(advice), numeric=True) + "\n"
        text += "".join(f"{printable(line)}\n" for line in lines)
    emit(text, output)


def quieten_candidates() -> None:
    """What troubles a candidate shows in its result. ``main`` restores the filters."""
    # Its splitters warn of a class with fewer rows than there are folds.
    warnings.filterwarnings("ignore", category=UserWarning, module=r"sklearn\.model_selection\.")
