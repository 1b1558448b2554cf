"""``fastmeta measures`` and ``fastmeta warmup``."""

from typing import Annotated

import typer

from fastmeta.cli.options import Backend, Format, TextFormat
from fastmeta.cli.output import as_csv, as_json, as_table, emit
from fastmeta.config import cache_directory, cache_obstacle


def measures(
    format: TextFormat = None,
    names: Annotated[
        list[str] | None, typer.Argument(help="Measures or groups, or all; by default core.")
    ] = None,
    costs: Annotated[bool, typer.Option("--costs", help="Add how each one's time grows.")] = False,
) -> None:
    """List the measures, with their groups and definitions."""
    from fastmeta.measures.choice import list_measures

    found = list_measures(names or "core")
    rows: list[tuple[str, ...]] = [("name", "group", "definition"), *(info[:3] for info in found)]
    records = [info._asdict() for info in found]
    if costs:
        for record, info in zip(records, found, strict=True):
            record["cost"] = info.cost
        cells = "cost", *(info.cost for info in found)
        rows = [(*row[:2], cell, row[2]) for row, cell in zip(rows, cells, strict=True)]
    if format in (Format.json, Format.jsonl):
        emit(as_json(records, format), None)
    else:
        emit(as_csv(rows) if format is Format.csv else as_table(rows), None)


def warmup(backend: Backend = None) -> None:
    """Compile every kernel now, so that no later call has to wait."""
    from fastmeta.compilation import warmup as compile_all

    compile_all(backend=backend, progress=True)
    outlook = cache_obstacle() or f"The CPU's are cached in {cache_directory()}"
    emit(f"The kernels are compiled. {outlook}\n", None)
