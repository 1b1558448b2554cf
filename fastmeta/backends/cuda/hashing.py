"""Keys of rows on the GPU, by CuPy's own operations. See ``protocol/hashing.py``."""

import numpy as np

from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.hashing import MISSING_BITS, MULTIPLIERS

_HALF = np.uint64(32)
_VALUES_PER_STEP = 2**24


def add_row_keys(tile: Array, salts: Array, keys: Array) -> None:
    step = max(_VALUES_PER_STEP // max(len(keys), 1), 1)
    for first in range(0, len(tile), step):
        values = tile[first : first + step].astype(np.float64) + 0.0
        own = salts[first : first + step, None]
        z = xp.where(xp.isfinite(values), values.view(np.uint64), np.uint64(MISSING_BITS)) + own
        for multiplier in MULTIPLIERS:
            z = (z ^ z >> _HALF) * np.uint64(multiplier)
        keys += ((z ^ z >> _HALF) * (own > 0)).sum(axis=0)
