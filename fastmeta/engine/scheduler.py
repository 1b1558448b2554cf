"""Summaries, and the scheduler that lets them share passes.

A summary is a generator that reads like the algorithm. Where it needs a pass or another summary, it
yields. The scheduler runs all that were asked for until each waits for a pass, and then makes those
passes in one reading of the data.
"""

import inspect
from collections.abc import Callable, Generator, Iterable
from functools import partial
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeAlias, TypeVar, cast

from fastmeta.backends import Backend
from fastmeta.data.source import MemorySource, Schema, Source
from fastmeta.engine.fold import StartTally, Tally, fold
from fastmeta.progress import Report, silent

T = TypeVar("T")
SomeTally = TypeVar("SomeTally", bound=Tally)
Arguments = ParamSpec("Arguments")

Plan: TypeAlias = Generator["StartTally | Summary[Any] | tuple[Summary[Any], ...]", Any, T]

USUAL_PASSES = 3


class Summary(NamedTuple, Generic[T]):
    """A plan with its options. Equal summaries of one table are computed once."""

    plan: Callable[..., Plan[T]]
    accepted: tuple[str, ...]
    options: tuple[tuple[str, Any], ...] = ()

    def given(self, **options: Any) -> "Summary[T]":
        """This summary with those of the (hashable) options that it takes."""
        if not self.options and options.keys().isdisjoint(self.accepted):
            return self
        taken = tuple((name, options[name]) for name in self.accepted if name in options)
        return Summary(self.plan, self.accepted, taken)


def summary(plan: Callable[..., Plan[T]]) -> Summary[T]:
    """Declare ``plan(data, **options)`` as a summary."""
    return Summary(plan, tuple(inspect.signature(plan).parameters)[1:])


def need(other: Summary[T]) -> Plan[T]:
    """In a plan: ``result = yield from need(other)``."""
    return cast(T, (yield other))


def need_all(*others: Summary[Any]) -> Plan[list[Any]]:
    """Like ``need``, for several summaries that should share their passes."""
    yield others
    results = []
    for other in others:
        results.append((yield other))
    return results


def tally_of(
    kind: Callable[Concatenate[Backend, Arguments], SomeTally],
    *args: Arguments.args,
    **kwargs: Arguments.kwargs,
) -> Plan[SomeTally]:
    """In a plan: ``filled = yield from tally_of(kind, ...)`` makes a pass over all rows."""
    return cast(SomeTally, (yield partial(_start, kind, args, kwargs)))


def _start(kind: Callable[..., Tally], args: Any, kwargs: Any, backend: Backend) -> Tally:
    return kind(backend, *args, **kwargs)


class Summaries:
    """The summaries of one source on one back end: ``data[moments]``."""

    def __init__(
        self,
        source: Source,
        backend: Backend,
        known: dict[Summary[Any], Any],
        report: Report = silent,
    ) -> None:
        self.source, self.schema, self.backend = source, source.schema, backend
        self.known, self.report = known, report
        self.passes = self._rows_done = self._rows_expected = 0

    def __getitem__(self, wanted: Summary[T]) -> T:
        if wanted not in self.known:
            self.compute([wanted])
        return cast(T, self.known[wanted])

    def run(self, plan: Plan[T]) -> T:
        """Run a plan whose result is not to be remembered."""
        once = Summary(lambda data: plan, ())
        self.compute([once])
        return cast(T, self.known.pop(once))

    def compute(self, wanted: Iterable[Summary[Any]]) -> None:
        """Compute several summaries in as few passes as the slowest takes."""
        agenda = _Agenda(self)
        for key in dict.fromkeys(wanted):
            agenda.begin(key)
        while agenda.passes:
            keys = self._glances(agenda.passes) or list(agenda.passes)
            tallies = self._read([agenda.passes.pop(key) for key in keys])
            for key in keys:
                agenda.resume(key, tallies.pop(0))
        if self._rows_done < self._rows_expected:
            self.report(self._rows_expected, self._rows_expected)
            self._rows_done = self._rows_expected

    def _glances(self, waiting: dict[Summary[Any], Any]) -> list[Summary[Any]]:
        """What they steer can then share the first full pass."""
        in_memory = isinstance(self.source, MemorySource)
        return [
            key for key, start in waiting.items() if in_memory and start.args[0].is_sampling_pass
        ]

    def _read(self, starts: list[StartTally]) -> list[Tally]:
        self.passes += 1
        n_rows = self.schema.n_rows + self.schema.target.n_unlabelled
        self._rows_expected = max(USUAL_PASSES * n_rows, self._rows_done + n_rows)
        return fold(self.source, self.backend, starts, self._advance)

    def _advance(self, n_rows: int) -> None:
        self._rows_done += n_rows
        self.report(self._rows_done, self._rows_expected)


class _Agenda:
    """The plans under way, and what each is waiting for."""

    def __init__(self, data: Summaries) -> None:
        self.data, self.known = data, data.known
        self.running: dict[Summary[Any], Plan[Any]] = {}
        self.waiting: dict[Summary[Any], list[Summary[Any]]] = {}
        self.passes: dict[Summary[Any], StartTally] = {}

    def begin(self, key: Summary[Any]) -> None:
        if key not in self.known and key not in self.running:
            self.running[key] = key.plan(self.data, **dict(key.options))
            self.resume(key, None)

    def resume(self, key: Summary[Any], answer: Any) -> None:
        try:
            request = self.running[key].send(answer)
        except StopIteration as finished:
            self.known[key] = finished.value
            for waiter in self.waiting.pop(key, ()):
                self.resume(waiter, finished.value)
            return
        if not isinstance(request, tuple):
            self.passes[key] = request
        elif not isinstance(request, Summary):
            for other in request:
                self.begin(other)
            self.resume(key, None)
        elif request in self.known:
            self.resume(key, self.known[request])
        else:
            self.waiting.setdefault(request, []).append(key)
            self.begin(request)


@summary
def schema(data: Summaries) -> Plan[Schema]:
    """What is known of the table without a pass."""
    yield ()
    return data.schema
