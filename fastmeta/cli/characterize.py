"""``fastmeta characterize``."""

from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fastmeta.cli.destinations import check_destinations, is_stdout, text_format
from fastmeta.cli.files import Opener, reads_files
from fastmeta.cli.manifest import entries_of
from fastmeta.cli.many import profile_each
from fastmeta.cli.options import (
    Backend,
    Bins,
    Categorical,
    Format,
    Ignore,
    RandomState,
    Target,
    Task,
    TextFormat,
    TextOutput,
    column_keys,
    comma_separated,
)
from fastmeta.cli.output import describe_error, emit
from fastmeta.cli.profiles import Outcome, render
from fastmeta.data.manifest import Entry
from fastmeta.errors import BAD_INPUT
from fastmeta.escaping import printable

if TYPE_CHECKING:
    from fastmeta.engine.dataset import Dataset
    from fastmeta.measures.profile import Profile


class Example(StrEnum):
    wine = "wine"
    iris = "iris"
    breast_cancer = "breast_cancer"
    digits = "digits"
    diabetes = "diabetes"


@reads_files
def characterize(
    files: Annotated[
        list[Path] | None, typer.Argument(help="CSV, TSV, ARFF or Parquet files.", readable=False)
    ] = None,
    target: Target = None,
    manifest: Annotated[
        Path | None, typer.Option(help="A CSV file with the columns file, target and ignore.")
    ] = None,
    example: Annotated[
        Example | None, typer.Option(help="A data set that scikit-learn ships.")
    ] = None,
    measures: Annotated[
        list[str] | None, typer.Option(help="Measures or groups, with commas between; or all.")
    ] = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    task: Task = "auto",
    bins: Bins = None,
    format: TextFormat = None,
    output: TextOutput = None,
    report: Annotated[
        Path | None, typer.Option(help="Also write an HTML page with pictures, for one file.")
    ] = None,
    backend: Backend = None,
    summary: Annotated[
        list[str] | None,
        typer.Option(help="What a measure with several values is reduced to; by default mean,sd."),
    ] = None,
    random_state: RandomState = 0,
    time_limit: Annotated[
        float | None, typer.Option(help="Seconds for each table; costly measures past it are NaN.")
    ] = None,
    sample: Annotated[
        float | None, typer.Option(help="The rows, or the share of them, that costly measures see.")
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(help="A row for each value of this column; repeatable.", callback=column_keys),
    ] = None,
    window: Annotated[
        int | None, typer.Option(min=1, help="A row for each run of so many rows.")
    ] = None,
    *,
    open_file: Opener,
) -> None:
    """Compute the meta-features of each file."""
    if bool(example) == bool(files or manifest):
        raise ValueError("Give files, a --manifest, or an --example such as wine (that one alone).")
    from fastmeta.measures.aggregates import DEFAULT_SUMMARY
    from fastmeta.measures.choice import choose, expected_keys
    from fastmeta.measures.limits import Limits
    from fastmeta.measures.processes import is_small

    format = text_format(output, format)
    wanted = comma_separated(measures or ["core"])
    chosen = choose(wanted, aggregates := comma_separated(summary or DEFAULT_SUMMARY))
    rows = int(sample) if sample and sample > 1 and sample.is_integer() else sample
    options: dict[str, Any] = {"measures": wanted, "summary": aggregates, "backend": backend}
    options |= {
        "bins": bins,
        "random_state": random_state,
        "time_limit": time_limit,
        "sample": rows,
    }
    Limits.of(time_limit, rows)

    entries, listed = entries_of(files, manifest, target)
    entries = [
        entry._replace(
            target=entry.target or target,
            ignore=(*entry.ignore, *(ignore or ())),
            categorical=(*entry.categorical, *(categorical or ())),
        )
        for entry in entries or [Entry(str(example), Path(), "target")]
    ]
    several = len(entries) > 1 or not (files or example)
    if (is_cut := bool(by or window)) and (len(entries) > 1 or report):
        raise ValueError("--by and --window take a single file, and no --report.")
    several |= is_cut
    inputs = [] if example else [manifest, *(entry.path for entry in (*entries, *listed))]
    check_destinations(inputs, output=output, report=report)
    if report:
        _check_report(report, several)
    # A table on the screen shows the reader's warnings among its notes.
    read = partial(_read, open_file, example, warn=output is not None or format is not Format.table)

    def write(outcomes: list[Outcome]) -> None:
        keys = dict.fromkeys(key for outcome in outcomes for key in outcome.profile or ())
        emit(render(outcomes, expected_keys(chosen, keys), format, several), output)

    saves = bool(output and not is_stdout(output) and (output.is_file() or not output.exists()))
    on_cpu = backend in (None, "auto", "cpu")
    if is_cut:
        parts = _parts(read(entries[0], bar=True), entries[0], by, window, task, backend)
        job = partial(_part_outcome, options)
        outcomes = profile_each(
            job, parts, lambda p: on_cpu and is_small(p[1].values), write, saves
        )
    elif several:
        job, here = partial(_outcome, task, options, read), on_cpu and open_file.scheduler is None
        outcomes = profile_each(job, entries, lambda e: here and is_small(e.path), write, saves)
    else:
        table = read(entries[0], bar=True)
        dataset = _typed(table, entries[0], task)
        profile = _profile(dataset, options, progress=True)
        write(outcomes := [Outcome(entries[0].name, profile)])
    if report:
        from fastmeta.plot.report.page import report_page

        keeping = partial(_keeping, table, entries[0], task)
        title = printable(Path(entries[0].name).name)
        emit(report_page(title, profile, dataset, keeping, backend), report)
    if any(outcome.error for outcome in outcomes):
        raise typer.Exit(2)


def _read(open_file: Opener, example: Example | None, entry: Entry, bar: bool, warn: bool) -> Any:
    if example:
        return _load_example(example)
    if warn:
        return open_file.table(entry.path, entry.ignore, bar=bar)
    return open_file(entry.path, entry.ignore, bar=bar).table


def _load_example(example: Example) -> dict[str, Any]:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{example}")()
    return {**dict(zip(bunch.feature_names, bunch.data.T, strict=True)), "target": bunch.target}


def _check_report(report: Path, several: bool) -> None:
    from fastmeta.plot.canvas import library

    if several:
        raise ValueError("--report describes one table. Give a single file.")
    if report.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--report {report}: name the page .html.")
    library("figure")


def _typed(
    table: Any, entry: Entry, task: str, unwanted: Any = None, progress: bool = True
) -> "Dataset":
    from fastmeta.engine.dataset import as_dataset

    roles: dict[str, Any] = {"ignore": unwanted or entry.ignore, "categorical": entry.categorical}
    return as_dataset(table, entry.target, task=task, **roles, progress=progress)


def _keeping(table: Any, entry: Entry, task: str, positions: Any) -> "Dataset":
    kept, names = set(positions.tolist()), getattr(table, "column_names", table)
    return _typed(table, entry, task, [k not in kept for k in range(len(names))])


def _profile(dataset: "Dataset", options: dict[str, Any], progress: bool) -> "Profile":
    from fastmeta.measures.characterize import characterize as measure

    return measure(dataset, progress=progress, **options)


def _outcome(task: str, options: dict[str, Any], read: Callable[..., Any], entry: Entry) -> Outcome:
    try:
        dataset = _typed(read(entry, bar=False), entry, task, progress=False)
        return Outcome(entry.name, _profile(dataset, options, progress=False))
    except BAD_INPUT as error:
        return Outcome(entry.name, None, describe_error(error))


def _parts(
    table: Any, entry: Entry, by: list[str] | None, window: int | None, task: str, backend: Any
) -> Any:
    from fastmeta.measures.parts import Parts

    roles = {"y": entry.target, "ignore": entry.ignore, "categorical": entry.categorical}
    keys = by[0] if by and len(by) == 1 else by or None
    return Parts(table, keys, window, {**roles, "task": task}, backend)


def _part_outcome(options: dict[str, Any], part: tuple[str, Any]) -> Outcome:
    from fastmeta.engine.dataset import Dataset

    name, rows = part
    try:
        return Outcome(name, _profile(Dataset(rows.as_source()), options, progress=False))
    except BAD_INPUT as error:
        return Outcome(name, None, describe_error(error))
