"""A Dask collection as a source, or a file that Dask's workers read for themselves."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, count, pairwise
from typing import Any

import numpy as np

from fastmeta.data.column import Column, as_column, is_from
from fastmeta.data.frames import Frame, as_frame
from fastmeta.data.graphs import Task, constant, listed, partitions_of, run, task, tree
from fastmeta.data.lazy import Partitioned, check_shape, is_dask, with_whole_rows
from fastmeta.data.levels import Coder, Labels, LevelCounter, settled_task
from fastmeta.data.roles import ColumnKeys, Roles, assign_roles
from fastmeta.data.source import Chunk
from fastmeta.data.tables import FileStream
from fastmeta.progress import Report

_EXAMPLE_ROWS = 1000


def _frames(partition: Any, columns: Sequence[int]) -> Iterator[Frame]:
    if isinstance(partition, FileStream):
        yield from partition.frames(columns)
    elif partition.shape[0]:
        yield as_frame(partition)


def chunks_in(coder: Coder, partition: Any, y: Any) -> Iterator[Chunk]:
    """Runs where the partition is. ``y`` is its share of a separate target, or None."""
    start = 0
    for frame in _frames(partition, coder.columns):
        labels: Column | Labels | None
        if isinstance(y, Labels):
            labels = y.rows(start, start + frame.n_rows)
        else:
            labels = None if y is None else as_column(y, "y")
        yield coder.chunk(frame, labels)
        start += frame.n_rows


def _count(
    roles: Roles, task: str | None, partition: Any, y: Any
) -> tuple[LevelCounter, list[int]]:
    counter = LevelCounter(roles, task)
    for frame in () if partition is None else _frames(partition, counter.columns):
        counter.add(frame)
    if y is not None and len(y):
        counter.add_labels(as_column(y, "y"))
    return counter, [counter.n_rows]


def _merged(*parts: tuple[LevelCounter, list[int]]) -> tuple[LevelCounter, list[int]]:
    total = LevelCounter(parts[0][0].roles, parts[0][0].task)
    for counter, _ in parts:
        total.merge(counter)
    return total, [size for _, sizes in parts for size in sizes]


def _first_rows(partition: Any) -> Any:
    return getattr(partition, "iloc", partition)[:_EXAMPLE_ROWS]


def _example(collection: Any, partitions: list[Task]) -> Any:
    """A few rows that show the types. Only real ones tell what Python objects hold."""
    is_array = is_from("dask.array", collection, "Array")
    if np.dtype(object) in (
        [collection.dtype] if collection.ndim == 1 or is_array else [*collection.dtypes]
    ):
        for partition in partitions:
            if len(rows := run(task(_first_rows, partition))):
                return rows
    if is_array:
        return np.zeros((1, *collection.shape[1:]), collection.dtype)
    return collection._meta_nonempty


def _known_sizes(collection: Any) -> list[int] | None:
    if is_from("dask.array", collection, "Array") and not np.isnan(collection.shape[0]):
        return list(collection.chunks[0])
    return None


def _n_rows(partition: Any) -> int:
    return int(partition.shape[0])


def _sizes(collection: Any, partitions: list[Task]) -> list[int]:
    return _known_sizes(collection) or run(task(listed, *(task(_n_rows, p) for p in partitions)))


def _rows_of(start: int, stop: int, *pieces: Any) -> Any:
    if not is_from("pandas", pieces[0], "Series"):
        return np.concatenate(pieces)[start:stop]
    import pandas as pd

    return pd.concat(pieces).iloc[start:stop]


def _aligned(pieces: list[Task], have: list[int], wanted: list[int]) -> list[Task | None]:
    """The target, cut as the table is. Rows pair up by position, never by index."""
    if sum(have) != sum(wanted):
        raise ValueError(
            f"X has {sum(wanted):,} rows, but y has {sum(have):,}. Give one label a row."
        )
    if have == wanted:
        return list(pieces)
    edges, cut = np.cumsum([0, *have]), []
    for start, stop in pairwise(accumulate(wanted, initial=0)):
        first, last = np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, stop)
        span = (start - int(edges[first]), stop - int(edges[first]))
        cut.append(task(_rows_of, *span, *pieces[first:last]) if stop > start else None)
    return cut


class PartitionedSource(Partitioned):
    """The fold sends its tallies to the partitions; ``chunks`` fetches those one at a time."""

    device: int | None = None

    def __init__(
        self, X: Any, y: Any, task: str, categorical: ColumnKeys, ignore: ColumnKeys, report: Report
    ) -> None:
        sizes: list[int] | None
        if isinstance(X, FileStream):
            parts, example = X.parts(), X.example()
            self.partitions, sizes = [*map(constant, parts)], [part.num_rows for part in parts]
        else:
            check_shape(X)
            X = with_whole_rows(X)
            self.partitions, sizes = partitions_of(X), _known_sizes(X)
            example = as_frame(_example(X, self.partitions))
        roles = assign_roles(example, y, categorical, ignore)

        self.targets: list[Task | None] = [None] * len(self.partitions)
        own_task = target = None
        if roles.target is not None:
            column = example.column(roles.target)
            own_task = settled_task(column, task, roles.target_is_categorical)
        elif is_dask(y):
            y = getattr(y, "iloc", y)[:, 0] if y.ndim == 2 and y.shape[1] == 1 else y
            pieces, sizes = partitions_of(y), sizes or _sizes(X, self.partitions)
            own_task = settled_task(as_column(_example(y, pieces), "y"), task, False)
            self.targets = _aligned(pieces, _sizes(y, pieces), sizes)

        counter, self.sizes = self._count_levels(LevelCounter(roles, own_task), sizes, report)
        self.starts = [0, *accumulate(self.sizes)]
        if own_task is None and y is not None and self.starts[-1]:
            target, labels = Labels.of(y, self.starts[-1], task)
            self.targets = [constant(labels.rows(*span)) for span in pairwise(self.starts)]
        self.schema = counter.schema(example, self.starts[-1], target)
        self.coder = Coder.of(self.schema)

    def _count_levels(
        self, empty: LevelCounter, sizes: list[int] | None, report: Report
    ) -> tuple[LevelCounter, list[int]]:
        reads_table = bool(empty.columns) or sizes is None
        if not reads_table and empty.task is None:
            return empty, sizes or []
        roles = constant(empty.roles)
        leaves = [
            task(_count, roles, empty.task, partition if reads_table else None, y)
            for partition, y in zip(self.partitions, self.targets, strict=True)
        ]
        done = count(1)
        counter, counted = run(
            tree(_merged, leaves), leaves, lambda _: report(next(done), len(leaves))
        )
        return counter, sizes or counted

    def chunks(self) -> Iterator[Chunk]:
        for partition, y, size in zip(self.partitions, self.targets, self.sizes, strict=True):
            if size:
                yield from chunks_in(self.coder, *run(task(listed, partition, y)))
