"""The main job: a table in, its measures out."""

from collections.abc import Iterable
from functools import lru_cache, partial
from typing import Any

from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import as_dataset, compute, schema_of
from fastmeta.engine.scheduler import Summaries, Summary
from fastmeta.measures.attributes import attribute_columns
from fastmeta.measures.profile import Profile
from fastmeta.measures.registry import Measure, Noted, select_measures, undefined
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
    measures: str | Iterable[str] = "core",
    task: str = "auto",
    categorical: ColumnKeys = None,
    ignore: ColumnKeys = None,
    bins: int | None = None,
    backend: str | None = None,
    progress: Progress = None,
) -> Profile:
    """Compute the meta-features of a table.

    Parameters
    ----------
    X : array, data frame, sparse matrix, path or Dataset
        NaN, None, NA, null and infinity are missing values.
    y : labels, or a column's name or position, optional
        Rows without a label are dropped. Without classes, the measures that need them are NaN.
    measures : str or list of str
        Names of measures or groups; see ``list_measures``.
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

    Examples
    --------
    >>> import fastmeta as fm
    >>> profile = fm.characterize([[1.0, 2.0], [2.0, 4.0], [3.0, 6.0]], ["a", "a", "b"])
    >>> round(profile["mean_correlation"], 6), profile["balance"]
    (1.0, 0.5)
    """
    chosen = select_measures(measures)
    dataset = as_dataset(X, y, task=task, categorical=categorical, ignore=ignore, progress=progress)
    job = partial(_profile, chosen, choose_bins(bins, schema_of(dataset).n_rows))
    return compute(
        dataset,
        job,
        name="characterize",
        backend=backend,
        progress=progress,
        rereads=True,
        uses_blas=False,
    )


@lru_cache(maxsize=1024)
def _with_bins(summaries: tuple[Summary[Any], ...], bins: int) -> tuple[Summary[Any], ...]:
    return tuple(summary.given(bins=bins) for summary in summaries)


def _profile(chosen: list[Measure], bins: int, data: Summaries) -> Profile:
    target = data.schema.target
    uses = {
        measure.info.name: _with_bins(measure.uses, bins)
        for measure in chosen
        if target.classes or not measure.info.needs_classes
    }
    data.compute(summary for summaries in uses.values() for summary in summaries)

    why = "the target is continuous" if target.task else "no target was given"
    values, notes = {}, _data_notes(data)
    for measure in chosen:
        name = measure.info.name
        if name in uses:
            value = measure.formula(*(data.known[summary] for summary in uses[name]))
        else:
            value = undefined(f"Needs classes, but {why}.")
        if isinstance(value, Noted):
            value, notes[name] = value
        values[name] = float(value)

    # Only these small summaries outlive the call: the profile must not keep the input alive.
    described = _with_bins((moments, binned, information, fisher_ratios), bins)
    kept = {summary: data.known[summary] for summary in described if summary in data.known}
    settings = {"task": target.task, "bins": bins, "version": __version__}
    columns = partial(attribute_columns, data.schema, kept, bins)
    return Profile(values, notes, data.backend.name, settings, columns)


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
