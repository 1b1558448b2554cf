"""The options that every command with an input file shares: its dialect, and where it is read."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fastmeta.errors import missing_extra

if TYPE_CHECKING:
    from fastmeta.data.files import ReadOptions
    from fastmeta.data.tables import OpenFile

CONNECT_SECONDS = 10

_DIALECT = "Reading files (detected unless given)"
_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "input_format": (str, "--input-format", "csv, arff, parquet, libsvm or excel."),
    "sheet": (str, "--sheet", "Of a workbook, by name."),
    "encoding": (str, "--encoding", "Such as utf-8, cp1251 or shift-jis."),
    "delimiter": (str, "--delimiter", "Between fields: a character, tab, or space for any run."),
    "quote": (str, "--quote", "The quote character; '' if quotes are plain text."),
    "escaped": (bool, "--escaped/--doubled", 'How a quote in a value is written: \\" or "".'),
    "decimal": (str, "--decimal", "The decimal mark: a point or a comma."),
    "header": (bool, "--header/--no-header", "Whether the first row names the columns."),
    "header_rows": (int, "--header-rows", "How many rows together name the columns."),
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


@dataclass(frozen=True)
class Opener:
    options: "ReadOptions"
    scheduler: str | None

    def __call__(self, path: Path, unused: Any, *, bar: bool = True) -> "OpenFile":
        """``unused`` columns may be unclear. The caller gives the reader's warnings."""
        from fastmeta.data.tables import open_quietly

        on_cluster = self.scheduler is not None
        return open_quietly(path, self.options, on_cluster=on_cluster, bar=bar, ignore=unused)

    def table(self, path: Path, ignore: Any, *, bar: bool = True) -> Any:
        """With the reader's warnings, but for those about the columns to ``ignore``."""
        opened = self(path, ignore, bar=bar)
        opened.warn(opened.names_of(ignore))
        return opened.table

    def flags(self) -> list[str]:
        """What makes another command read in the same way."""
        words = ["--scheduler", self.scheduler] if self.scheduler else []
        for name, value in self.options.items():
            flag = _OPTIONS["input_format" if name == "format" else name][1]
            if isinstance(value, bool):
                words.append(flag.split("/")[not value])
            else:
                for one in value if isinstance(value, tuple) else [value]:
                    words += [flag, "tab" if (name, one) == ("delimiter", "\t") else str(one)]
        return words


def find_positions(table: Any, **keys: Iterable[str] | str | None) -> list[list[int]]:
    """The columns that each option names."""
    from fastmeta.data.frames import as_frame
    from fastmeta.data.lazy import is_stream
    from fastmeta.data.roles import find_columns

    frame = table.example() if is_stream(table) else as_frame(table)
    return [find_columns(frame, own, f"--{option}") for option, own in keys.items()]


def find_names(table: Any, **keys: Iterable[str] | str | None) -> list[str]:
    """The names of the columns that any of the options name."""
    names = table.column_names
    return [names[k] for own in find_positions(table, **keys) for k in own]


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
    """Adds the options to a command, and passes it an ``Opener`` for them as ``open_file``."""
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "open_file"]

    @wraps(command)
    def run(*, scheduler: str | None, **arguments: Any) -> None:
        from fastmeta.data.files.options import checked_options

        given = {name: arguments.pop(name) for name in _OPTIONS}
        given["format"] = given.pop("input_format")
        options = checked_options({name: value for name, value in given.items() if value != []})
        with _connected(scheduler):
            command(**arguments, open_file=Opener(options, scheduler))

    signature = inspect.Signature([*own, *_PARAMETERS])
    run.__signature__ = signature  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in signature.parameters.values()}
    return run
