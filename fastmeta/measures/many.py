"""Many tables, a row each."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any

from fastmeta.errors import BAD_INPUT, unknown_name
from fastmeta.measures.aggregates import DEFAULT_SUMMARY
from fastmeta.measures.characterize import characterize
from fastmeta.measures.choice import choose, expected_keys
from fastmeta.progress import Progress, reporter


def characterize_many(
    datasets: Iterable[Any] | Mapping[Any, Any],
    *,
    on_error: str = "raise",
    progress: Progress = None,
    **options: Any,
) -> Any:
    """Characterise several tables, and return a ``pyarrow.Table`` with a row for each.

    Parameters
    ----------
    datasets : iterable, or mapping from name to item
        An item is an ``(X, y)`` pair, a dict of arguments to ``characterize`` (with a ``name`` if
        you like), or an ``X`` alone.
    on_error : "raise", "record" or "skip"
        For a table that is bad input: stop, keep a row of nulls with the message under ``error``,
        or leave the row out.
    **options
        Arguments to ``characterize`` that all items share.

    Returns
    -------
    pyarrow.Table
        ``name``, the measures, ``notes`` and ``error``.

    Examples
    --------
    >>> import fastmeta as fm
    >>> pairs = [([[1.0], [2.0]], [0, 1]), ([[1.0], [2.0], [4.0]], [0, 1, 1])]
    >>> fm.characterize_many(pairs)["balance"].to_pylist()
    [1.0, 0.5]
    """
    import pyarrow as pa

    if on_error not in (choices := ("raise", "record", "skip")):
        raise unknown_name("on_error", on_error, choices)
    for option in "measures", "summary":
        if isinstance(options.get(option), Iterator):  # Every table needs them again.
            options[option] = list(options[option])
    chosen = choose(options.get("measures", "core"), options.get("summary", DEFAULT_SUMMARY))
    named = datasets.items() if isinstance(datasets, Mapping) else ((None, d) for d in datasets)
    total = len(datasets) if isinstance(datasets, Sized) else 0
    rows, keys = [], dict[str, None]()
    with reporter(progress, "characterize") as report:
        for number, (name, item) in enumerate(named):
            arguments = {**options, **_arguments(item, number)}
            path = arguments["X"] if isinstance(arguments["X"], str | os.PathLike) else None
            names = name, arguments.pop("name", None), path, number
            row: dict[str, Any] = {"name": str(next(n for n in names if n is not None))}
            try:
                profile = characterize(**arguments)
            except BAD_INPUT as error:
                if on_error == "raise":
                    error.add_note(f"In data set {row['name']!r}.")
                    raise
                rows += [{**row, "error": str(error)}] if on_error == "record" else []
            else:
                keys |= dict.fromkeys(profile)
                rows.append({**row, **profile, "notes": join_notes(profile.notes) or None})
            report(number + 1, max(total, number + 1))
    fields = [(name, pa.float64()) for name in expected_keys(chosen, keys)]
    text = pa.string()
    return pa.Table.from_pylist(
        rows, pa.schema([("name", text), *fields, ("notes", text), ("error", text)])
    )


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
