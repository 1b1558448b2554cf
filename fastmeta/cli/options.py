"""The options that several commands take, each declared once."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from fastmeta.config import parse_backend


class Format(StrEnum):
    table = "table"
    json = "json"
    jsonl = "jsonl"
    csv = "csv"


def column_keys(given: Any) -> Any:
    """What was typed for a column, or for several: its name if one has it, or else a position."""
    from fastmeta.data.roles import NameOrPosition

    if isinstance(given, str):
        return NameOrPosition(given)
    return given and [*map(NameOrPosition, given)]


def comma_separated(options: Iterable[str]) -> list[str]:
    return [name.strip() for option in options for name in option.split(",")]


def _checked_backend(backend: str | None) -> str | None:
    return backend and parse_backend(backend)


def _checked_task(task: str) -> str:
    from fastmeta.data.target import check_task

    check_task(task)
    return task


def _columns(help: str) -> Any:
    return typer.Option(help=f"{help}; repeat for more.", callback=column_keys)


_TARGET = typer.Option(
    help="The column of classes or responses: its name, or its position (-1 is the last).",
    callback=column_keys,
)

File = Annotated[
    Path, typer.Argument(help="A CSV, TSV, ARFF, LIBSVM, Excel or Parquet file.", readable=False)
]
Target = Annotated[str | None, _TARGET]
RequiredTarget = Annotated[str, _TARGET]
Ignore = Annotated[list[str] | None, _columns("A column to leave out")]
Keep = Annotated[list[str] | None, _columns("A column to copy to the output, and not to use")]
Categorical = Annotated[list[str] | None, _columns("A numeric column that is qualitative")]
Task = Annotated[
    str, typer.Option(help="auto, classification or regression.", callback=_checked_task)
]
Bins = Annotated[int | None, typer.Option(min=2, help="Wherever numbers are put into bins.")]
RandomState = Annotated[
    int, typer.Option(min=0, max=2**32 - 1, help="For whatever draws random numbers.")
]
Backend = Annotated[
    str | None, typer.Option(help="auto, cpu, cuda or cuda:N.", callback=_checked_backend)
]
TextFormat = Annotated[
    Format | None,
    typer.Option(help="Of what is printed; by default a table. jsonl is a JSON object a line."),
]
TextOutput = Annotated[
    Path | None,
    typer.Option(help="Write here instead of to stdout: .txt, .json, .jsonl or .csv."),
]
TableOutput = Annotated[
    Path | None,
    typer.Option(
        help="Write the new table: .csv, .tsv, either with .gz, .parquet, or - for stdout."
    ),
]
Knowledge = Annotated[
    Path | None, typer.Option(help="A file from `fastmeta learn`, in place of the shipped one.")
]
Compactness = Annotated[
    float, typer.Option(min=0, max=1, help="The weight of dropping columns, against accuracy.")
]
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
