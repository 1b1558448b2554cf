"""What the encoders and imputers share: levels in ``fit``, and columns of a later table."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend, dispatch
from fastmeta.backends.devices import namespace_of
from fastmeta.data.codes import Codes
from fastmeta.data.column import ArrayColumn, CodedColumn, floats_of, is_from
from fastmeta.data.frames import ColumnFrame, Frame, MatrixFrame
from fastmeta.data.rebuild import is_boolean, is_temporal, plain_numbers, unique_names
from fastmeta.data.roles import ColumnKeys
from fastmeta.data.source import MemorySource
from fastmeta.data.target import class_order
from fastmeta.data.values import Indices, SparseMatrix
from fastmeta.engine.dataset import Dataset, as_dataset, schema_of
from fastmeta.engine.scheduler import Summaries
from fastmeta.errors import warn
from fastmeta.progress import Progress
from fastmeta.summaries.information import level_tables
from fastmeta.summaries.moments import Floats, moments
from fastmeta.summaries.rows.numeric import InputColumns, numeric_columns
from fastmeta.summaries.rows.reader import ALL, RowReader, RowSpan, affine_map, layout_of

Result = TypeVar("Result")


def typed_features(
    survey: InputColumns, categorical: ColumnKeys, progress: Progress = None
) -> Dataset:
    """All rows of the features, labelled or not."""
    if survey.example is None:
        return survey.numbers("", survey.plain())  # A Dataset keeps its other attributes too.
    others = (~np.isin(np.arange(survey.n_columns), survey.features)).tolist()
    return as_dataset(survey.table, categorical=categorical, ignore=others, progress=progress)


def level_counts(data: Summaries) -> list[NDArray[np.int64]]:
    """For each qualitative attribute, the rows of each level and then its gaps."""
    counts, offsets = data[level_tables]
    return np.split(counts.sum(axis=1), offsets[1:])[:-1]


def finite_statistic(wanted: Any, reader: RowReader, *others: Any) -> tuple[Floats, Any]:
    """A summary's values and counts, in the same passes as the others. Infinity is refused."""
    data = reader.data
    # Only moments tell infinity from NaN. In memory they can wait until one is found.
    data.compute([wanted, *others, *([] if isinstance(data.source, MemorySource) else [moments])])
    values, counts = data[wanted]
    if (counts < reader.n_rows).any():
        reader.check(data[moments])
    return values, counts


def ascending(levels: Sequence[Any]) -> list[int]:
    """The places of the levels in sorted order, if they can be compared."""
    return class_order(levels, [1] * len(levels))


def declares_order(survey: InputColumns, position: int) -> bool:
    if survey.example is None:
        return True
    if is_from("polars", survey.table, "DataFrame"):
        return is_from("polars", survey.table.dtypes[position], "Enum")
    column = survey.example.column(position)
    if not is_from("pyarrow", getattr(column, "type", None), "DictionaryType"):
        return isinstance(column, CodedColumn)
    from fastmeta.data.files.report import has_undeclared_levels

    schema: Any = getattr(survey.table, "schema", None)
    return not (is_from("pyarrow", schema, "Schema") and has_undeclared_levels(schema, position))


def plain(level: Any) -> Any:
    """NumPy's scalars as Python's, so that a level is the same whichever library held it."""
    if isinstance(level, np.datetime64):
        level = level.astype("M8[us]")
    return level.item() if isinstance(level, np.generic) else level


def as_levels(levels: Iterable[Any]) -> NDArray[np.object_]:
    return np.fromiter(map(plain, levels), object)


def recoded(coded: Codes, known: dict[Any, int], unknown: int, missing: int) -> Array:
    """A column's own codes as those of ``fit``: int32, where the column is."""
    places = [*(known.get(plain(level), unknown) for level in coded.levels), missing]
    return namespace_of(coded.codes).asarray(np.array(places, np.int32))[coded.codes]


def warn_if_retyped(frame: Frame, position: int, coded: Codes, fitted: NDArray[Any]) -> None:
    """A reader may take "020" for text in one file and for 20 in the next."""
    if len(coded.levels) and len(fitted) and fitted[0] is not None:
        is_text = isinstance(coded.levels[0], str)
        if all(isinstance(v, str) != is_text for v in fitted if v is not None) and all(
            isinstance(v, str) == is_text for v in coded.levels
        ):
            warn(
                f"Column {title_of(frame, position)!r} has levels such as "
                f"{plain(coded.levels[0])!r}, but fit saw such as {fitted[0]!r}, so all count as "
                "unseen. Give it the type that it had in fit."
            )


def date_features(survey: InputColumns) -> tuple[int, ...]:
    """The places among the features of those that hold dates, times or durations."""
    example = survey.example
    if example is None or (
        isinstance(example, MatrixFrame) and example.matrix.dtype.kind not in "mM"
    ):
        return ()
    columns = map(example.column, survey.features.tolist())
    return tuple(k for k, column in enumerate(columns) if is_temporal(column))


def warn_if_undated(frame: Frame, positions: Indices) -> None:
    """These held dates in ``fit``. A spreadsheet may have saved them as counts of days."""
    if frame.names is None:
        return
    for position in positions[plain_numbers(frame, positions)].tolist():
        if not _is_empty(floats_of(frame.column(position))):
            warn(
                f"Column {title_of(frame, position)!r} holds numbers, but fit saw dates, so they "
                "count as seconds since 1970. Give it the type that it had in fit."
            )


def expanded_names(names: Iterable[str], suffixes: Iterable[Any]) -> NDArray[np.object_]:
    """``name_suffix`` for each of a feature's suffixes. One that has None keeps its name."""
    made: list[str] = []
    kept = []
    for name, own in zip(names, suffixes, strict=True):
        kept += [len(made)] if own is None else []
        made += [name] if own is None else [f"{name}_{suffix}" for suffix in own]
    return unique_names(made, kept)


def title_of(frame: Frame, position: int) -> Any:
    return position if frame.names is None else frame.names[position]


def without_values(dataset: Dataset) -> tuple[int, ...]:
    """The places among the attributes of the quantitative ones that are all gaps."""
    schema, source = schema_of(dataset), dataset._source
    # A sparse matrix is slow to look through, and never turns into text.
    if isinstance(source, MemorySource) and isinstance(source.chunk.values, SparseMatrix):
        return ()
    left = np.arange(schema.n_quantitative)
    for chunk in source.chunks() if len(left) else ():
        for values in chunk.values.rows(0, 1), chunk.values:  # One row rules out nearly all.
            left = left.compress([_is_empty(values.strip(slice(k, k + 1))) for k in left.tolist()])
        if not len(left):
            break
    return tuple(np.flatnonzero(~schema.roles.is_qualitative)[left].tolist())


def _is_empty(strip: Any) -> bool:
    values = strip.arrays[0][strip.start : strip.stop] if hasattr(strip, "arrays") else strip
    return bool(namespace_of(values).isnan(values).all())


def holds_labels(frame: Frame, position: int) -> bool:
    return (column := frame.column(position)).qualitative and not is_boolean(column)


def with_blanks(frame: Frame, numeric: Indices, were_empty: Iterable[int] = ()) -> Frame:
    """The frame with NaN for the columns of labels that stand where ``fit`` saw numbers or nothing.

    Readers type a column without values as they please. So these are the ``numeric`` columns that
    have no value now, and those that had none in ``fit``.
    """
    if not isinstance(frame, ColumnFrame):
        return frame
    were_empty = {*were_empty}
    blank = [
        position
        for position in numeric.tolist()
        if holds_labels(frame, position)
        and (position in were_empty or not frame.column(position).codes().counts()[:-1].any())
    ]
    if blank:
        frame, gaps = copy.copy(frame), ArrayColumn(np.full(frame.n_rows, np.nan), "")
        frame.seen = frame.seen | dict.fromkeys(blank, gaps)
    return frame


def beside(frame: Frame, job: Callable[[Backend], Result], name: str, choice: str | None) -> Result:
    """Run a job where the table is, for it does too little to repay a copy."""
    choice = "cpu" if frame.device is None else choice
    return dispatch(job, name=name, backend=choice, work=0, device=frame.device, uses_blas=False)


def read_numbers(backend: Backend, frame: Frame, positions: Indices, name: str) -> Array:
    """A new matrix of these columns, in the table's own layout. Infinity is refused."""
    if not len(positions):
        return backend.xp.empty((frame.n_rows, 0))
    source = numeric_columns(frame, positions, name)._source
    reader = RowReader(Summaries(source, backend, {}), name, allow_nan=True)
    layout = layout_of(next(reader.blocks(2)).values.strip(ALL))
    out = reader.empty(reader.n_columns, backend.device, layout)
    unchanged = backend.xp.asarray(affine_map(reader.n_columns))

    def read(rows: RowSpan) -> None:
        reader.read(rows, unchanged, out[rows.span])

    list(backend.map(read, reader.blocks()))
    return out
