"""Turns a ``progress=`` argument into one callable."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

Report: TypeAlias = Callable[[int, int], object]
Progress: TypeAlias = bool | Report | None


def silent(done: int, total: int) -> None:
    """The report that goes nowhere."""


@contextmanager
def reporter(progress: Progress, description: str) -> Iterator[Report]:
    """Yield ``report(done, total)``: the caller's own, a bar on stderr for True, or nothing."""
    if callable(progress):
        yield progress
    elif progress is None or progress is False:
        yield silent
    elif progress is True:
        if not (sys.stderr and sys.stderr.isatty()) and "ipykernel" not in sys.modules:
            yield silent
            return
        from rich import console, markup
        from rich import progress as bars

        stderr = console.Console(file=sys.stderr)
        with bars.Progress(console=stderr, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(markup.escape(description), total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
    else:
        raise TypeError(
            f"progress must be True, False or a callable(done, total); got {progress!r}."
        )
