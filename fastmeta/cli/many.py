"""A profile for each file, group or window. A bad one is reported, and the others go on."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any

from fastmeta.cli.manifest import Entry
from fastmeta.cli.output import complain, describe_error
from fastmeta.cli.profiles import Outcome
from fastmeta.cli.wording import running_flags
from fastmeta.errors import BAD_INPUT
from fastmeta.progress import reporter

if TYPE_CHECKING:
    from fastmeta.summaries.rows.excerpt import Excerpt

Write = Callable[[list[Outcome]], None]

SECONDS_BETWEEN_SAVES = 1.0
SAVE_SHARE = 0.05  # Of the time, as each save writes all rows again.


def profile_files(
    job: Callable[[Entry], Outcome], entries: list[Entry], is_local: bool, write: Write, saves: bool
) -> list[Outcome]:
    from fastmeta.measures.processes import is_small, on_all_cores

    worded = partial(_with_flags, running_flags.get(), job)
    results = on_all_cores(worded, entries, len(entries), lambda e: is_local and is_small(e.path))
    return _gather(results, len(entries), write, saves)


def profile_parts(
    table: Any,
    entry: Entry,
    by: list[str] | None,
    window: int | None,
    task: str,
    options: dict[str, Any],
    write: Write,
    saves: bool,
) -> list[Outcome]:
    from fastmeta.measures.parts import Parts
    from fastmeta.measures.processes import is_small, on_all_cores

    typing = {"y": entry.target, "task": task}
    roles = {**typing, "ignore": entry.ignore, "categorical": entry.categorical}
    parts = Parts(
        table, by[0] if by and len(by) == 1 else by or None, window, roles, options["backend"]
    )
    on_cpu = options["backend"] in (None, "auto", "cpu")
    job = partial(_with_flags, running_flags.get(), partial(_part_outcome, options))
    results = on_all_cores(job, parts, len(parts), lambda part: on_cpu and is_small(part[1].values))
    return _gather(results, len(parts), write, saves)


def _with_flags(flags: Any, job: Callable[[Any], Outcome], item: Any) -> Outcome:
    running_flags.set(flags)  # Another process does not know the command.
    return job(item)


def _part_outcome(options: dict[str, Any], part: "tuple[str, Excerpt]") -> Outcome:
    from fastmeta.engine.dataset import Dataset
    from fastmeta.measures.characterize import characterize

    name, rows = part
    try:
        return Outcome(name, characterize(Dataset(rows.as_source()), **options))
    except BAD_INPUT as error:
        return Outcome(name, None, describe_error(error))


def _gather(
    results: Generator[Outcome, None, None], total: int, write: Write, saves: bool
) -> list[Outcome]:
    """Writes what is done if it is interrupted. If it ``saves``, that survives a kill too."""
    outcomes: list[Outcome] = []
    next_save = time.monotonic() + SECONDS_BETWEEN_SAVES
    try:
        with reporter(True, "characterize") as report, closing(results):
            for outcome in results:
                outcomes.append(outcome)
                if outcome.error:
                    where = (
                        ""
                        if outcome.file.rpartition("/")[2] in outcome.error
                        else f"{outcome.file}: "
                    )
                    complain(f"error: {where}{outcome.error}")
                report(len(outcomes), total)
                if saves and (start := time.monotonic()) > next_save:
                    write(outcomes)
                    next_save = start + max(
                        SECONDS_BETWEEN_SAVES, (time.monotonic() - start) / SAVE_SHARE
                    )
    except KeyboardInterrupt:
        if outcomes:
            write(outcomes)
            complain(f"interrupted: wrote the first {len(outcomes):,} of {total:,} rows.")
        raise
    write(outcomes)
    return outcomes
