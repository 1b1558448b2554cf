"""The options that every command with an input file shares: its dialect, and where it is read."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Annotated, Any, TypeAlias

import typer

from fastmeta.errors import missing_extra

Opener: TypeAlias = Callable[..., Any]
"""Gives a path's Arrow table, or a ``FileStream`` if the file is large or meant for a cluster.

A terminal shows the reading of a large text file, unless the caller passes ``bar=False``.
"""

CONNECT_SECONDS = 10

_DIALECT = "Reading files (detected unless given)"
_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "input_format": (str, "--input-format", "csv, arff or parquet."),
    "encoding": (str, "--encoding", "Such as utf-8, cp1251 or shift-jis."),
    "delimiter": (str, "--delimiter", "Between fields: a character, tab, or space for any run."),
    "quote": (str, "--quote", "The quote character; '' if quotes are plain text."),
    "escaped": (bool, "--escaped/--doubled", 'How a quote in a value is written: \\" or "".'),
    "decimal": (str, "--decimal", "The decimal mark: a point or a comma."),
    "header": (bool, "--header/--no-header", "Whether the first row names the columns."),
    "skip_rows": (int, "--skip-rows", "Lines to pass over at the start."),
    "skip_footer": (int, "--skip-footer", "Rows to leave out at the end; 0 keeps totals."),
    "missing": (list[str], "--missing", "Stands for no value, in place of ? and NA; repeatable."),
    "dayfirst": (bool, "--dayfirst/--monthfirst", "How to read 01/02/2024."),
    "text": (list[str], "--text", "A column to keep as text; repeatable."),
}


def _parameter(name: str, kind: Any, flag: str, help: str, panel: str) -> inspect.Parameter:
    option = typer.Option(flag, help=help, rich_help_panel=panel, show_default=False)
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


_PARAMETERS = [
    *(_parameter(name, *details, _DIALECT) for name, details in _OPTIONS.items()),
    _parameter(
        "scheduler",
        str,
        "--scheduler",
        "The address of a Dask scheduler. Its workers must see the files at the same paths.",
        "Cluster",
    ),
]


@contextmanager
def _connected(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("--scheduler", "Dask", "dask") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"No Dask scheduler answers at {address!r} ({error}). Give the address that "
            "`dask scheduler` prints, such as tcp://host:8786."
        ) from None
    with client:
        if not client.nthreads():
            from fastmeta.cli.output import complain

            complain("the scheduler has no workers yet; waiting for one")
        yield


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options to a command, and passes it an ``Opener`` for them as ``open_table``."""
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "open_table"]

    @wraps(command)
    def run(*, scheduler: str | None, **arguments: Any) -> None:
        from fastmeta.data.files.options import checked_options
        from fastmeta.data.tables import open_table

        given = {name: arguments.pop(name) for name in _OPTIONS}
        given["format"] = given.pop("input_format")
        options = checked_options({name: value for name, value in given.items() if value != []})
        opener = partial(open_table, options=options, on_cluster=scheduler is not None, bar=True)
        with _connected(scheduler):
            command(**arguments, open_table=opener)

    signature = inspect.Signature([*own, *_PARAMETERS])
    run.__signature__ = signature  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in signature.parameters.values()}
    return run
