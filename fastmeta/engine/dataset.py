"""A table that has been typed once, and remembers its summaries."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from fastmeta.backends import Array, Backend, dispatch
from fastmeta.backends.cpu.pool import serial_blas
from fastmeta.backends.devices import device_of
from fastmeta.data.inputs import open_source
from fastmeta.data.lazy import is_partitioned
from fastmeta.data.roles import ColumnKeys
from fastmeta.data.source import MemorySource, Schema, Source
from fastmeta.engine.device_copy import copied_when_read, copy_to, device_bytes, with_labels_on
from fastmeta.engine.scheduler import SECONDS_PER_VALUE, Summaries, Summary
from fastmeta.errors import AlreadyPrepared, Cause, Refusal
from fastmeta.progress import Progress, reporter

Result = TypeVar("Result")


class Dataset:
    """A typed table that remembers its summaries. ``fastmeta.prepare`` makes one.

    It refers to the caller's arrays and does not copy them: do not change them while it is in use.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._copies: dict[int | None, Source] = {}
        self._known: dict[int | None, dict[Summary[Any], Any]] = {}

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
        raise Refusal(
            f"{name} needs classes, but the target looks continuous.",
            'Pass task="classification" if each of its values is a class.',
            Cause.CONTINUOUS_TARGET,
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
    progress: Progress = None,
) -> Dataset:
    """The start of every public call: a prepared table as it is, or any other input typed now."""
    if not isinstance(X, Dataset):
        read = partial(
            open_source, X, y, task=task, categorical=categorical, ignore=ignore, progress=progress
        )
        gpus = [number for number in map(device_of, (X, y)) if number is not None]
        if not gpus:
            return Dataset(read())
        # Typing computes, so it needs the input's GPU to be the current one, and can fail on it.
        job = partial(_type_on_gpu, read)
        return dispatch(job, name="Reading the input", backend="cuda", work=0, device=gpus[0])
    settled = {"y": y, "categorical": categorical, "ignore": ignore}
    if task not in ("auto", schema_of(X).target.task):
        settled["task"] = task
    for name, value in settled.items():
        if value is not None:
            message = f"A prepared Dataset has its {name} already: give it to prepare()."
            raise AlreadyPrepared(message, name)
    return X


def _type_on_gpu(read: Callable[[], Source], backend: Backend) -> Dataset:
    source = read()
    if isinstance(source, MemorySource) and source.device is not None:
        source = replace(source, chunk=with_labels_on(backend, source.chunk))
    return Dataset(source)


def compute(
    dataset: Dataset,
    job: Callable[[Summaries], Result],
    *,
    name: str,
    backend: str | None,
    progress: Progress = None,
    seconds_per_value: float = SECONDS_PER_VALUE,
    rereads: bool = False,
    uses_blas: bool = True,
    result_values: int = 0,
) -> Result:
    """Run ``job`` on the dataset's summaries, on the back end that the dispatcher chooses.

    For a job that ``rereads`` the table, a GPU keeps a copy until the call ends, if one fits.
    ``result_values`` is the size of a large result, which a GPU would have to send back.
    """
    n_rows, n_columns = dataset.shape

    def run(chosen: Backend) -> Result:
        source = dataset._copies.get(chosen.device, dataset._source)
        if rereads:
            source = copied_when_read(chosen, source)
        with reporter(progress, name) as report:
            known = dataset._known.setdefault(chosen.device, {})
            return job(Summaries(source, chosen, known, report))

    work = n_rows * n_columns * seconds_per_value
    if is_partitioned(dataset._source):
        from fastmeta.engine.cluster import Coordinator

        with serial_blas():
            return run(Coordinator(backend, name, work))
    return dispatch(
        run,
        name=name,
        backend=backend,
        work=work,
        device=dataset._source.device,
        upload=device_bytes(schema_of(dataset)),
        download=result_values * (4 if schema_of(dataset).float32 else 8),
        copy_on=next(iter(dataset._copies), None),
        uses_blas=uses_blas,
    )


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
    progress: Progress = None,
) -> Dataset:
    """Type a table once, for several calls that then share its summaries.

    It refers to the caller's arrays, which must not change while it is in use. If a GPU is chosen
    and the table fits, a copy stays there. The arguments are those of ``characterize``.

    Examples
    --------
    >>> import fastmeta as fm
    >>> fm.prepare([[1.0, "a"], [2.0, "b"], [4.0, "a"]], ["no", "yes", "no"])
    <fastmeta.Dataset: 3 rows, 2 attributes, classification>
    """
    dataset = as_dataset(X, y, task=task, categorical=categorical, ignore=ignore, progress=progress)

    def keep_copy(data: Summaries) -> None:
        if copy := copy_to(data.backend, data.source):
            dataset._copies = {data.backend.device: copy}

    compute(dataset, keep_copy, name="prepare", backend=backend)
    return dataset
