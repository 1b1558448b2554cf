"""Keys of rows. See ``protocol/hashing.py``."""

import numpy as np

from fastmeta.backends.cpu.intrinsics import LARGEST, bits_of
from fastmeta.backends.cpu.jit import kernel
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.hashing import MISSING_BITS, MULTIPLIERS

FIRST, SECOND = map(np.uint64, MULTIPLIERS)
HALF = np.uint64(32)


@kernel
def add_row_keys(tile: Array, salts: Array, keys: Array) -> None:
    for column in range(len(tile)):
        salt = salts[column]
        for row in range(tile.shape[1] if salt else 0):
            value = tile[column, row] + 0.0
            z = np.uint64(bits_of(value) if abs(value) <= LARGEST else MISSING_BITS) + salt
            z = (z ^ z >> HALF) * FIRST
            z = (z ^ z >> HALF) * SECOND
            keys[row] += z ^ z >> HALF
