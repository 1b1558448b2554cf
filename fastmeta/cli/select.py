"""``fastmeta select``."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fastmeta.cli.destinations import check_destinations, is_stdout
from fastmeta.cli.files import Opener, find_names, find_positions, reads_files
from fastmeta.cli.options import (
    Backend,
    Bins,
    Categorical,
    File,
    Format,
    Ignore,
    Keep,
    RandomState,
    TableOutput,
    Target,
    Task,
    TextFormat,
    column_keys,
)
from fastmeta.cli.output import as_csv, as_json, as_table, emit
from fastmeta.cli.searches import WITH_CURVE, find_search, run_search
from fastmeta.stored import strict_float

if TYPE_CHECKING:
    from fastmeta.data.tables import OpenFile

_METHODS = (
    "A ranker: information_gain, relieff, sum_squares_ratio or signal_noise_ratio; "
    "or, from a random forest, importance or shap. "
    "Or a search: auto (the fewest columns that lose nothing), boruta (every relevant column), "
    "sequential, genetic, cfs, consistency, mrmr, or fractal, which needs no target."
)

_search = partial(typer.Option, rich_help_panel="Searches", show_default=False)
_genetic = partial(typer.Option, rich_help_panel="Genetic search", show_default=False)


@reads_files
def select(
    file: File,
    target: Target = None,
    method: Annotated[str, typer.Option(help=_METHODS)] = "information_gain",
    k: Annotated[
        int | None,
        typer.Option(
            "--k", "-k", min=1, help="Keep at most k. Else a ranker keeps the above-average."
        ),
    ] = None,
    threshold: Annotated[float | None, typer.Option(help="The least score that is kept.")] = None,
    output: TableOutput = None,
    plot: Annotated[
        Path | None,
        typer.Option(help="Draw the best scores, or the curve of auto: .png, .svg or .pdf."),
    ] = None,
    keep: Keep = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    task: Task = "auto",
    bins: Bins = None,
    random_state: RandomState = 0,
    format: TextFormat = None,
    backend: Backend = None,
    estimator: Annotated[
        str | None, _search(help="trees, lda (the default of genetic), naive_bayes, knn or ridge.")
    ] = None,
    scoring: Annotated[str | None, _search(help="A scikit-learn name, such as roc_auc.")] = None,
    cv: Annotated[int | None, _search(min=2, help="The number of folds.")] = None,
    groups: Annotated[
        str | None,
        _search(help="A column whose equal values stay in one fold.", callback=column_keys),
    ] = None,
    population_size: Annotated[int | None, _genetic(min=2, help="100.")] = None,
    n_generations: Annotated[int | None, _genetic(min=0, help="20.")] = None,
    tolerance: Annotated[
        float | None, _search(min=0, help="The score that may be given up for fewer columns.")
    ] = None,
    require: Annotated[
        list[str] | None,
        _search(help="A column that must be chosen; repeat for more.", callback=column_keys),
    ] = None,
    sample_weight: Annotated[
        str | None, _search(help="A column that weighs the rows.", callback=column_keys)
    ] = None,
    time_limit: Annotated[float | None, _search(min=0, help="In seconds.")] = None,
    direction: Annotated[str | None, _search(help="Of sequential: forward or backward.")] = None,
    *,
    open_file: Opener,
) -> None:
    """Choose the columns that tell most about the target, and print them with their scores."""
    check_destinations([file], output=output, plot=plot)
    from fastmeta.data.files import check_output
    from fastmeta.engine.dataset import as_dataset, schema_of
    from fastmeta.ops.subsets.splits import read_groups
    from fastmeta.ops.subsets.weights import read_weights
    from fastmeta.selection import ranking

    to_stdout = is_stdout(output)
    if output is not None and not to_stdout:
        check_output(output)
    if plot is not None:
        from fastmeta.plot.canvas import check_picture

        check_picture(plot)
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
        tolerance=tolerance,
        keep=require or None,
        sample_weight=sample_weight,
        time_limit=time_limit,
        direction=direction,
    )
    ranking.check_limits(k, threshold)
    if target is None and method != "fractal":
        raise ValueError(f"--method {method} needs a --target. Only fractal does without one.")

    opened = open_file(file)
    table = opened.table
    label, kept, nominal = find_positions(table, target=target, keep=keep, categorical=categorical)
    used = find_names(table, target=target, groups=groups, sample_weight=sample_weight)
    opened.warn(unused=set(find_names(table, ignore=ignore, keep=keep)).difference(used))
    dataset = as_dataset(
        table,
        target,
        task="regression" if (task, estimator) == ("auto", "ridge") else task,
        categorical=categorical,
        ignore=[*(ignore or ()), *(keep or ()), *filter(None, [groups, sample_weight])],
        progress=True,
    )
    options = {"bins": bins, "backend": backend, "progress": True, "random_state": random_state}
    if search is None:
        scores = ranking.run_ranker(ranking.RANKERS[method], dataset, **options)
        chosen = ranking.choose(scores, k, threshold)
        order = ranking.best_first(scores)
        ranking.warn_of_identifiers(dataset, chosen)
    else:
        of_fit = {"groups": read_groups(table, groups)}
        of_fit["sample_weight"] = read_weights(table, sample_weight)
        scores, chosen, order = run_search(search, dataset, of_fit, **options)

    roles, names = schema_of(dataset).roles, dataset.feature_names
    if output is not None:
        columns = {*roles.attributes[chosen].tolist(), *label, *kept}
        copied = columns & {*label, *kept, *nominal}
        _write(opened, sorted(columns), copied, roles.target, None if to_stdout else output)
    if plot is not None and method in WITH_CURVE:
        from fastmeta.plot import canvas, selection_curve

        canvas.save(selection_curve(search, ax=canvas.detached_axes()), plot)
    elif plot is not None:
        from fastmeta.plot import bars

        bars.save_bars(bars.Bars(scores, method, names, chosen), plot)
    rows = [(names[j], float(scores[j])) for j in order if chosen[j]]
    text = _render(rows, format)
    if to_stdout:
        sys.stderr.write(text)
    else:
        emit(text, None)


def _write(
    opened: "OpenFile",
    columns: list[int],
    copied: set[int],
    target: int | None,
    output: Path | None,
) -> None:
    import pyarrow as pa

    from fastmeta.data.copies import for_writing
    from fastmeta.data.files import check_output, write_table
    from fastmeta.progress import Report, reporter

    parquet = output is not None and check_output(output) == "parquet"

    def batches(report: Report) -> Iterator[Any]:
        done = 0
        for batch, arrays in for_writing(opened, columns, copied, target=target, parquet=parquet):
            own = batch.select(columns).schema
            fields = [field.with_type(array.type) for field, array in zip(own, arrays, strict=True)]
            yield pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields, own.metadata))
            report(done := done + batch.num_rows, opened.table.num_rows)

    with reporter(output is not None, "writing") as report:
        write_table(batches(report), output)


def _render(rows: list[tuple[str, float]], format: Format | None) -> str:
    if format in (Format.json, Format.jsonl):
        return as_json([{"column": name, "score": strict_float(x)} for name, x in rows], format)
    if format is Format.csv:
        return as_csv([("column", "score"), *rows])
    return as_table([("column", "score"), *((name, f"{x:.6g}") for name, x in rows)], numeric=True)
