"""A table that has been typed once, and remembers its summaries."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from fastmeta.backends import Array, Backend, dispatch
from fastmeta.backends.protocol.tiles import TileKernels
from fastmeta.data.inputs import open_source
from fastmeta.data.roles import ColumnKeys
from fastmeta.data.source import MemorySource, Schema, Source
from fastmeta.data.values import Matrix, Values
from fastmeta.progress import Progress, reporter
from fastmeta.summaries.block import spans
from fastmeta.summaries.fold import Geometry
from fastmeta.summaries.plans import Summaries, Summary

Result = TypeVar("Result")

SECONDS_A_VALUE = 1e-8  # Of one core, for a few passes over the table.


class Dataset:
    """A typed table that remembers its summaries. ``fastmeta.prepare`` makes one.

    It refers to the caller's arrays and does not copy them: do not change them while it is in use.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._copies: dict[int | None, Source] = {}
        self._known: dict[str, dict[Summary[Any], Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self._source,)

    @property
    def shape(self) -> tuple[int, int]:
        """Labelled rows, and attributes."""
        return self._source.schema.n_rows, self._source.schema.n_attributes

    @property
    def feature_names(self) -> list[str]:
        return self._source.schema.names(self._source.schema.roles.attributes)

    def __repr__(self) -> str:
        task = self._source.schema.target.task or "no target"
        return f"<fastmeta.Dataset: {self.shape[0]:,} rows, {self.shape[1]:,} attributes, {task}>"


def schema_of(dataset: Dataset) -> Schema:
    return dataset._source.schema


def require_classes(dataset: Dataset, name: str) -> None:
    task = schema_of(dataset).target.task
    if task is None:
        raise ValueError(f"{name} needs classes: pass y.")
    if task == "regression":
        raise ValueError(
            f"{name} needs classes, but the target looks continuous. "
            'Pass task="classification" if each of its values is a class.'
        )


def require_quantitative(dataset: Dataset, name: str) -> None:
    schema = schema_of(dataset)
    if schema.n_qualitative:
        first = schema.names(schema.roles.qualitative[:1])[0]
        raise ValueError(
            f"{name} needs numbers, but column {first!r} is qualitative. "
            "Encode such columns, or leave them out."
        )


def as_dataset(
    X: Any,
    y: Any = None,
    *,
    task: str = "auto",
    categorical: ColumnKeys = None,
    ignore: ColumnKeys = None,
) -> Dataset:
    """The start of every public call: a prepared table as it is, or any other input typed now."""
    if not isinstance(X, Dataset):
        return Dataset(open_source(X, y, task=task, categorical=categorical, ignore=ignore))
    settled = {"y": y, "categorical": categorical, "ignore": ignore}
    if task not in ("auto", schema_of(X).target.task):
        settled["task"] = task
    for name, value in settled.items():
        if value is not None:
            raise ValueError(f"A prepared Dataset has its {name} already: give it to prepare().")
    return X


def compute(
    dataset: Dataset,
    job: Callable[[Summaries], Result],
    *,
    name: str,
    backend: str | None,
    progress: Progress = None,
    seconds_a_value: float = SECONDS_A_VALUE,
) -> Result:
    """Run ``job`` on the dataset's summaries, on the back end that the dispatcher chooses."""
    n_rows, n_columns = dataset.shape
    work = np.inf if dataset._copies else n_rows * n_columns * seconds_a_value

    def run(chosen: Backend) -> Result:
        source = dataset._copies.get(chosen.device, dataset._source)
        with reporter(progress, name) as report:
            known = dataset._known.setdefault(chosen.name, {})
            return job(Summaries(source, chosen, known, report))

    return dispatch(run, name=name, backend=backend, work=work, device=dataset._source.device)


def like_input(data: Summaries, dataset: Dataset, array: Array) -> Array:
    """A result, back where the input came from."""
    return data.backend.to_host(array) if dataset._source.device is None else array


def prepare(
    X: Any,
    y: Any = None,
    *,
    task: str = "auto",
    categorical: ColumnKeys = None,
    ignore: ColumnKeys = None,
    backend: str | None = None,
) -> Dataset:
    """Type a table once, for several calls that then share its summaries.

    If a GPU is chosen and the table fits, a copy stays there. The arguments are those of
    ``characterize``.

    Examples
    --------
    >>> import fastmeta as fm
    >>> fm.prepare([[1.0, "a"], [2.0, "b"], [4.0, "a"]], ["no", "yes", "no"])
    <fastmeta.Dataset: 3 rows, 2 attributes, classification>
    """
    dataset = as_dataset(X, y, task=task, categorical=categorical, ignore=ignore)

    def keep_copy(data: Summaries) -> None:
        source, chosen = data.source, data.backend
        size = 8 * (data.schema.n_rows + data.schema.target.n_unlabelled) * data.schema.n_attributes
        elsewhere = isinstance(source, MemorySource) and source.device != chosen.device
        if elsewhere and size <= chosen.memory_budget() // 2:
            dataset._copies[chosen.device] = _copy_to(chosen, source)  # type: ignore[arg-type]

    compute(dataset, keep_copy, name="prepare", backend=backend)
    return dataset


def _copy_to(backend: Backend, source: MemorySource) -> MemorySource:
    xp, chunk, geometry = backend.xp, source.chunk, Geometry.of(source.schema, backend)

    def upload(values: Values, dtype: type) -> Values:
        copy = xp.empty((values.n_columns, chunk.n_rows), dtype)
        for rows in spans(chunk.n_rows, geometry.block_rows):
            block = values.rows(rows.start, rows.stop)
            order = xp.arange(rows.stop - rows.start, dtype=np.int32)
            for columns in spans(values.n_columns, geometry.strip_columns):
                copy[columns, rows] = backend.kernels(TileKernels).load(block.strip(columns), order)
        return Matrix(copy.T, np.arange(values.n_columns))

    exact_in_float32 = all(len(levels) < 2**24 for levels in source.schema.levels)
    moved = replace(
        chunk,
        values=upload(chunk.values, np.float32 if source.schema.float32 else np.float64),
        codes=upload(chunk.codes, np.float32 if exact_in_float32 else np.float64),
        labels=None if chunk.labels is None else xp.asarray(chunk.labels),
    )
    return MemorySource(source.schema, moved, backend.device)
