"""Expected information on the GPU. See ``protocol/chance.py``."""

from fastmeta.backends.cuda.launch import WARP, Module
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.chance import MIN_SERIES_MEAN, NEGLIGIBLE

_module = Module("chance")


def expected_terms(sizes: Array, others: Array, repeats: Array, n_rows: float) -> Array:
    sums = xp.empty(len(sizes))
    _module.map(
        "expected_terms",
        len(sizes) * WARP,
        *(sizes, len(sizes), others, repeats, len(others), n_rows),
        *(MIN_SERIES_MEAN, NEGLIGIBLE, sums),
    )
    return sums
