"""When a search must end: at its time limit, or because its caller has gone."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fastmeta.options import check_number


class OutOfTime(Exception):
    """The time limit passed in the middle of a step."""


class Clock:
    def __init__(self, time_limit: float | None = None) -> None:
        if time_limit is not None:
            check_number("time_limit", time_limit, least=0)
        self.deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
        self.abandoned = threading.Event()
        """Set after Ctrl-C or an error, to free the threads."""
        self.ran_out = False

    @contextmanager
    def running(self) -> Iterator[None]:
        self.abandoned = threading.Event()
        try:
            yield
        finally:
            self.abandoned.set()

    def is_out(self, seconds_needed: float = 0) -> bool:
        """Ask only before work that is left undone if so."""
        self.ran_out |= time.monotonic() + seconds_needed > self.deadline
        return self.ran_out
