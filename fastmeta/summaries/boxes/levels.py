"""A guess, from a sample, at the levels that box counting will need.

Each level costs a key for every row, and a sort. A poor guess costs a pass, never exactness.
"""

from typing import NamedTuple

import numpy as np

from fastmeta.backends.cpu import CpuBackend
from fastmeta.backends.protocol.boxes import FINEST_LEVEL, BoxKernels
from fastmeta.summaries.boxes.complete import CompleteRows
from fastmeta.summaries.boxes.keys import salts_of
from fastmeta.summaries.moments import Floats

MIN_ROWS = 10_000  # Of a table whose keys cost more than the guess.
CROWDED = 120  # Times the floor: an S2 that is well above any that the fit takes.
MIN_PAIRS = 16  # In the sample, to be sure of that.
LEVELS_PER_STEP = 4


class Guess(NamedTuple):
    first: int
    """The levels above it are too crowded to matter."""
    last: int
    """Here the sample's distinct rows are all alone."""


def guess_levels(sample: Floats, rows: CompleteRows) -> Guess | None:
    kernels, salts = CpuBackend().kernels(BoxKernels), salts_of(len(sample))
    if rows.required.any():
        sample = sample.compress(np.isfinite(sample[rows.required]).all(axis=0), axis=1)
    if (size := sample.shape[1]) < 2:
        return None

    def pairs_at(levels: list[int]) -> list[int]:
        keys, no_shift = np.zeros((len(levels), size), np.uint64), np.zeros(1, np.int64)
        kernels.add_hashed_keys(sample, rows.frame, salts, np.array(levels, np.int64), keys)
        keys.sort()
        return [(kernels.squared_runs(own, no_shift).item() - size) // 2 for own in keys]

    copies, *pairs = pairs_at([FINEST_LEVEL, 1])
    while pairs[-1] > copies:
        coming = range(len(pairs) + 1, min(len(pairs) + LEVELS_PER_STEP, FINEST_LEVEL) + 1)
        pairs += pairs_at(list(coming))
    # A pair in the sample stands for this much of the table's S2.
    weight = 2 * (rows.n_rows / size) ** 2
    many = max(CROWDED * (rows.n_rows / weight + copies), MIN_PAIRS)
    n_crowded = sum(count >= many for count in pairs)
    # The fit may fall back on the last two levels above the noise, so keep one more.
    return Guess(max(n_crowded - 1, 0), pairs.index(copies) + 1)
