"""Loading on the GPU. A strip in host memory is uploaded first; float32 stays float32."""

import numpy as np

from fastmeta.backends.cuda.launch import BLOCK, WARP, Module, Strided, blocks_for, threads_for
from fastmeta.backends.cuda.library import on_device, xp
from fastmeta.backends.cuda.upload import uploaded
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.tiles import Strip

_module = Module("tiles")

_PATCH = 64
_GROUP = 4
_MIN_COLUMNS_TO_TURN = 9


def group_by_class(labels: Array, n_classes: int) -> tuple[Array, Array]:
    # A radix sort makes one pass for each byte of its keys.
    narrow = np.min_scalar_type(-n_classes - 1)
    keys = xp.asarray(labels.astype(narrow))
    order = xp.argsort(keys)
    starts = xp.searchsorted(keys[order], xp.arange(n_classes + 1, dtype=narrow))
    unlabelled = int(starts[0] if on_device(labels) else np.count_nonzero(labels < 0))
    return order[unlabelled:].astype(np.int32), starts - unlabelled


def fetch(strip: Strip) -> Strip:
    return uploaded(strip)


def load(strip: Strip, order: Array) -> Array:
    matrix = uploaded(strip)
    n_rows, n_columns = len(order), matrix.shape[1]
    row_stride, column_stride = (stride // matrix.itemsize for stride in matrix.strides)
    tile = xp.empty((n_columns, n_rows), matrix.dtype)
    arguments = Strided(matrix), row_stride, column_stride, order, n_rows, n_columns, tile
    if abs(column_stride) < abs(row_stride) and n_columns >= _MIN_COLUMNS_TO_TURN:
        patches = blocks_for(-(-n_rows // _PATCH) * -(-n_columns // _PATCH), 1)
        _module.launch("load_rows", patches, (WARP, BLOCK // WARP), *arguments)
    else:
        grid = blocks_for(n_rows), blocks_for(n_columns, _GROUP)
        _module.launch("load_columns", grid, threads_for(n_rows), *arguments)
    return tile
