"""The main job: a table in, its measures out."""

import math
from collections.abc import Iterable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from fastmeta.data.roles import ColumnKeys
from fastmeta.data.source import Schema
from fastmeta.engine.dataset import as_dataset, compute, schema_of
from fastmeta.engine.scheduler import Summaries, Summary
from fastmeta.measures import custom
from fastmeta.measures.aggregates import DEFAULT_SUMMARY, keys_of, summarise
from fastmeta.measures.attributes import attribute_columns
from fastmeta.measures.choice import Chosen, Wanted, choose, duplicate
from fastmeta.measures.costs import LINEAR
from fastmeta.measures.profile import Profile
from fastmeta.measures.registry import CLASSES, Measure
from fastmeta.measures.values import Noted, Value, undefined
from fastmeta.options import as_seed
from fastmeta.progress import Progress
from fastmeta.summaries.information import information
from fastmeta.summaries.moments import moments
from fastmeta.summaries.quantiles.bins import binned, choose_bins
from fastmeta.summaries.separation import fisher_ratios
from fastmeta.version import __version__


def characterize(
    X: Any,
    y: Any = None,
    *,
    measures: Wanted = "core",
    task: str = "auto",
    categorical: ColumnKeys = None,
    ignore: ColumnKeys = None,
    bins: int | None = None,
    backend: str | None = None,
    progress: Progress = None,
    summary: str | Iterable[str] = DEFAULT_SUMMARY,
    random_state: Any = 0,
) -> Profile:
    """Compute the meta-features of a table.

    Parameters
    ----------
    X : array, data frame, sparse matrix, path or Dataset
        NaN, None, NA, null and infinity are missing values.
    y : labels, or a column's name or position, optional
        Rows without a label are dropped. Without classes, the measures that need them are NaN.
    measures : str, measure, or a list of them
        Names of measures, keys or groups (see ``list_measures``), and your own from ``measure``.
        "all" is the core group, and every other measure that applies to the target.
    task : "auto", "classification" or "regression"
        Under "auto", a numeric target is continuous if it is not all whole numbers, or has more
        than 50 and more than sqrt(N) distinct values.
    categorical, ignore : names, positions or a boolean mask, optional
        Numeric columns to treat as qualitative, and columns to leave out.
    bins : int, optional
        For the information measures. By default the cube root of N, within 2..255.
    backend : "auto", "cpu", "cuda" or "cuda:N", optional
        By default the configured one.
    progress : bool or callable(done, total), optional
    summary : str or list of str
        What a measure with several values is reduced to, as in "skewness.mean": "mean", "sd",
        "var", "min", "max", "median", "range", "iq_range", "sum", "count", "skewness",
        "kurtosis", "quantiles" or "histogram". Undefined values are left out.
    random_state : int, Generator or None
        For the measures that draw random numbers.

    Examples
    --------
    >>> import fastmeta as fm
    >>> profile = fm.characterize([[1.0, 2.0], [2.0, 4.0], [3.0, 6.0]], ["a", "a", "b"])
    >>> round(profile["mean_correlation"], 6), profile["balance"]
    (1.0, 0.5)
    """
    chosen = choose(measures, summary)
    seed = as_seed(random_state)
    dataset = as_dataset(X, y, task=task, categorical=categorical, ignore=ignore, progress=progress)
    schema = schema_of(dataset)
    chosen = [one for one in chosen if not one.optional or _applies(one.measure, schema)]
    options = {"bins": choose_bins(bins, schema.n_rows), "random_state": seed}
    # A user's function runs on the host, so it is no reason to start a GPU.
    built_in = [one for one in chosen if one.measure.group != custom.GROUP]
    seconds = LINEAR.seconds(schema) + _seconds_beyond_passes(built_in, schema)
    return compute(
        dataset,
        partial(_profile, chosen, options),
        name="characterize",
        backend=backend,
        progress=progress,
        seconds_per_value=seconds / (schema.n_rows * schema.n_attributes),
        rereads=True,
        uses_blas=any(one.measure.cost is not LINEAR for one in built_in),
    )


def _applies(measure: Measure, schema: Schema) -> bool:
    return measure.task is None or measure.task == schema.target.task


def _seconds_beyond_passes(chosen: list[Chosen], schema: Schema) -> float:
    costly = (one.measure for one in chosen if one.measure.cost is not LINEAR)
    costs = dict.fromkeys(measure.cost for measure in costly if _applies(measure, schema))
    return sum(cost.seconds(schema) for cost in costs)


@lru_cache(maxsize=1024)
def _bound(summaries: tuple[Summary[Any], ...], **options: Any) -> tuple[Summary[Any], ...]:
    return tuple(summary.given(**options) for summary in summaries)


def _profile(chosen: list[Chosen], options: dict[str, Any], data: Summaries) -> Profile:
    schema = data.schema
    uses = {
        measure: _bound(measure.uses, **options)
        for measure, _, _ in chosen
        if _applies(measure, schema)
    }
    values: dict[str, float] = {}
    with data.expecting(_seconds_beyond_passes(chosen, schema)):
        data.compute(summary for summaries in uses.values() for summary in summaries)
        notes = _data_notes(data)
        for measure, summary, _ in chosen:
            if measure in uses:
                own = {name: options[name] for name in measure.own_options}
                value = measure.formula(*(data.known[used] for used in uses[measure]), **own)
            else:
                value = _lacking_target(measure, schema)
            for key, number, note in _entries(measure, summary, value):
                if key in values:
                    raise duplicate(key)
                values[key] = number
                if note:
                    notes[key] = note

    # Only these small summaries outlive the call: the profile must not keep the input alive.
    described = _bound((moments, binned, information, fisher_ratios), **options)
    kept = {summary: data.known[summary] for summary in described if summary in data.known}
    settings = {"task": schema.target.task, "bins": options["bins"], "version": __version__}
    if any("random_state" in measure.options for measure in uses):
        settings["random_state"] = options["random_state"]
    columns = partial(attribute_columns, schema, kept, options["bins"])
    return Profile(values, notes, data.backend.name, settings, columns)


def _lacking_target(measure: Measure, schema: Schema) -> Noted:
    needed = "classes" if measure.task == CLASSES else "a continuous target"
    given = {None: "no target was given", CLASSES: "the target holds classes"}
    why = given.get(schema.target.task, "the target is continuous")
    return undefined(f"Needs {needed}, but {why}.")


def _entries(
    measure: Measure, summary: tuple[str, ...], given: Value
) -> list[tuple[str, float, str]]:
    """Each key, value and note that a measure adds to a profile."""
    value, note = given if isinstance(given, Noted) else (given, "")
    if measure.vector or isinstance(value, np.ndarray):
        results = zip(
            keys_of(measure.name, summary), summarise(np.ravel(value), summary), strict=True
        )
        return [(key, number, note or why) for key, (number, why) in results]
    if not (note or math.isfinite(value)):
        note = f"Its function gave {value}."
    return [(measure.name, float(value), note)]


def _data_notes(data: Summaries) -> dict[str, str]:
    schema, notes = data.schema, list(data.schema.notes)
    for name in schema.names(schema.identifiers[:5]):
        notes.append(f"Column {name!r} has a level for each row, as an identifier has.")
    if (stats := data.known.get(moments)) is not None:
        for chosen, remark in (
            (stats.infinite > 0, "Infinity was taken as missing in"),
            (stats.count == 0, "Empty, so left out of the statistics:"),
            (stats.minimum == stats.maximum, "Constant, so left out of the statistics:"),
        ):
            if chosen.any():
                notes.append(f"{remark} {schema.list_quantitative(chosen)}.")
    return {"data": " ".join(notes)} if notes else {}
