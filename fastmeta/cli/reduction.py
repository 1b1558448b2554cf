"""The work of ``fastmeta reduce``: a fit, and then the file once more, a batch at a time."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastmeta import plot
from fastmeta.cli.output import as_table, complain
from fastmeta.data.copies import for_writing
from fastmeta.data.files import check_output, write_table
from fastmeta.data.files.arrays import from_numpy
from fastmeta.data.lazy import is_stream
from fastmeta.data.rebuild import unique_names
from fastmeta.data.tables import OpenFile, batches_of
from fastmeta.errors import first_few
from fastmeta.plot.canvas import detached_axes, plain, save
from fastmeta.preprocessing import Standardizer
from fastmeta.progress import reporter
from fastmeta.summaries.rows.numeric import InputColumns

MAX_POINTS = 50_000
_MAX_LISTED = 20


class NamedPositions(NamedTuple):
    """The positions that each option names."""

    target: list[int]
    keep: list[int]
    categorical: list[int]
    ignore: list[int]


def run(
    model: Any,
    opened: OpenFile,
    columns: NamedPositions,
    scale_first: bool,
    output: Path | None,
    pictures: tuple[Path | None, Path | None],
) -> None:
    table, label, given = opened.table, columns.target, opened.table.column_names
    left_out = [k for own in columns for k in own]
    dates = [field.name for field in table.schema if pa.types.is_temporal(field.type)]
    opened.warn(unused=[*(given[k] for k in left_out if k not in label), *dates])
    survey = InputColumns.of(table, left_out)
    if not (numeric := survey.plain()).any():
        raise ValueError("The file has no numeric column to reduce.")
    kept = {*columns.keep, *set(columns.categorical).difference(columns.ignore)}
    copied = sorted({*kept, *survey.features[~numeric].tolist()}.difference(label))
    if others := [given[k] for k in survey.features[~numeric]]:
        complain(f"not numeric, so only copied: {first_few(others)}")

    dataset, scaler = survey.numbers(type(model).__name__, numeric), None
    if scale_first:
        scaler = Standardizer(backend=model.backend, progress=True).fit(dataset)
    model.fit(dataset if scaler is None else _scaled(scaler, table))
    made = model.get_feature_names_out().tolist()
    names = [*(given[k] for k in copied), *made, *(given[k] for k in label)]
    names = [*unique_names(names, [*range(len(copied)), *range(len(copied + made), len(names))])]
    shown: list[pa.RecordBatch] = []

    def batches() -> Iterator[pa.RecordBatch]:
        done, step = 0, -(-table.num_rows // MAX_POINTS)
        parquet, same = output is not None and check_output(output) == "parquet", copied + label
        rows = for_writing(opened, same, same, target=next(iter(label), None), parquet=parquet)
        with reporter(True, "writing") as report:
            for batch, copies in rows:
                scores = model.transform(batch if scaler is None else _scaled_batch(scaler, batch))
                new, last = [*map(from_numpy, scores.T)], [*map(batch.column, label)]
                arrays = [*copies[: len(copied)], *new, *copies[len(copied) :]]
                yield pa.RecordBatch.from_arrays(arrays, names)
                if pictures[0]:
                    points = pa.RecordBatch.from_arrays(
                        new[:2] + last, made[:2] + ["y"] * len(last)
                    )
                    shown.append(points.take(from_numpy(np.arange(-done % step, len(batch), step))))
                report(done := done + len(batch), table.num_rows)

    if pictures[0] and len(made) < 2:
        raise ValueError("--plot needs two components, but there is one. --scree can show it.")
    write_table(batches(), output)
    _report(made, model.explained_variance_ratio_)
    if pictures[0]:
        title = given[label[0]] if label else None
        save(_projection(pa.Table.from_batches(shown), model, title), pictures[0])
    if pictures[1]:
        save(plot.scree(model, ax=detached_axes()), pictures[1])


def _scaled_batch(scaler: Standardizer, batch: pa.RecordBatch) -> pa.RecordBatch:
    columns = [*map(from_numpy, scaler.transform(batch).T)]
    return pa.RecordBatch.from_arrays(columns, scaler.get_feature_names_out().tolist())


def _read_scaled(scaler: Standardizer, read: Any, names: Any, size: int) -> Iterator[Any]:
    return (_scaled_batch(scaler, batch) for batch in read(None, size) if len(batch))


def _scaled(scaler: Standardizer, table: Any) -> Any:
    if not is_stream(table):
        return pa.Table.from_batches(_scaled_batch(scaler, b) for b in batches_of(table) if len(b))
    read = partial(_read_scaled, scaler, table.read)
    return replace(table, schema=next(read(None, table.chunk_bytes)).schema, read=read, file=None)


def _report(names: list[str], shares: Any) -> None:
    rows = [
        (name, f"{share:.2%}", f"{total:.2%}")
        for name, share, total in zip(names, shares, shares.cumsum(), strict=True)
    ]
    if len(rows) > _MAX_LISTED:
        rows[_MAX_LISTED - 2 : -1] = [("...", "", "")]
    sys.stderr.write(as_table([("component", "variance", "cumulative"), *rows], numeric=True))


def _projection(shown: pa.Table, model: Any, title: str | None) -> Any:
    shares = model.explained_variance_ratio_
    points = {f"{shown.column_names[k]} ({shares[k]:.1%})": shown.column(k) for k in range(2)}
    ax = plot.projection(points, None if title is None else shown["y"], ax=detached_axes())
    if title is not None:
        ax.set_title(f"coloured by {plain(title)}")
    return ax
