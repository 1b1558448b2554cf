"""Writing the columns of a file that a selection keeps."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias, Unpack

import pyarrow as pa

from fastmeta.data.copies import for_writing
from fastmeta.data.files import ReadOptions, check_output, detected_in, write_table
from fastmeta.data.tables import OpenFile, open_quietly
from fastmeta.errors import first_few, unknown_name
from fastmeta.progress import Progress, Report, reporter
from fastmeta.selection.saved import SavedSelection

FilePath: TypeAlias = str | os.PathLike[str]


def apply_selection(
    selection: FilePath,
    file: FilePath,
    output: FilePath,
    *,
    keep: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    progress: Progress = None,
    **options: Unpack[ReadOptions],
) -> None:
    """Write the columns of a file that a saved selection keeps, as ``select --apply`` does.

    It goes a batch at a time, so the file may be larger than memory.

    Parameters
    ----------
    selection : str or path
        Written by ``save_selection`` or ``fastmeta select --save``.
    file : str or path
    output : str or path
        Named .csv or .tsv, either with .gz, or .parquet.
    keep, ignore : column names, optional
        More columns to write, as they stand; and saved ones to leave out, which the file may lack.
    progress
        As in ``fastmeta.characterize``.
    **options
        Those of ``fastmeta.read``.
    """
    check_output(output)
    saved = SavedSelection.load(selection)
    opened = open_quietly(file, options, stream=True, bar=progress is True, lenient=True)
    keep, ignore = ([own] if isinstance(own, str) else own for own in (keep, ignore))
    for name in set(keep).difference(names := opened.table.column_names):
        raise unknown_name("column", name, names)
    write_columns(opened, fitted_to(opened, saved, selection, keep, ignore), output, progress)


def fitted_to(
    opened: OpenFile,
    saved: SavedSelection,
    path: FilePath,
    keep: Sequence[str],
    ignore: Sequence[str],
    target: Sequence[str] = (),
    categorical: Sequence[str] = (),
) -> SavedSelection:
    """The selection from ``path`` as it applies to this file, with more columns in these roles."""
    names = opened.table.column_names
    left_out = [*ignore, *opened.names_of([key for key in ignore if key not in saved.columns])]
    columns = _present(saved, opened, left_out)
    if not (written := {*columns, *target, *keep}):
        raise ValueError(
            f"{path} keeps none of the columns of {opened.path}, so there is nothing to write."
        )
    # A model may count on the order that it was trained with.
    in_order = [name for name in names if name in written]
    added, copied = written.difference(columns), [*saved.copied, *keep]
    if [name for name in in_order if name not in added] != columns:
        in_order = list(dict.fromkeys([*columns, *target, *keep]))
    unused = set(names) - written.difference(copied)
    opened.refuse_unclear(unused)
    opened.warn(unused)
    return SavedSelection(
        in_order, [*target] or saved.target, copied, [*saved.categorical, *categorical]
    )


def _present(saved: SavedSelection, opened: OpenFile, left_out: list[str]) -> list[str]:
    """The saved columns that the file has, of which only the optional ones may be absent."""
    names, path = opened.table.column_names, opened.path
    if saved.numbered and (numbered := numbered_names(opened)):
        lacks_last = saved.numbered == [*numbered, *saved.target]
        if numbered != saved.numbered and not lacks_last:
            raise ValueError(
                f"{path} has no header and {len(names):,} columns, but the selection counts "
                f"among {len(saved.numbered):,}. Give it the same columns, or a header."
            )
    present, wanted = set(names), [name for name in saved.columns if name not in left_out]
    optional = {*saved.target, *saved.copied}
    if absent := [name for name in wanted if name not in present and name not in optional]:
        them = "them" if absent[1:] else "it"
        raise ValueError(
            f"{path} lacks {first_few(absent)}, which the selection keeps. "
            f"Add {them} to the file, or leave {them} out with ignore=."
        )
    return [name for name in dict.fromkeys(wanted) if name in present]


def numbered_names(opened: OpenFile) -> list[str]:
    has_header = detected_in(opened.table.schema).get("header", True)
    return [] if has_header else opened.table.column_names


def write_columns(
    opened: OpenFile, selection: SavedSelection, output: FilePath | None, progress: Progress
) -> None:
    """A batch at a time, to stdout for None or in place of a file. The file has all the columns."""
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

    with reporter(progress, "writing") as report:
        write_table(batches(report), output)
