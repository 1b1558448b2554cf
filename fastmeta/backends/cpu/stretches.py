"""Cutting a strip into stretches that fit the cache, in an order that suits memory."""

from typing import NamedTuple

import numpy as np

from fastmeta.backends.cpu.jit import kernel
from fastmeta.backends.cpu.tiles import Places
from fastmeta.backends.protocol import Array

# A stretch and the rows that are being fetched for the next fit a second-level cache of 1 MB, and
# the stretch alone any. The size shapes sums, so it does not follow the processor.
STRETCH_VALUES = 20_000
MAX_STRETCH_COLUMNS = 64
STRETCHES_PER_BAND = 3  # Of contiguous rows.
MIN_RUN = 100


class Stretches(NamedTuple):
    width: int
    length: int
    """The most columns and rows of one."""
    band: int
    """Each class picks its rows from all over the strip, so memory is read in order only if the
    classes take turns within so many source rows. 0 if that would leave each too few."""
    bounds: Array
    """For each stretch: its first place in the order, its end, and the number of its band."""

    @classmethod
    def of(cls, places: Places, rows: Array, starts: Array) -> "Stretches":
        """They are long in the direction in which the strip is contiguous."""
        n_columns, by_rows, n_classes = len(places[0]), places[4], len(starts) - 1
        width = max(STRETCH_VALUES // len(rows), MAX_STRETCH_COLUMNS if by_rows else 1)
        width = -(-n_columns // -(-n_columns // width))
        # An odd number of cache lines, or all columns would share their cache sets.
        length = min(len(rows), STRETCH_VALUES // width // 16 * 16 + 8)
        band = length * (min(n_classes, STRETCHES_PER_BAND) if by_rows else 1)
        if length == len(rows) or band < MIN_RUN * n_classes:
            firsts = np.arange(0, len(rows), length)
            bounds = np.array([firsts, np.minimum(firsts + length, len(rows)), 0 * firsts])
            return cls(width, length, 0, bounds.T.copy())
        n_bands = places[3] // band + 1
        bounds = np.empty((len(rows) // length + n_bands * n_classes, 3), np.int64)
        count = _cut_in_bands(rows, starts, starts[:-1].copy(), length, band, n_bands, bounds)
        return cls(width, length, band, bounds[:count])


@kernel
def _cut_in_bands(
    rows: Array, starts: Array, cursors: Array, length: int, band: int, n_bands: int, bounds: Array
) -> int:
    count = 0
    for number in range(n_bands):
        for label in range(cursors.size):
            first = end = cursors[label]
            while end < starts[label + 1] and rows[end] < (number + 1) * band:
                end += 1
            for top in range(first, end, length):
                bounds[count, 0], bounds[count, 1] = top, min(top + length, end)
                bounds[count, 2], count = number, count + 1
            cursors[label] = end
    return count
