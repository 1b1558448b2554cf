"""A profile for each file, group or window. A bad one is reported, and the others go on."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from fastmeta.cli.output import complain
from fastmeta.cli.profiles import Outcome
from fastmeta.cli.wording import running_flags
from fastmeta.progress import reporter

SECONDS_BETWEEN_SAVES = 1.0
SAVE_SHARE = 0.05  # Of the time, as each save writes all rows again.


def profile_each(
    job: Callable[[Any], Outcome],
    items: Any,
    may_send: Callable[[Any], bool],
    write: Callable[[list[Outcome]], None],
    saves: bool,
) -> list[Outcome]:
    """Writes what is done if it is interrupted. If it ``saves``, that survives a kill too."""
    from fastmeta.measures.processes import on_all_cores

    total = len(items)
    results = on_all_cores(partial(_with_flags, running_flags.get(), job), items, total, may_send)
    outcomes: list[Outcome] = []
    next_save = time.monotonic() + SECONDS_BETWEEN_SAVES
    try:
        with reporter(True, "characterize") as report, closing(results):
            for outcome in results:
                outcomes.append(outcome)
                if error := outcome.error:
                    is_named = outcome.file.rpartition("/")[2] in error
                    complain(f"error: {error}" if is_named else f"error: {outcome.file}: {error}")
                report(len(outcomes), total)
                if saves and (start := time.monotonic()) > next_save:
                    write(outcomes)
                    took = time.monotonic() - start
                    next_save = start + max(SECONDS_BETWEEN_SAVES, took / SAVE_SHARE)
    except KeyboardInterrupt:
        if outcomes:
            write(outcomes)
            complain(f"interrupted: wrote the first {len(outcomes):,} of {total:,} rows.")
        raise
    write(outcomes)
    return outcomes


def _with_flags(flags: Any, job: Callable[[Any], Outcome], item: Any) -> Outcome:
    running_flags.set(flags)  # Another process does not know the command.
    return job(item)
