"""An affine map of each column on the GPU. See ``protocol/rescale.py``."""

import numpy as np

from fastmeta.backends.cuda.launch import WARP, Module, Strided
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.cuda.upload import uploaded
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.tiles import Strip

_module = Module("rescale")


def rescale(strip: Strip, affine: Array, low: float, high: float, out: Array) -> Array:
    matrix, gaps = uploaded(strip), xp.zeros(2, np.int64)
    by_rows = abs(out.strides[1]) <= abs(out.strides[0])
    if not by_rows:
        matrix, out = matrix.T, out.T
    source, target = (
        (Strided(array), *(stride // array.itemsize for stride in array.strides))
        for array in (matrix, out)
    )
    arguments = *source, *target, *out.shape, by_rows, affine, low, high, gaps
    _module.map("rescale", out.size, *arguments)
    return gaps


def normalize(rows: Array, power: float) -> None:
    _module.map("normalize", WARP * len(rows), rows, *rows.shape, power)
