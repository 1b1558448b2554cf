"""A guess, from a sample, at the levels that box counting will need.

Each level costs a key for every row, and a sort. A poor guess costs a pass, never exactness.
"""

from typing import NamedTuple

import numpy as np

from fastmeta.backends import Array
from fastmeta.backends.protocol.boxes import FINEST_LEVEL, BoxKernels
from fastmeta.backends.protocol.tiles import TileKernels
from fastmeta.engine.scheduler import Summaries
from fastmeta.summaries.boxes.complete import CompleteRows
from fastmeta.summaries.boxes.keys import salts_of

MIN_ROWS = 10_000  # Of a table whose keys cost more than the guess.
CROWDED = 120  # Times the floor: an S2 that is well above any that the fit takes.
MIN_PAIRS = 16  # In the sample, to be sure of that.
LEVELS_PER_STEP = 4


class Guess(NamedTuple):
    first: int
    """The levels above it are too crowded to matter."""
    last: int
    """Here the sample's distinct rows are all alone."""


def guess_levels(data: Summaries, sample: Array, rows: CompleteRows) -> Guess | None:
    backend, xp, kernels = data.backend, data.backend.xp, data.backend.kernels(BoxKernels)
    complete = xp.isfinite(sample[xp.asarray(np.flatnonzero(rows.required))]).all(axis=0)
    order = xp.flatnonzero(complete).astype(np.int32)
    if (size := len(order)) < 2:
        return None
    # In the table's own type, or the kernels would be compiled once more.
    strip = sample.astype(np.float32 if data.schema.float32 else np.float64, copy=False).T
    tile, frame = backend.kernels(TileKernels).load(strip, order), xp.asarray(rows.frame)
    salts, no_shift = xp.asarray(salts_of(len(tile))), xp.zeros(1, np.int64)

    def pairs_at(levels: list[int]) -> list[int]:
        keys = xp.zeros((len(levels), size), np.uint64)
        kernels.add_hashed_keys(tile, frame, salts, xp.asarray(np.array(levels, np.int64)), keys)
        sums = xp.concatenate(
            [kernels.squared_runs(own, no_shift) for own in xp.sort(keys, axis=1)]
        )
        return [(total - size) // 2 for total in backend.to_host(sums).tolist()]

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
