"""Box keys past the memory budget, as sorted runs in a temporary file."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fastmeta.errors import MemoryBudgetError, format_bytes
from fastmeta.summaries.boxes.key_ranges import (
    CellRun,
    Keys,
    choose_splitters,
    count_range,
    cut_run,
    joined_squares,
    sample_of,
)


class Run(NamedTuple):
    offset: int
    size: int
    sample: tuple[Keys, int]


class Spool:
    """The file has no name, so that not even a killed process leaves it behind."""

    def __init__(self, needed: int, held_keys: int) -> None:
        """``held_keys`` is how many keys may be in memory at once."""
        folder = tempfile.gettempdir()
        if needed > (free := shutil.disk_usage(folder).free):
            raise MemoryBudgetError(
                f"Box counting needs {format_bytes(needed)} of memory or disk, and {folder} has "
                f"{format_bytes(free)} free. Set TMPDIR to a larger disk, or leave "
                "fractal_dimension out of the measures."
            )
        self.held_keys = held_keys
        self._file = tempfile.TemporaryFile(prefix="fastmeta-")  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def write(self, ascending: Keys) -> Run:
        with self._lock:
            offset = self._file.seek(0, 2)
            self._file.write(ascending.data)
            self._file.flush()
        return Run(offset, len(ascending), sample_of(ascending))

    def squared_counts(self, runs: Sequence[Run], shifts: Sequence[int]) -> list[int]:
        return joined_squares(self._ranges([run for run in runs if run.size], shifts))

    def _ranges(self, runs: list[Run], shifts: Sequence[int]) -> Iterator[list[list[CellRun]]]:
        n_ranges = sum(run.size for run in runs) // self.held_keys + 1
        splitters = choose_splitters([run.sample for run in runs], n_ranges)
        cuts = [
            cut_run(np.memmap(self._file, np.uint64, "r", run.offset, (run.size,)), splitters)
            for run in runs
        ]
        for number, pieces in enumerate(zip(*cuts, strict=True)):
            keys, filled = np.empty(sum(stop - start for start, stop, _ in pieces), np.uint64), 0
            for run, (start, stop, _) in zip(runs, pieces, strict=True):
                self._file.seek(run.offset + 8 * start)
                self._file.readinto(keys[filled : filled + stop - start].data)
                filled += stop - start
            copies = sum(copies for _, _, copies in pieces)
            yield count_range(keys, splitters[number:], copies, shifts)
