"""``fastmeta measures`` and ``fastmeta warmup``."""

import json
from typing import Annotated

import typer

from fastmeta.cli.output import as_csv, as_table, emit
from fastmeta.cli.profiles import Format
from fastmeta.config import cache_directory, cache_obstacle


def measures(
    format: Annotated[Format, typer.Option(help="How to write the list.")] = Format.table,
) -> None:
    """List the measures, with their groups and definitions."""
    from fastmeta.measures.registry import list_measures

    found = list_measures()
    rows = [("name", "group", "definition"), *(info[:3] for info in found)]
    if format is Format.json:
        emit(json.dumps([info._asdict() for info in found], indent=2) + "\n", None)
    else:
        emit(as_csv(rows) if format is Format.csv else as_table(rows), None)


def warmup(
    backend: Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.")] = None,
) -> None:
    """Compile every kernel now, so that no later call has to wait."""
    from fastmeta.compilation import warmup as compile_all

    compile_all(backend=backend, progress=True)
    outlook = cache_obstacle() or f"The CPU's are cached in {cache_directory()}"
    emit(f"The kernels are compiled. {outlook}\n", None)
