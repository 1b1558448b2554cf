"""``fastmeta audit``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fastmeta.cli.destinations import check_destinations, text_format
from fastmeta.cli.files import Opener, find_names, reads_files
from fastmeta.cli.options import (
    Backend,
    Categorical,
    File,
    Format,
    Ignore,
    Target,
    Task,
    TextFormat,
    TextOutput,
    comma_separated,
)
from fastmeta.cli.output import as_csv, as_json, complain, emit
from fastmeta.errors import unknown_name

if TYPE_CHECKING:
    from fastmeta.auditing.findings import Findings


@reads_files
def audit(
    file: File,
    target: Target = None,
    reference: Annotated[
        Path | None,
        typer.Option(
            help="A file that it should resemble, such as the training data.", readable=False
        ),
    ] = None,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(
            help="Exit with 1 for a finding of this kind, or at least this severity "
            "(error, warning or note); repeatable."
        ),
    ] = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    task: Task = "auto",
    format: TextFormat = None,
    output: TextOutput = None,
    backend: Backend = None,
    *,
    open_file: Opener,
) -> None:
    """Say what is wrong with a table: leaks, identifiers, copies, placeholders, drift."""
    from fastmeta.auditing.audit import audit as run
    from fastmeta.data.roles import if_present

    format, failing = text_format(output, format), _failing_kinds(fail_on or [])
    check_destinations([file, reference], output=output)
    table = open_file.table(file, ignore)
    unused = if_present(find_names(table, ignore=ignore))  # The reference need not have them.
    other = None if reference is None else open_file.table(reference, unused)
    options: dict[str, Any] = {"task": task, "categorical": categorical, "ignore": ignore}
    findings = run(table, target, reference=other, backend=backend, progress=True, **options)
    emit(_render(findings, format), output)
    if kinds := [kind for kind in findings.by_kind() if kind in failing]:
        complain(f"the audit failed: {', '.join(kinds)}")
        raise typer.Exit(1)


def _failing_kinds(options: list[str]) -> set[str]:
    from fastmeta.auditing.findings import KINDS, SEVERITIES

    kinds = set()
    for name in comma_separated(options):
        if name in SEVERITIES:
            worse = SEVERITIES[: SEVERITIES.index(name) + 1]
            kinds |= {kind for kind, severity in KINDS.items() if severity in worse}
        elif name in KINDS:
            kinds.add(name)
        else:
            raise unknown_name("--fail-on", name, [*SEVERITIES, *KINDS])
    return kinds


def _render(findings: "Findings", format: Format) -> str:
    if format is Format.table:
        return f"{findings!r}\n"
    if format is Format.csv:
        rows = ((f.severity, f.kind, ";".join(f.columns), f.figure, f.message) for f in findings)
        return as_csv([("severity", "kind", "columns", "figure", "message"), *rows])
    return as_json([finding.to_dict() for finding in findings], format)
