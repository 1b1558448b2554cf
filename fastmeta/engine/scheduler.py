"""Summaries, and the scheduler that lets them share passes.

A summary is a generator that reads like the algorithm. Where it needs a pass or another summary, it
yields. The scheduler runs all that were asked for until each waits for a pass, and then makes those
passes in one reading of the data. Other shared work waits until no plan needs a pass.
"""

import inspect
import math
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import (
    Any,
    Concatenate,
    Generic,
    NamedTuple,
    ParamSpec,
    Protocol,
    TypeAlias,
    TypeVar,
    cast,
)

from fastmeta.backends import Backend
from fastmeta.data.source import MemorySource, Schema, Source
from fastmeta.engine.fold import Tally, fold
from fastmeta.progress import Report, silent

T = TypeVar("T")
SomeTally = TypeVar("SomeTally", bound=Tally)
Arguments = ParamSpec("Arguments")

Plan: TypeAlias = Generator["Request | Summary[Any] | tuple[Summary[Any], ...]", Any, T]

USUAL_PASSES = 2
SECONDS_PER_VALUE = 1e-8  # Of one core, for the usual passes.


class OutOfTime(Exception):
    """Ends the work that is under way at ``Summaries.deadline``."""


class SharedWork(Protocol):
    """Work other than a pass that several plans can share, such as a sweep over pairs of rows."""

    def run(self, data: "Summaries", requests: Sequence["Request"]) -> list[Any]:
        """An answer to each request."""


@dataclass(slots=True)
class Request:
    """A plan's wish to have ``kind(backend, *args, **kwargs)`` filled."""

    kind: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    work: SharedWork | None = None
    """What fills it. None is a pass over the rows."""

    def __call__(self, backend: Backend) -> Any:
        return self.kind(backend, *self.args, **self.kwargs)


class Summary(NamedTuple, Generic[T]):
    """A plan with its options. Equal summaries of one table are computed once."""

    plan: Callable[..., Plan[T]]
    accepted: tuple[str, ...]
    options: tuple[tuple[str, Any], ...] = ()

    @property
    def unbound(self) -> tuple[str, ...]:
        return tuple(name for name in self.accepted if name not in dict(self.options))

    def given(self, **options: Any) -> "Summary[T]":
        """This summary with those of the (hashable) options that it takes and has not bound yet."""
        if options.keys().isdisjoint(self.accepted):
            return self
        options.update(self.options)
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
    return cast(SomeTally, (yield Request(kind, args, kwargs)))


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
        self.deadline = math.inf
        """By ``time.monotonic``. It is checked whenever work reports its progress."""
        self._rows_promised: int | None = None
        self._n_rows = self.schema.n_rows + self.schema.target.n_unlabelled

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
        while agenda.requests:
            keys = self._next(agenda.requests)
            requests = [agenda.requests.pop(key) for key in keys]
            work = requests[0].work
            answers = self._read(requests) if work is None else work.run(self, requests)
            del requests  # They may hold much that their plans are about to let go of.
            for key in keys:
                agenda.resume(key, answers.pop(0))
        if self._rows_promised is None:
            self._finish()

    def _next(self, waiting: dict[Summary[Any], Request]) -> list[Summary[Any]]:
        """The plans whose requests are served together now."""
        if passes := [key for key, request in waiting.items() if request.work is None]:
            # Sampling goes ahead, so that what the sample steers can share the first full pass.
            in_memory = isinstance(self.source, MemorySource)
            return [k for k in passes if in_memory and waiting[k].kind.is_sampling_pass] or passes
        first = next(iter(waiting.values())).work
        return [key for key, request in waiting.items() if request.work is first]

    def _read(self, requests: list[Request]) -> list[Tally]:
        self.passes += 1
        self._expect(self._n_rows)
        return fold(self.source, self.backend, requests, self._advance)

    @contextmanager
    def expecting(self, seconds: float) -> Iterator[None]:
        """Make room in the progress for work that takes about this long, beyond the passes."""
        self._rows_promised = self._as_rows(seconds)
        yield
        self._rows_promised = None
        self._finish()

    def begin_work(self, seconds: float) -> Callable[[float], None]:
        """For work other than a pass: a function that reports which share of it is done."""
        start, size = self._rows_done, self._as_rows(seconds)
        self._expect(size)
        return lambda share: self._advance(start + int(share * size) - self._rows_done)

    def _as_rows(self, seconds: float) -> int:
        """Progress is counted in rows read, and other work in the rows that take as long."""
        return int(seconds * USUAL_PASSES / (SECONDS_PER_VALUE * self.schema.n_attributes))

    def _expect(self, n_rows: int) -> None:
        usual = USUAL_PASSES * self._n_rows + (self._rows_promised or 0)
        self._rows_expected = max(usual, self._rows_done + n_rows)

    def _advance(self, n_rows: int) -> None:
        self._rows_done += n_rows
        self.report(self._rows_done, self._rows_expected)
        if time.monotonic() > self.deadline:
            raise OutOfTime

    def _finish(self) -> None:
        if self._rows_done < self._rows_expected:
            self._advance(self._rows_expected - self._rows_done)


class _Agenda:
    """The plans under way, and what each is waiting for."""

    def __init__(self, data: Summaries) -> None:
        self.data, self.known = data, data.known
        self.running: dict[Summary[Any], Plan[Any]] = {}
        self.waiting: dict[Summary[Any], list[Summary[Any]]] = {}
        self.requests: dict[Summary[Any], Request] = {}

    def begin(self, key: Summary[Any]) -> None:
        if key not in self.known and key not in self.running:
            self.running[key] = key.plan(self.data, **dict(key.options))
            self.resume(key, None)

    def resume(self, key: Summary[Any], answer: Any) -> None:
        try:
            request = self.running[key].send(answer)
        except StopIteration as finished:
            del answer  # A filled tally may be large, and the waiters need the room.
            self.known[key] = finished.value
            for waiter in self.waiting.pop(key, ()):
                self.resume(waiter, finished.value)
            return
        if isinstance(request, Request):
            self.requests[key] = request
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
