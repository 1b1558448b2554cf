"""Keys that are equal for equal rows, and otherwise as good as random."""

from typing import Final, Protocol

from fastmeta.backends.protocol import Array

MULTIPLIERS: Final = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
MISSING_BITS: Final = 0x7FF8000000000000


class HashKernels(Protocol):
    def add_row_keys(self, tile: Array, salts: Array, keys: Array) -> None:
        """``keys[row] += mix(bits + salts[column])``, for each column whose salt is not 0.

        ``bits`` are those of the value as a double, with 0 for -0 and MISSING_BITS for missing.
        ``mix`` is ``z ^= z >> 32`` three times, with a product by each of the MULTIPLIERS between.
        ``salts`` and ``keys`` are uint64, and wrap around.
        """
