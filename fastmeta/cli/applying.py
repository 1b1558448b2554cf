"""Writing the columns of a file that a selection keeps."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastmeta.cli.destinations import is_stdout
from fastmeta.cli.files import find_names
from fastmeta.cli.saved import Selection

if TYPE_CHECKING:
    from fastmeta.data.files import ReadOptions
    from fastmeta.data.tables import OpenFile


def apply_saved(
    path: Path,
    file: Path,
    options: "ReadOptions",
    roles: dict[str, Any],
    ignore: list[str],
    output: Path | None,
) -> None:
    """``roles`` are the command's target, keep and categorical, which add to the saved ones."""
    from fastmeta.data.tables import open_quietly

    opened = open_quietly(file, options, stream=True, bar=True, lenient=True)
    table = opened.table
    saved = Selection.read(path, names := table.column_names)
    target, keep, categorical = (find_names(table, **{role: roles[role]}) for role in roles)
    left_out = ignore + find_names(
        table, ignore=[key for key in ignore if key not in saved.columns]
    )
    columns = saved.present_in(opened, left_out)
    if not (written := {*columns, *target, *keep}):
        raise ValueError(
            f"{path} keeps none of the columns of {file}, so there is nothing to write."
        )
    # A model may count on the order that it was trained with.
    in_order = [name for name in names if name in written]
    added, copied = written.difference(columns), saved.copied + keep
    if [name for name in in_order if name not in added] != columns:
        in_order = list(dict.fromkeys([*columns, *target, *keep]))
    unused = set(names) - written.difference(copied)
    opened.refuse_unclear(unused)
    opened.warn(unused)
    selection = Selection(in_order, target or saved.target, copied, saved.categorical + categorical)
    write_columns(opened, selection, output)


def write_columns(opened: "OpenFile", selection: Selection, output: Path | None) -> None:
    """A batch at a time, to stdout or in place of a file. The file has all the columns."""
    import pyarrow as pa

    from fastmeta.data.copies import for_writing
    from fastmeta.data.files import check_output, write_table
    from fastmeta.progress import Report, reporter

    output = None if is_stdout(output) else output
    parquet = output is not None and check_output(output) == "parquet"
    places = {name: place for place, name in enumerate(opened.table.column_names)}
    columns = [places[name] for name in selection.columns]
    as_they_stood = {*selection.target, *selection.copied, *selection.categorical}
    copied = {places[name] for name in as_they_stood.intersection(selection.columns)}
    target = next((places[name] for name in selection.target if name in selection.columns), None)

    def batches(report: Report) -> Iterator[Any]:
        done = 0
        for batch, arrays in for_writing(opened, columns, copied, target=target, parquet=parquet):
            own = batch.select(columns).schema
            fields = [field.with_type(array.type) for field, array in zip(own, arrays, strict=True)]
            yield pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields, own.metadata))
            report(done := done + batch.num_rows, opened.table.num_rows)

    with reporter(output is not None, "writing") as report:
        write_table(batches(report), output)
