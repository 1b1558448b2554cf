"""The rows as points, and one tiled sweep over their distances that several consumers share.

Numbers differ by their distance over their range, and levels by 0 or 1. Gower's distance is the
mean difference, over the attributes that both rows have. The Euclidean one is the root of the sum
of squares, in which a missing term counts as the mean of the others.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Concatenate, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.distances import PANEL_ROWS, DistanceKernels, Terms
from fastmeta.engine.block import spans
from fastmeta.engine.memory import allowance
from fastmeta.engine.scheduler import Arguments, Plan, Request, Summaries, need, summary
from fastmeta.summaries.rows.points import varying_table

SECONDS_PER_DIFFERENCE = 1e-10
SECONDS_PER_PAIR = 3e-9  # To store a distance, and for a consumer or two to read it.
MIN_QUERIES = 64  # In a task, to repay the reading of the rows.
MIN_TASKS = 8
MIN_PARALLEL_SECONDS = 1e-3  # A shorter sweep is mostly Python, which threads only slow down.
MAX_DIFFERENCES = 3 * 10**9  # In a task on the CPU, which Ctrl-C has to wait for.


def sweep_seconds(n_queries: int, n_rows: int, n_columns: int) -> float:
    return n_queries * n_rows * (n_columns * SECONDS_PER_DIFFERENCE + SECONDS_PER_PAIR)


class Points:
    """Rows that are scaled as ``unit_table`` scales them, with a distance."""

    def __init__(
        self, backend: Backend, values: Array, labels: NDArray[np.int32], terms: Terms, gaps: Array
    ) -> None:
        """``gaps`` are the columns that may lack values."""
        xp, (n_rows, n_columns) = backend.xp, values.shape
        self.backend, self.terms, self._gaps = backend, terms, gaps
        self.values = _rounded(xp, values) if terms.exact else values
        """(rows, attributes), on the back end."""
        self.labels = labels
        """On the host; all 0 without classes."""
        self._n_complete = n_columns - len(gaps)
        self._present = (~xp.isnan(values))[:, gaps].astype(np.float32)
        whole = n_rows // PANEL_ROWS
        self._panels = xp.zeros((-(-n_rows // PANEL_ROWS), n_columns, PANEL_ROWS))
        by_row, rest = self._panels.swapaxes(1, 2), self.values[whole * PANEL_ROWS :]
        by_row[:whole] = self.values[: whole * PANEL_ROWS].reshape(whole, PANEL_ROWS, n_columns)
        by_row[whole:, : len(rest)] = rest

    @classmethod
    def of(
        cls,
        backend: Backend,
        values: Array,
        labels: NDArray[np.int32],
        *,
        euclidean: bool = False,
        rounded: bool = False,
    ) -> "Points":
        """``rounded`` lets the values lose the last bits, which a sum of them would lose anyway."""
        gaps = backend.xp.flatnonzero(backend.xp.isnan(values.sum(axis=0)))
        plain = not len(gaps) and bool(values.max() <= 1)
        return cls(backend, values, labels, Terms(euclidean, plain, rounded and plain), gaps)

    def like(self, values: Array, labels: NDArray[np.int32]) -> "Points":
        """Some of these rows, or points between them, with the very same distance."""
        return Points(self.backend, values, labels, self.terms, self._gaps)

    @property
    def unit(self) -> int:
        """What ``distances`` has to be divided by."""
        return 1 if self._present.size or self.terms.squared else self._n_complete

    @cached_property
    def all_pairs(self) -> "Sweep":
        """The one sweep from every row, so that its consumers meet."""
        return Sweep(self, np.arange(len(self.labels), dtype=np.int64))

    def distances(self, queries: Array, origin: "Points") -> Array:
        """(queries, rows), times ``unit``: most consumers only compare them."""
        kernels, xp = self.backend.kernels(DistanceKernels), self.backend.xp
        own = origin.values[queries]
        sums = kernels.sum_differences(self._panels, len(self.labels), own, self.terms)
        if self._present.size:
            shared = origin._present[queries] @ self._present.T + self._n_complete
            sums /= xp.maximum(shared, 1)
            if not self._n_complete:
                sums += shared == 0  # With nothing in common, rows are as far as can be.
            if self.terms.squared:
                sums *= own.shape[1]
        return xp.sqrt(sums, out=sums) if self.terms.squared else sums


def _rounded(xp: Any, values: Array) -> Array:
    """To multiples of a power of two that keeps twice the sum of a row within 53 bits."""
    steps = 2.0 ** (52 - values.shape[1].bit_length())
    return xp.rint(values * steps) / steps


@summary
def points(data: Summaries) -> Plan[Points]:
    """With Gower's distance."""
    table = yield from need(varying_table)
    return Points.of(data.backend, table.values, table.labels, rounded=True)


@summary
def euclidean_points(data: Summaries) -> Plan[Points]:
    table = yield from need(varying_table)
    return Points.of(data.backend, table.values, table.labels, euclidean=True)


class Consumer:
    """Gathers from a sweep what ``Sweep.map`` cannot, such as a running total."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.pieces: list[Any] = []

    def read(self, queries: Array, distances: Array) -> Any:
        """Called on any thread, with a tile (queries, rows) that it must not change."""
        raise NotImplementedError

    def add(self, piece: Any) -> None:
        """Called with what ``read`` gave, in the order of the queries."""
        self.pieces.append(piece)


class _Lines(Consumer):
    def __init__(self, backend: Backend, function: Callable[..., Any], *args: Any) -> None:
        super().__init__(backend)
        self.function = function
        self.args = [
            backend.xp.asarray(one) if isinstance(one, np.ndarray) else one for one in args
        ]

    def read(self, queries: Array, distances: Array) -> Any:
        return self.function(distances, queries, *self.args)


SomeConsumer = TypeVar("SomeConsumer", bound=Consumer)


@dataclass(frozen=True, eq=False)
class Sweep:
    """The distances from some rows to all, a tile at a time. No N x N array exists."""

    points: Points
    queries: NDArray[np.int64]
    origin: Points | None = None
    """Whose rows the queries are, if not the points' own. It must be ``like`` them."""

    def feed(
        self,
        kind: Callable[Concatenate[Backend, Arguments], SomeConsumer],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Plan[SomeConsumer]:
        """In a plan: ``filled = yield from sweep.feed(kind, ...)``."""
        return cast(SomeConsumer, (yield Request(kind, args, kwargs, self)))

    def map(self, function: Callable[..., Any], *args: Any) -> Plan[list[Any]]:
        """``function(distances, queries, *args)`` of each tile. Arrays go to the back end first."""
        return (yield from self.feed(_Lines, function, *args)).pieces

    def collect(self, function: Callable[..., Array], *args: Any) -> Plan[NDArray[Any]]:
        """The results of ``map``, end to end and on the host."""
        backend, pieces = self.points.backend, (yield from self.map(function, *args))
        return backend.to_host(backend.xp.concatenate(pieces))

    def run(self, data: Summaries, requests: Sequence[Request]) -> list[Any]:
        backend = data.backend
        consumers: list[Consumer] = [request(backend) for request in requests]
        queries, tasks = backend.xp.asarray(self.queries), self._tasks(backend)

        def read(task: slice) -> list[Any]:
            distances = self.points.distances(queries[task], self.origin or self.points)
            return [consumer.read(queries[task], distances) for consumer in consumers]

        seconds = sweep_seconds(len(self.queries), *self.points.values.shape)
        advance = data.begin_work(seconds)
        results = backend.map(read, tasks) if seconds > MIN_PARALLEL_SECONDS else map(read, tasks)
        for task, pieces in zip(tasks, results, strict=True):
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
