"""``fastmeta recommend``."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fastmeta.cli.files import Opener, reads_files
from fastmeta.cli.output import as_csv, as_table, check_destination, emit
from fastmeta.cli.profiles import Format
from fastmeta.escaping import printable

if TYPE_CHECKING:
    from fastmeta.metalearning import Recommendation

Knowledge = Annotated[
    Path | None, typer.Option(help="A file from `fastmeta learn`, in place of the shipped one.")
]
Compactness = Annotated[
    float, typer.Option(min=0, max=1, help="The weight of dropping columns, against accuracy.")
]


@reads_files
def recommend(
    file: Annotated[Path, typer.Argument(help="A CSV, TSV, ARFF or Parquet file.", readable=False)],
    target: Annotated[
        str, typer.Option(help="The class column: its name, or its position (-1 is the last).")
    ],
    compactness: Compactness = 0.1,
    race: Annotated[
        bool, typer.Option("--race", help="Try the leading three on the file itself.")
    ] = False,
    knowledge: Knowledge = None,
    ignore: Annotated[
        list[str] | None, typer.Option(help="A column to leave out; repeat for more.")
    ] = None,
    categorical: Annotated[
        list[str] | None,
        typer.Option(help="A numeric column that is qualitative; repeat for more."),
    ] = None,
    task: Annotated[str, typer.Option(help="auto or classification.")] = "auto",
    random_state: Annotated[int, typer.Option(min=0, help="For the race.")] = 0,
    format: Annotated[
        Format | None, typer.Option(help="By default a table, or as the name of --output says.")
    ] = None,
    output: Annotated[Path | None, typer.Option(help="Write here instead of to stdout.")] = None,
    backend: Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.")] = None,
    *,
    open_table: Opener,
) -> None:
    """Rank the feature selectors for a file, and say why."""
    from fastmeta import metalearning
    from fastmeta.data.roles import NameOrPosition
    from fastmeta.metalearning.recommendation import Estimate, ranking_cells

    check_destination(output)
    accept_small_classes()
    base = metalearning.KnowledgeBase.load(knowledge)
    advice = metalearning.recommend(
        open_table(file),
        NameOrPosition(target),
        compactness=compactness,
        race=race,
        knowledge=base,
        random_state=random_state,
        task=task,
        categorical=[*map(NameOrPosition, categorical or ())],
        ignore=[*map(NameOrPosition, ignore or ())],
        backend=backend,
        progress=True,
    )
    by_suffix = {".json": Format.json, ".csv": Format.csv}
    format = format or by_suffix.get(output.suffix.lower() if output else "", Format.table)
    if format is Format.json:
        text = advice.to_json() + "\n"
    elif format is Format.csv:
        rows = [(name, *estimate) for name, estimate in advice.estimates.items()]
        text = as_csv([("candidate", *Estimate._fields), *rows])
    else:
        left_out = [f"{name} is left out: {why}." for name, why in advice.excluded.items()]
        lines = "".join(
            f"{printable(line)}\n" for line in [*advice.reasons, *left_out, *_next_step(advice)]
        )
        text = f"{as_table(ranking_cells(advice.estimates), numeric=True)}\n{lines}"
    emit(text, output)


def accept_small_classes() -> None:
    """Or the genetic candidate would warn of them in every fold. ``main`` restores the filters."""
    warnings.filterwarnings("ignore", "The least populated class")


def _next_step(advice: "Recommendation") -> list[str]:
    from fastmeta.metalearning.candidates import ALL

    if (leader := advice.ranking[0]) == ALL:
        return []
    options = advice.selector().get_params()
    size = options.get("k") or options.get("selector__k")
    step = f"fastmeta select --method {leader}" + (f" --k {size}" if size else "")
    if shortlist := options.get("shortlist"):
        step = f"fastmeta select --k {shortlist}, and on its --output, {step}"
    return [f"To apply it: {step}"]
