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
    if format in (Format.json, Format.jsonl):
        records = [info._asdict() | ({"cost": info.cost} if costs else {}) for info in found]
        return emit(as_json(records, format), None)
    header = ["name", "group", "cost", "definition"] if costs else ["name", "group", "definition"]
    rows = [header, *([getattr(info, field) for field in header] for info in found)]
    emit(as_csv(rows) if format is Format.csv else as_table(rows), None)


def warmup(backend: Backend = None) -> None:
    """Compile every kernel now, so that no later call has to wait."""
    from fastmeta.compilation import warmup as compile_all

    compile_all(backend=backend, progress=True)
    outlook = cache_obstacle() or f"The CPU's are cached in {cache_directory()}"
    emit(f"The kernels are compiled. {outlook}\n", None)
