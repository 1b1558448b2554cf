"""The main job: a table in, its measures out."""

import math
from collections.abc import Iterable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import as_dataset, schema_of
from fastmeta.engine.scheduler import Summaries, Summary
from fastmeta.measures import custom
from fastmeta.measures.aggregates import (
    DEFAULT_SUMMARY,
    average_rank,
    keys_of,
    needs_values,
    summarise,
    summarise_digest,
)
from fastmeta.measures.attributes import attribute_columns
from fastmeta.measures.choice import Chosen, Wanted, choose, duplicate
from fastmeta.measures.evaluation import Task, evaluate
from fastmeta.measures.limits import Limits
from fastmeta.measures.profile import Profile
from fastmeta.measures.registry import Measure
from fastmeta.measures.values import Noted, Rank, Value
from fastmeta.options import as_seed
from fastmeta.progress import Progress
from fastmeta.summaries.digest import Digest
from fastmeta.summaries.information import information
from fastmeta.summaries.moments import moments
from fastmeta.summaries.quantiles.bins import binned, choose_bins
from fastmeta.summaries.separation import fisher_ratios
from fastmeta.version import __version__

NO_VALUE = "None of its values is defined."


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
    time_limit: float | None = None,
    sample: int | float | None = None,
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
        "kurtosis", "quantiles", "histogram", "powersum", "pnorm", or "all" of these. Undefined
        values are left out.
    random_state : int, Generator or None
        For the measures that draw random numbers, and for ``sample``.
    time_limit : seconds, optional
        Costly measures run from the cheapest up. One that cannot end in time is NaN, with a note.
        Without a limit, one that would take a core over an hour is refused before it starts.
    sample : int or float, optional
        The costly measures of rows see only so many of them, or this share, and say so in a note.
        The classes keep their proportions. All other measures stay exact.

    Examples
    --------
    >>> import fastmeta as fm
    >>> profile = fm.characterize([[1.0, 2.0], [2.0, 4.0], [3.0, 6.0]], ["a", "a", "b"])
    >>> round(profile["mean_correlation"], 6), profile["balance"]
    (1.0, 0.5)
    """
    chosen = choose(measures, summary)
    seed, limits = as_seed(random_state), Limits.of(time_limit, sample)
    dataset = as_dataset(X, y, task=task, categorical=categorical, ignore=ignore, progress=progress)
    schema = schema_of(dataset)
    # A remembered plan would keep a user's function alive.
    is_own = not isinstance(measures, str) and any(
        one.measure.group == custom.GROUP for one in chosen
    )
    plan = _plan if is_own else _remembered_plan
    call = plan(tuple(chosen), schema.target.task, choose_bins(bins, schema.n_rows), seed)
    finish = partial(_profile, call, limits)
    return evaluate(dataset, call.tasks, limits, finish, backend=backend, progress=progress)


class _Call(NamedTuple):
    chosen: list[Chosen]
    tasks: list[Task]
    bins: int
    seed: int
    is_random: bool
    described: list[Summary[Any]]
    """The small summaries behind ``Profile.attributes``."""


def _plan(wanted: tuple[Chosen, ...], task: str | None, bins: int, seed: int) -> _Call:
    options = {"bins": bins, "random_state": seed, "as_pymfe": False}
    options["whole"] = any(needs_values(own) for own in {one.summary for one in wanted})
    applying = {one.measure for one in wanted if one.measure.task in (None, task)}
    chosen = [one for one in wanted if not one.optional or one.measure in applying]
    tasks = [Task(one.measure, options, one.optional) for one in chosen]
    is_random = any("random_state" in measure.options for measure in applying)
    described: list[Summary[Any]] = [moments, binned, information, fisher_ratios]
    return _Call(chosen, tasks, bins, seed, is_random, [one.given(bins=bins) for one in described])


_remembered_plan = lru_cache(maxsize=64)(_plan)


def _profile(call: _Call, limits: Limits, data: Summaries, results: list[Value]) -> Profile:
    schema, notes = data.schema, _data_notes(data)
    values: dict[str, float] = {}
    for (measure, summary, _), result in zip(call.chosen, results, strict=True):
        for key, number, note in _entries(measure, summary, result):
            if key in values:
                raise duplicate(key)
            values[key] = number
            if note:
                notes[key] = note

    # Only these small summaries outlive the call: the profile must not keep the input alive.
    kept = {summary: data.known[summary] for summary in call.described if summary in data.known}
    settings = {"task": schema.target.task, "bins": call.bins, "version": __version__}
    settings |= limits.settings
    if limits.sample or call.is_random:
        settings["random_state"] = call.seed
    columns = partial(attribute_columns, schema, kept, call.bins)
    return Profile(values, notes, data.backend.name, settings, columns)


def _entries(
    measure: Measure, summary: tuple[str, ...], given: Value
) -> list[tuple[str, float, str]]:
    """Each key, value and note that a measure adds to a profile."""
    if not measure.vector and isinstance(given, (float, int)) and math.isfinite(given):
        return [(measure.name, float(given), "")]
    value, note = given if isinstance(given, Noted) else (given, "")
    results: Iterable[tuple[float, str]]
    if isinstance(value, Rank):
        scores = [[number for number, _ in summarise(one, summary)] for one in value.vectors]
        ranks = average_rank(np.array(scores), value.place).tolist()
        results = [(rank, "" if rank == rank else "A score is undefined.") for rank in ranks]
    elif isinstance(value, Digest):
        results = summarise_digest(value, summary)
    elif measure.vector or isinstance(value, np.ndarray):
        if isinstance(value, float) and value != value:  # Not even its count is known.
            return [(key, value, note or NO_VALUE) for key in keys_of(measure.name, summary)]
        results = summarise(np.ravel(value), summary)
    else:
        if not (note or math.isfinite(value)):
            note = f"Its function gave {value}."
        return [(measure.name, float(value), note)]
    keyed = zip(keys_of(measure.name, summary), results, strict=True)
    return [(key, number, f"{note} {why}".strip()) for key, (number, why) in keyed]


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
