"""``fastmeta select``."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from fastmeta.cli.destinations import check_destinations, is_stdout, table_file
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
from fastmeta.cli.wording import flag_of
from fastmeta.stored import strict_float

_METHODS = (
    "A ranker: information_gain, relieff, f_regression, information_value, sum_squares_ratio or "
    "signal_noise_ratio; or, from a random forest, importance or shap. "
    "Or a search: auto (the fewest columns that lose nothing), boruta (every relevant column), "
    "sequential, genetic, cfs, consistency, mrmr, or fractal, which needs no target."
)
_DEFAULT_METHOD = "information_gain"

_search = partial(typer.Option, rich_help_panel="Searches", show_default=False)
_genetic = partial(typer.Option, rich_help_panel="Genetic search", show_default=False)


@reads_files
def select(
    file: File,
    target: Target = None,
    method: Annotated[str, typer.Option(help=_METHODS)] = _DEFAULT_METHOD,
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
        str | None, typer.Option(help="A column that weighs the rows.", callback=column_keys)
    ] = None,
    time_limit: Annotated[float | None, _search(min=0, help="In seconds.")] = None,
    direction: Annotated[str | None, _search(help="Of sequential: forward or backward.")] = None,
    adjusted: Annotated[
        bool,
        typer.Option(
            "--adjusted",
            help="Take off what chance gives a column with many levels: for information_gain, cfs, "
            "consistency and mrmr.",
        ),
    ] = False,
    save: Annotated[
        Path | None, typer.Option(help="Write the selection as JSON, for --apply.")
    ] = None,
    apply: Annotated[
        Path | None,
        typer.Option(help="Choose nothing, and write the file's columns that a selection keeps."),
    ] = None,
    *,
    open_file: Opener,
) -> None:
    """Choose the columns that tell most about the target, and print them with their scores."""
    check_destinations([file, apply], output=output, plot=plot, save=save)
    from fastmeta.engine.dataset import as_dataset, schema_of
    from fastmeta.ops.subsets.splits import read_groups
    from fastmeta.ops.weights import read_weights
    from fastmeta.selection import ranking
    from fastmeta.selection.applying import numbered_names, write_columns
    from fastmeta.selection.saved import SavedSelection

    new_file = table_file(output)
    if is_stdout(save):
        raise ValueError("--save needs a file's name. --format json prints the chosen columns.")
    given: dict[str, Any] = {
        "k": k,
        "threshold": threshold,
        "estimator": estimator and estimator.replace("-", "_"),
        "scoring": scoring,
        "cv": cv,
        "groups": groups,
        "population_size": population_size,
        "n_generations": n_generations,
        "tolerance": tolerance,
        "sample_weight": sample_weight,
        "time_limit": time_limit,
        "direction": direction,
        "adjusted": adjusted or None,
        "keep": require or None,
    }
    if apply is not None:
        given["method"] = None if method == _DEFAULT_METHOD else method
        given |= {"bins": bins, "plot": plot, "save": save, "format": format}
        for flag in (flag_of(name) for name in given if given[name] is not None):
            raise ValueError(f"--apply chooses nothing, so it takes no {flag}. Leave it out.")
        return _apply(apply, file, open_file, new_file, target, keep, categorical, ignore)
    if plot is not None:
        from fastmeta.plot.canvas import check_picture

        check_picture(plot)
    method = method.lower().replace("-", "_")
    search = find_search(method, **given)
    ranking.check_limits(k, threshold)
    if target is None and method != "fractal":
        raise ValueError(f"--method {method} needs a --target. Only fractal does without one.")

    opened = open_file(file, unused := [*(ignore or ()), *(keep or ())])
    table = opened.table
    label, kept, nominal = find_positions(table, target=target, keep=keep, categorical=categorical)
    used = find_names(table, target=target, groups=groups, sample_weight=sample_weight)
    opened.warn(unused=set(opened.names_of(unused)).difference(used))
    dataset = as_dataset(
        table,
        target,
        task="regression" if (task, estimator) == ("auto", "ridge") else task,
        categorical=categorical,
        ignore=[*unused, *filter(None, [groups, sample_weight])],
        progress=True,
    )
    options: dict[str, Any] = {"bins": bins, "backend": backend, "random_state": random_state}
    options["progress"] = True
    weights = read_weights(table, sample_weight)
    if search is None:
        options |= {"adjusted": adjusted, "sample_weight": weights}
        ranker = ranking.RANKERS[method]
        scores, chosen = ranking.rank_and_choose(ranker, dataset, k, threshold, **options)
        order = ranking.best_first(scores)
        ranking.warn_of_identifiers(dataset, chosen)
    else:
        of_fit = {"groups": read_groups(table, groups), "sample_weight": weights}
        scores, chosen, order = run_search(search, dataset, of_fit, **options)

    attributes, names = schema_of(dataset).roles.attributes, dataset.feature_names
    rows = [(names[j], float(scores[j])) for j in order if chosen[j]]
    columns = sorted({*attributes[chosen].tolist(), *label, *kept})
    places_of = {"columns": columns, "target": label, "copied": kept, "categorical": nominal}
    header = table.column_names
    named = {role: [header[k] for k in places] for role, places in places_of.items()}
    selection = SavedSelection(
        **named, numbered=numbered_names(opened), method=method, scores=dict(rows)
    )
    if output is not None:
        write_columns(opened, selection, new_file, progress=new_file is not None)
    if save is not None:
        emit(selection.to_json(), save)
    if plot is not None and method in WITH_CURVE:
        from fastmeta.plot import canvas, selection_curve

        canvas.save(selection_curve(search, ax=canvas.detached_axes()), plot)
    elif plot is not None:
        from fastmeta.plot import bars

        bars.save_bars(bars.Bars(scores, method, names, chosen), plot)
    text = _render(rows, format)
    if is_stdout(output):
        sys.stderr.write(text)
    else:
        emit(text, None)


def _apply(
    path: Path,
    file: Path,
    open_file: Opener,
    output: Path | None,
    target: str | None,
    keep: list[str] | None,
    categorical: list[str] | None,
    ignore: list[str] | None,
) -> None:
    from fastmeta.cli.listings import read_selection
    from fastmeta.data.tables import open_quietly
    from fastmeta.selection.applying import fitted_to, write_columns

    opened = open_quietly(file, open_file.options, stream=True, bar=True, lenient=True)
    saved = read_selection(path, (table := opened.table).column_names)
    label, nominal = find_names(table, target=target), find_names(table, categorical=categorical)
    kept = find_names(table, keep=keep)
    selection = fitted_to(opened, saved, path, kept, ignore or (), label, nominal)
    write_columns(opened, selection, output, progress=output is not None)


def _render(rows: list[tuple[str, float]], format: Format | None) -> str:
    if format in (Format.json, Format.jsonl):
        return as_json([{"column": name, "score": strict_float(x)} for name, x in rows], format)
    if format is Format.csv:
        return as_csv([("column", "score"), *rows])
    return as_table([("column", "score"), *((name, f"{x:.6g}") for name, x in rows)], numeric=True)
