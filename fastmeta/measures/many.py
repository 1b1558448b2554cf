"""Many tables, a row each."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import closing
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

from fastmeta.engine.dataset import Dataset
from fastmeta.errors import BAD_INPUT, unknown_name
from fastmeta.measures.aggregates import DEFAULT_SUMMARY
from fastmeta.measures.characterize import characterize
from fastmeta.measures.choice import Chosen, choose, expected_keys
from fastmeta.measures.limits import Limits
from fastmeta.measures.parts import TYPING, Parts
from fastmeta.measures.processes import is_small, on_all_cores
from fastmeta.progress import Progress, reporter
from fastmeta.summaries.rows.excerpt import Excerpt


def characterize_many(
    datasets: Iterable[Any] | Mapping[Any, Any],
    *,
    on_error: str = "raise",
    progress: Progress = None,
    by: Any = None,
    window: int | None = None,
    **options: Any,
) -> Any:
    """Characterise several tables, and return a ``pyarrow.Table`` with a row for each.

    Parameters
    ----------
    datasets : iterable, or mapping from name to item
        An item is an ``(X, y)`` pair, a dict of arguments to ``characterize`` (with a ``name`` if
        you like), or an ``X`` alone. With ``by`` or ``window``, it is one table.
    on_error : "raise", "record" or "skip"
        For a table that is bad input: stop, keep a row of nulls with the message under ``error``,
        or leave the row out.
    by : a column's name or position, a list of names, or a value for each row; optional
        A row for each group, in sorted order. The columns that form the groups are not measured.
    window : int, optional
        A row for each run of so many rows, within each group if there are groups. The last run
        may be shorter.
    **options
        Arguments to ``characterize`` that all items share.

    Returns
    -------
    pyarrow.Table
        ``name``, the measures, ``notes`` and ``error``. After Ctrl-C, the rows done so far are
        the ``rows_done`` of the ``KeyboardInterrupt``.

    Examples
    --------
    >>> import fastmeta as fm
    >>> pairs = [([[1.0], [2.0]], [0, 1]), ([[1.0], [2.0], [4.0]], [0, 1, 1])]
    >>> fm.characterize_many(pairs)["balance"].to_pylist()
    [1.0, 0.5]
    >>> table = {"month": [1, 1, 2], "x": [0.5, 1.5, 4.0]}
    >>> fm.characterize_many(table, by="month", measures="n_examples")["n_examples"].to_pylist()
    [2.0, 1.0]
    """
    if on_error not in (choices := ("raise", "record", "skip")):
        raise unknown_name("on_error", on_error, choices)
    for option in "measures", "summary":
        if isinstance(options.get(option), Iterator):  # Every table needs them again.
            options[option] = list(options[option])
    chosen = choose(options.get("measures", "core"), options.get("summary", DEFAULT_SUMMARY))
    Limits.of(options.get("time_limit"), options.get("sample"))
    if by is None and window is None:
        named = datasets.items() if isinstance(datasets, Mapping) else ((None, d) for d in datasets)
        jobs = (_job(name, item, number, options) for number, (name, item) in enumerate(named))
        total = len(datasets) if isinstance(datasets, Sized) else 0
    else:
        typing = {key: options.pop(key) for key in TYPING if key in options}
        parts = Parts(datasets, by, window, typing, options.get("backend"))
        jobs, total = (_Job(name, {**options, "X": part}) for name, part in parts), len(parts)

    rows: list[dict[str, Any]] = []
    results = on_all_cores(partial(_row, on_error == "raise"), jobs, total, _may_send)
    try:
        with reporter(progress, "characterize") as report, closing(results):
            for done, row in enumerate(results, 1):
                rows += [] if on_error == "skip" and "error" in row else [row]
                report(done, max(total, done))
    except KeyboardInterrupt as interrupt:
        interrupt.rows_done = _table(rows, chosen)  # type: ignore[attr-defined]
        raise
    return _table(rows, chosen)


class _Job(NamedTuple):
    name: str
    arguments: dict[str, Any]


def _job(name: Any, item: Any, number: int, options: dict[str, Any]) -> _Job:
    arguments = {**options, **_arguments(item, number)}
    path = arguments["X"] if isinstance(arguments["X"], str | os.PathLike) else None
    names = name, arguments.pop("name", None), path, number
    return _Job(str(next(name for name in names if name is not None)), arguments)


def _may_send(job: _Job) -> bool:
    """A user's function, or a generator of random numbers, has a state that must stay here."""
    arguments = job.arguments
    table, wanted = arguments["X"], arguments.get("measures", "core")
    return (
        is_small(table.values if isinstance(table, Excerpt) else table)
        and isinstance(wanted, str | list | tuple)
        and all(isinstance(one, str) for one in wanted)
        and isinstance(arguments.get("random_state"), Integral | None)
        and not arguments.get("progress")
        and arguments.get("backend") in (None, "auto", "cpu")
    )


def _row(raises: bool, job: _Job) -> dict[str, Any]:
    table = job.arguments["X"]
    try:
        table = Dataset(table.as_source()) if isinstance(table, Excerpt) else table
        profile = characterize(**{**job.arguments, "X": table})
    except BAD_INPUT as error:
        if raises:
            error.add_note(f"In data set {job.name!r}.")
            raise
        return {"name": job.name, "error": str(error)}
    return {"name": job.name, **profile, "notes": join_notes(profile.notes) or None}


def _table(rows: list[dict[str, Any]], chosen: list[Chosen]) -> Any:
    import pyarrow as pa

    words = "name", "notes", "error"
    keys = dict.fromkeys(key for row in rows for key in row if key not in words)
    name, *last = ((word, pa.string()) for word in words)
    fields = [(key, pa.float64()) for key in expected_keys(chosen, keys)]
    return pa.Table.from_pylist(rows, pa.schema([name, *fields, *last]))


def join_notes(notes: Mapping[str, str]) -> str:
    return " ".join(f"{subject}: {note}" for subject, note in notes.items())


def _arguments(item: Any, number: int) -> dict[str, Any]:
    if isinstance(item, Mapping):
        if "X" not in item:
            raise ValueError(f'Data set {number} is a dict of arguments, but has no "X".')
        return dict(item)
    if isinstance(item, tuple) and len(item) == 2:
        return {"X": item[0], "y": item[1]}
    return {"X": item}
