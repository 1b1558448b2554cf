"""``fastmeta recommend``."""

import json
import warnings
from typing import Annotated, Any

import typer

from fastmeta.cli.destinations import check_destinations, text_format
from fastmeta.cli.files import Opener, find_names, reads_files
from fastmeta.cli.next_step import repeated, select_command
from fastmeta.cli.options import (
    Backend,
    Categorical,
    Compactness,
    File,
    Format,
    Ignore,
    Knowledge,
    RandomState,
    RequiredTarget,
    Task,
    TextFormat,
    TextOutput,
)
from fastmeta.cli.output import as_csv, as_json, as_table, emit
from fastmeta.escaping import printable

Scoring = Annotated[
    str | None, typer.Option(help="A score of scikit-learn's; by default balanced accuracy or R2.")
]
Estimator = Annotated[
    str | None,
    typer.Option(
        help="trees, lda, naive_bayes, knn or ridge; by default trees and a linear model."
    ),
]
Candidate = Annotated[
    list[str] | None, typer.Option(help="A selector to try, in place of all; repeat for more.")
]
MaxLoss = Annotated[
    float, typer.Option(min=0, max=1, help="Candidates that lose more of the score rank last.")
]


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
    base, opened = metalearning.KnowledgeBase.load(knowledge), open_file(file)
    table = opened.table
    opened.warn(unused=find_names(table, ignore=ignore))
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
            given = {
                "--task": task != "auto" and task,
                "--random-state": random_state,
                "--backend": backend,
            }
            settings = [word for flag, own in given.items() if own for word in (flag, str(own))]
            reading = [*repeated("--ignore", ignore or ()), *open_file.flags()]
            (label,) = find_names(table, target=target)
            nominal = find_names(table, categorical=categorical)
            command = select_command(advice, dataset, file, reading, label, nominal, settings)
            lines.append(f"To apply it: {command}{_method_flags(advice.selector().get_params())}")
        text = as_table(ranking_cells(advice), numeric=True) + "\n"
        text += "".join(f"{printable(line)}\n" for line in lines)
    emit(text, output)


def _method_flags(options: dict[str, Any]) -> str:
    """Where the leader's settings are not the defaults of ``fastmeta select``."""
    is_ridge = "ridge" in (options.get("estimator"), options.get("selector__estimator"))
    return " --adjusted" * bool(options.get("adjusted")) + " --estimator ridge" * is_ridge


def quieten_candidates() -> None:
    """What troubles a candidate shows in its result. ``main`` restores the filters."""
    # Its splitters warn of a class with fewer rows than there are folds.
    warnings.filterwarnings("ignore", category=UserWarning, module=r"sklearn\.model_selection\.")
