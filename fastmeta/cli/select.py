"""``fastmeta select``."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from fastmeta.cli.files import Opener, reads_files
from fastmeta.cli.output import as_csv, as_table, emit
from fastmeta.cli.profiles import Format
from fastmeta.cli.searches import find_search, run_search
from fastmeta.stored import strict_float

_METHODS = (
    "A ranker: information_gain, relieff, sum_squares_ratio or signal_noise_ratio; "
    "or, from a random forest, importance or shap. "
    "Or a search: genetic, cfs, consistency, fractal or mrmr."
)

_genetic = partial(typer.Option, rich_help_panel="Genetic search", show_default=False)


@reads_files
def select(
    file: Annotated[Path, typer.Argument(help="A CSV, TSV, ARFF or Parquet file.", readable=False)],
    target: Annotated[
        str, typer.Option(help="The class column: its name, or its position (-1 is the last).")
    ],
    method: Annotated[str, typer.Option(help=_METHODS)] = "information_gain",
    k: Annotated[
        int | None,
        typer.Option(
            "--k", "-k", min=1, help="Keep at most k. Else a ranker keeps the above-average."
        ),
    ] = None,
    threshold: Annotated[float | None, typer.Option(help="The least score that is kept.")] = None,
    output: Annotated[
        Path | None,
        typer.Option(help="Write the chosen columns and the target: .csv, .tsv, .parquet or -."),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the best scores as bars: .png, .svg or .pdf.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(help="A column to copy to --output without scoring it; repeat for more."),
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(help="A column to leave out; repeat for more.")
    ] = None,
    categorical: Annotated[
        list[str] | None,
        typer.Option(help="A numeric column that is qualitative; repeat for more."),
    ] = None,
    task: Annotated[str, typer.Option(help="auto, classification or regression.")] = "auto",
    bins: Annotated[
        int | None, typer.Option(min=2, help="For the methods that bin numbers.")
    ] = None,
    random_state: Annotated[
        int, typer.Option(min=0, max=2**32 - 1, help="For the methods that draw random numbers.")
    ] = 0,
    format: Annotated[Format, typer.Option(help="Of the scores.")] = Format.table,
    backend: Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.")] = None,
    estimator: Annotated[
        str | None, _genetic(help="lda (the default), naive_bayes, knn, or ridge for regression.")
    ] = None,
    scoring: Annotated[
        str | None, _genetic(help="A scikit-learn name, such as roc_auc; else accuracy or r2.")
    ] = None,
    cv: Annotated[int | None, _genetic(min=2, help="The number of folds; 5.")] = None,
    groups: Annotated[
        str | None, _genetic(help="A column whose equal values stay in one fold.")
    ] = None,
    population_size: Annotated[int | None, _genetic(min=2, help="100.")] = None,
    n_generations: Annotated[int | None, _genetic(min=0, help="20.")] = None,
    *,
    open_table: Opener,
) -> None:
    """Choose the columns that tell most about the target, and print them with their scores."""
    from fastmeta.config import parse_backend
    from fastmeta.data.files import check_output
    from fastmeta.data.roles import NameOrPosition
    from fastmeta.ops.subsets.splits import read_groups
    from fastmeta.selection import ranking
    from fastmeta.summaries.dataset import as_dataset, schema_of

    to_stdout = str(output) == "-"
    if output is not None and not to_stdout:
        check_output(output)
    if plot is not None:
        from fastmeta.plot.canvas import check_picture

        check_picture(plot)
    parse_backend(backend or "auto")
    search = find_search(
        method := method.lower().replace("-", "_"),
        k=k,
        threshold=threshold,
        estimator=estimator and estimator.replace("-", "_"),
        scoring=scoring,
        cv=cv,
        groups=groups,
        population_size=population_size,
        n_generations=n_generations,
    )
    ranking.check_limits(k, threshold)

    table = open_table(file)
    dataset = as_dataset(
        table,
        NameOrPosition(target),
        task="regression" if (task, estimator) == ("auto", "ridge") else task,
        categorical=[*map(NameOrPosition, categorical or ())],
        ignore=[*map(NameOrPosition, [*(ignore or ()), *(keep or ()), *filter(None, [groups])])],
        progress=True,
    )
    options = {"bins": bins, "backend": backend, "progress": True, "random_state": random_state}
    if search is None:
        scores = ranking.run_ranker(ranking.RANKERS[method], dataset, **options)
        chosen = ranking.choose(scores, k, threshold)
    else:
        by_group = None if groups is None else read_groups(table, NameOrPosition(groups))
        scores, chosen = run_search(search, dataset, by_group, **options)

    roles, names = schema_of(dataset).roles, dataset.feature_names
    if output is not None:
        columns = {*roles.attributes[chosen].tolist(), *_positions(table, [target, *(keep or ())])}
        _write(table, sorted(columns), None if to_stdout else output)
    if plot is not None:
        from fastmeta.plot import bars

        bars.save_bars(bars.Bars(scores, method, names, chosen), plot)
    rows = [(names[j], float(scores[j])) for j in ranking.best_first(scores) if chosen[j]]
    text = _render(rows, format)
    if to_stdout:
        sys.stderr.write(text)
    else:
        emit(text, None)


def _positions(table: Any, keys: list[str]) -> list[int]:
    from fastmeta.data.frames import as_frame
    from fastmeta.data.roles import NameOrPosition, find_columns

    frame = table.example() if hasattr(table, "example") else as_frame(table)
    return find_columns(frame, [*map(NameOrPosition, keys)], "--keep")


def _write(table: Any, columns: list[int], output: Path | None) -> None:
    from fastmeta.data.files import write_table
    from fastmeta.data.tables import batches_of
    from fastmeta.progress import Report, reporter

    def batches(report: Report) -> Iterator[Any]:
        done = 0
        for batch in batches_of(table):
            yield batch.select(columns)
            report(done := done + batch.num_rows, table.num_rows)

    with reporter(output is not None, "writing") as report:
        write_table(batches(report), output)


def _render(rows: list[tuple[str, float]], format: Format) -> str:
    if format is Format.json:
        strict = [{"column": name, "score": strict_float(x)} for name, x in rows]
        return json.dumps(strict, indent=2) + "\n"
    if format is Format.csv:
        return as_csv([("column", "score"), *rows])
    return as_table([("column", "score"), *((name, f"{x:.6g}") for name, x in rows)], numeric=True)
