"""Times fastmeta and its peers in turns, so that a busy machine slows both alike."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from benchmarks.memory import extra_memory, resident
from benchmarks.report import INTERNAL

SECONDS_PER_SIDE = 3.0
MAX_ROUNDS = 200
# BLAS threads spin for a while after their work, and would be charged to whoever runs next.
SETTLE_SECONDS = 0.15
MAX_FRESH_BYTES = 2**25  # A call that grows the process by more has paid for fresh pages.
MAX_TRIES = 4


class Peer(NamedTuple):
    name: str
    """One that is no other library must match `report.INTERNAL`, to stay off the users' page."""
    run: Callable[[], Any]
    check: Callable[[Any, Any], None] | None = None
    """Given our result and the peer's, asserts that they agree."""
    bar: float | None = None
    """The least ratio of the peer's time to ours that we accept."""
    aim: float | None = None
    once: bool = False
    """It takes so long that its first call counts, whatever that paid for fresh pages."""


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def timed_on_used_pages(function: Callable[[], Any], tries: int) -> float:
    """The time of the first call that found its memory waiting, or else of the last try."""
    for _ in range(tries):
        before = resident()
        seconds = timed(function)[0]
        if resident() - before < MAX_FRESH_BYTES:
            break
    return seconds


class Race:
    def __init__(self, benchmark: Any, quick: bool) -> None:
        self.benchmark, self.quick = benchmark, quick

    def __call__(
        self,
        case: str,
        ours: Callable[[], Any],
        *peers: Peer,
        memory: bool = True,
        least_rounds: int = 5,
    ) -> Any:
        """Check the answers, time everyone, and return our result."""
        first_call, result = timed(ours)
        seconds = SECONDS_PER_SIDE / (20 if self.quick else 1)
        times: list[list[float]] = []
        for peer in peers:
            before = resident()
            once, theirs = timed(peer.run)
            settled = resident() - before < MAX_FRESH_BYTES
            if peer.check:
                peer.check(result, theirs)
            del theirs
            # Counting a slow peer's first call saves the suite minutes. Ours may have compiled.
            counts = (settled or self.quick or peer.once) and not INTERNAL.match(peer.name)
            times.append([once] if once > seconds and counts else [])
        warm, _ = timed(ours)
        rounds = min(max(int(seconds / warm), 1 if self.quick else least_rounds), MAX_ROUNDS)

        def peers_turn() -> None:
            # A peer about as fast as we are needs every round: the machine's drift would decide.
            allowed = max(seconds, rounds * warm)
            due = [(p, t) for p, t in zip(peers, times, strict=True) if sum(t) < allowed]
            for peer, own in due:
                own.append(timed_on_used_pages(peer.run, 1 if self.quick else MAX_TRIES))
            if due and warm > 0.005:
                time.sleep(SETTLE_SECONDS / (10 if self.quick else 1))
            elif due:
                ours()  # A short call is measured warm: the peer has just emptied the caches.

        self.benchmark.pedantic(ours, setup=peers_turn, rounds=rounds)
        self.benchmark.extra_info.update(
            case=case,
            first_call=first_call,
            memory=extra_memory(ours) if memory else None,
            peers=[
                {"name": p.name, "seconds": statistics.median(t), "bar": p.bar, "aim": p.aim}
                for p, t in zip(peers, times, strict=True)
            ],
        )
        return result

    def note(self, text: str) -> None:
        """A line under the table, for a figure that is no time: a count of passes, an error.

        One that speaks of a floor, bar, aim or limit is for contributors. Users see it too if
        that is only in brackets, as in "(bar: 1 GB)".
        """
        self.benchmark.extra_info.setdefault("notes", []).append(text)
