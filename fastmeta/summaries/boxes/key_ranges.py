"""Counts box keys a range at a time, for keys that no one memory holds.

The keys come as sorted runs. Splitters drawn from the runs cut them into ranges of bounded size. A
splitter's own copies are only counted, so one key repeated a billion times costs nothing. Ranges,
unlike hashes, keep neighbouring cells together, so one shuffle serves all levels of a Morton key;
the cells that span ranges are joined at the end.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.cpu import CpuBackend
from fastmeta.backends.protocol.boxes import BoxKernels

Keys = NDArray[np.uint64]

SAMPLES_PER_RUN = 1024


class CellRun(NamedTuple):
    """The cells of some consecutive keys at one level. The two at the ends may go on."""

    squares: int
    first: int
    first_count: int
    last: int
    last_count: int

    def then(self, later: "CellRun") -> "CellRun":
        squares = self.squares + later.squares
        first_count, last_count = self.first_count, later.last_count
        if self.last == later.first:
            squares += 2 * self.last_count * later.first_count
            first_count += later.first_count * (self.first == self.last)
            last_count += self.last_count * (later.first == later.last)
        return CellRun(squares, self.first, first_count, later.last, last_count)


def sample_of(run: Keys) -> tuple[Keys, int]:
    """Evenly spaced keys of a sorted run, and how many each stands for."""
    step = max(-(-len(run) // SAMPLES_PER_RUN), 1)
    return run[step - 1 :: step].copy(), step


def choose_splitters(samples: Sequence[tuple[Keys, int]], n_ranges: int) -> Keys:
    """``n_ranges - 1`` ascending keys, which may repeat."""
    keys = np.concatenate([keys for keys, _ in samples])
    if not len(keys):
        return np.zeros(n_ranges - 1, np.uint64)
    order = np.argsort(keys, kind="stable")
    running = np.cumsum(
        np.repeat([step for _, step in samples], [len(k) for k, _ in samples])[order]
    )
    places = np.searchsorted(running, running[-1] * np.arange(1, n_ranges) / n_ranges)
    return np.asarray(keys[order[places]], np.uint64)


def cut_run(run: Keys, splitters: Keys) -> list[tuple[int, int, int]]:
    """For each range: where its keys start and stop, and the copies of the splitter after it."""
    below = [*np.searchsorted(run, splitters, "left").tolist(), len(run)]
    through = [*np.searchsorted(run, splitters, "right").tolist(), len(run)]
    starts = [0, *through[:-1]]
    return [
        (start, max(stop, start), end - max(stop, start))
        for start, stop, end in zip(starts, below, through, strict=True)
    ]


def _cells_of(ascending: Keys, shift: int, squares: int) -> CellRun:
    first, last = int(ascending[0]) >> shift, int(ascending[-1]) >> shift
    first_count = np.searchsorted(ascending, np.uint64(((first + 1) << shift) - 1), "right")
    last_count = len(ascending) - np.searchsorted(ascending, np.uint64(last << shift))
    return CellRun(squares, first, int(first_count), last, int(last_count))


def count_range(
    keys: Keys, splitter: Keys, copies: int, shifts: Sequence[int]
) -> list[list[CellRun]]:
    """The cells at each shift: of the keys, which get sorted, and of the splitter's copies."""
    found = []
    if len(keys):
        kernels = CpuBackend().kernels(BoxKernels)
        kernels.sort_keys(keys)
        sums = kernels.squared_runs(keys, np.array(shifts, np.int64)).tolist()
        found.append([_cells_of(keys, *pair) for pair in zip(shifts, sums, strict=True)])
    if copies:
        cells = (int(splitter[0]) >> shift for shift in shifts)
        found.append([CellRun(copies**2, cell, copies, cell, copies) for cell in cells])
    return found


def joined_squares(ranges: Iterable[list[list[CellRun]]]) -> list[int]:
    """S2 at each shift, from all the ranges in order."""
    stretches = [stretch for found in ranges for stretch in found]
    return [reduce(CellRun.then, level).squares for level in zip(*stretches, strict=True)]
