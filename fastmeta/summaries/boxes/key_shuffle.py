"""Box keys on Dask: shuffled by range, so that no process holds every cell."""

from collections.abc import Sequence
from operator import getitem

import numpy as np

from fastmeta.backends.cpu import CpuBackend
from fastmeta.data.graphs import Task, task
from fastmeta.engine.shipping import unpack
from fastmeta.summaries.boxes.key_ranges import (
    CellRun,
    Keys,
    choose_splitters,
    count_range,
    cut_run,
    joined_squares,
    sample_of,
)

# The tasks of a shuffle grow with the square of the runs, so small partitions share one.
KEYS_PER_RUN = 2**24
MIN_RUNS = 4


def _sorted_runs(*packed: bytes) -> list[Keys]:
    """A run for each kind of key."""
    total, *others = (unpack(tally, CpuBackend()) for tally in packed)
    while others:
        total.merge(others.pop())
    return [total.take_sorted(kind) for kind in range(len(total.pieces))]


def _samples(runs: list[Keys]) -> list[tuple[Keys, int]]:
    return [sample_of(run) for run in runs]


def _splitters(n_ranges: int, *samples: list[tuple[Keys, int]]) -> list[Keys]:
    return [choose_splitters(of_kind, n_ranges) for of_kind in zip(*samples, strict=True)]


def _cut(runs: list[Keys], splitters: list[Keys]) -> list[tuple[tuple[Keys, int], ...]]:
    """For each range, the piece of each run."""
    by_kind = (
        [(run[start:stop].copy(), copies) for start, stop, copies in cut_run(run, cuts)]
        for run, cuts in zip(runs, splitters, strict=True)
    )
    return list(zip(*by_kind, strict=True))


def _count(
    number: int, splitters: list[Keys], shifts: list[list[int]], *shares: Sequence[tuple[Keys, int]]
) -> list[list[list[CellRun]]]:
    found = []
    for kind, pieces in enumerate(zip(*shares, strict=True)):
        keys, copies = zip(*pieces, strict=True)
        splitter = splitters[kind][number:]
        found.append(count_range(np.concatenate(keys), splitter, sum(copies), shifts[kind]))
    return found


def _joined(*ranges: list[list[list[CellRun]]]) -> list[list[int]]:
    return [joined_squares(of_kind) for of_kind in zip(*ranges, strict=True)]


def shuffled_sums(shifts: list[list[int]], tallies: list[Task], sizes: list[int]) -> Task:
    """``KeyTally.sums`` for all the partitions, given the packed tally and the rows of each."""
    n_runs = max(sum(sizes) * len(shifts) // KEYS_PER_RUN + 1, MIN_RUNS)
    groups: dict[int, list[Task]] = {}
    for tally, end in zip(tallies, np.cumsum(sizes).tolist(), strict=True):
        groups.setdefault((end - 1) * n_runs // sum(sizes), []).append(tally)
    runs = [task(_sorted_runs, *group) for group in groups.values()]
    splitters = task(_splitters, n_runs, *(task(_samples, run) for run in runs))
    cuts = [task(_cut, run, splitters) for run in runs]
    ranges = (
        task(_count, number, splitters, shifts, *(task(getitem, cut, number) for cut in cuts))
        for number in range(n_runs)
    )
    return task(_joined, *ranges)
