"""The rows as points, and one tiled sweep over their distances that several consumers share.

The distance is Gower's: the mean, over the attributes that both rows have, of their difference.
Numbers differ by their distance over their range, and levels by 0 or 1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Concatenate, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.distances import DistanceKernels
from fastmeta.data.source import Schema
from fastmeta.engine.block import spans
from fastmeta.engine.memory import allowance
from fastmeta.engine.scheduler import Arguments, Plan, Request, Summaries, need_all, summary
from fastmeta.summaries.moments import moments
from fastmeta.summaries.rows.attributes import targets
from fastmeta.summaries.rows.points import unit_table

SECONDS_PER_DIFFERENCE = 1.5e-10
SECONDS_PER_PAIR = 1e-9  # To store a distance, and for a consumer to read it.
MIN_QUERIES = 32  # In a task, to repay the packing of the rows.
MIN_TASKS = 8
MAX_DIFFERENCES = 3 * 10**9  # In a task on the CPU, which Ctrl-C has to wait for.


def sweep_seconds(schema: Schema, n_queries: int) -> float:
    per_pair = schema.n_attributes * SECONDS_PER_DIFFERENCE + SECONDS_PER_PAIR
    return n_queries * schema.n_rows * per_pair


class Points:
    """The labelled rows, scaled as ``unit_table`` scales them."""

    def __init__(self, backend: Backend, values: Array, labels: NDArray[np.int32]) -> None:
        self.backend = backend
        self.values = values
        """(rows, attributes), on the back end."""
        self.labels = labels
        """On the host; all 0 without classes."""
        xp = backend.xp
        has_gaps = xp.isnan(values.sum(axis=0))
        self._n_complete = len(has_gaps) - int(has_gaps.sum())
        self._present = (~xp.isnan(values))[:, xp.flatnonzero(has_gaps)].astype(np.float32)
        self._plain = not self._present.size and bool(values.max() <= 1)

    @property
    def unit(self) -> int:
        """What ``distances`` gives for rows that are as far apart as can be."""
        return 1 if self._present.size else self._n_complete

    @cached_property
    def all_pairs(self) -> "Sweep":
        """The one sweep from every row, so that its consumers meet."""
        return Sweep(self, np.arange(len(self.labels), dtype=np.int64))

    def distances(self, queries: Array) -> Array:
        """(queries, rows), times ``unit``: most consumers only compare them."""
        kernels = self.backend.kernels(DistanceKernels)
        sums = kernels.sum_differences(self.values, queries, self._plain)
        if self._present.size:
            shared = self._present[queries] @ self._present.T + self._n_complete
            sums /= self.backend.xp.maximum(shared, 1)
            if not self._n_complete:
                sums += shared == 0  # With nothing in common, rows are as far as can be.
        return sums


def scaled_points(data: Summaries, name: str, *, by_class: bool = False) -> Plan[Points]:
    """In the table's order, or grouped by class. ``name`` is what a refusal calls the work."""
    backend, xp = data.backend, data.backend.xp
    labels = np.zeros(data.schema.n_rows, np.int32)
    if data.schema.target.task:
        labels = (yield from need_all(targets, moments))[0].labels
        labels = labels[labels >= 0]
    table = (yield from unit_table(data, name)).T
    if by_class:
        order = np.argsort(labels, kind="stable")
        table, labels = table[xp.asarray(order)], labels[order]
    return Points(backend, xp.ascontiguousarray(table), labels)


@summary
def points(data: Summaries) -> Plan[Points]:
    return (yield from scaled_points(data, "the distances between rows"))


class Consumer:
    """Gathers something from a sweep. Subclasses define ``read``."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.pieces: list[Any] = []

    def read(self, queries: Array, distances: Array) -> Any:
        """Called on any thread, with a tile (queries, rows) that it must not change."""
        raise NotImplementedError

    def add(self, piece: Any) -> None:
        """Called with what ``read`` gave, in the order of the queries."""
        self.pieces.append(piece)


SomeConsumer = TypeVar("SomeConsumer", bound=Consumer)


@dataclass(frozen=True, eq=False)
class Sweep:
    """The distances from some rows to all, a tile at a time. No N x N array exists."""

    points: Points
    queries: NDArray[np.int64]

    def feed(
        self,
        kind: Callable[Concatenate[Backend, Arguments], SomeConsumer],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Plan[SomeConsumer]:
        """In a plan: ``filled = yield from sweep.feed(kind, ...)``."""
        return cast(SomeConsumer, (yield Request(kind, args, kwargs, self)))

    def run(self, data: Summaries, requests: Sequence[Request]) -> list[Any]:
        backend = data.backend
        consumers: list[Consumer] = [request(backend) for request in requests]
        queries, tasks = backend.xp.asarray(self.queries), self._tasks(backend)

        def read(task: slice) -> list[Any]:
            distances = self.points.distances(queries[task])
            return [consumer.read(queries[task], distances) for consumer in consumers]

        advance = data.begin_work(sweep_seconds(data.schema, len(self.queries)))
        for task, pieces in zip(tasks, backend.map(read, tasks), strict=True):
            for consumer, piece in zip(consumers, pieces, strict=True):
                consumer.add(piece)
            advance(task.stop / len(self.queries))
        return consumers

    def _tasks(self, backend: Backend) -> list[slice]:
        values, n_queries = self.points.values, len(self.queries)
        wanted = max(backend.tile_values // max(values.shape), MIN_QUERIES)
        if backend.threaded:
            wanted = min(wanted, max(n_queries // MIN_TASKS, MIN_QUERIES))
            wanted = min(wanted, max(MAX_DIFFERENCES // values.size, 1))
        line = 8 * max(values.shape)
        return list(spans(n_queries, max(allowance(backend, wanted * line, 1 / 16) // line, 1)))
