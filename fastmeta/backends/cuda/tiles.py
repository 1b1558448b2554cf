"""Loading on the GPU. A strip in host memory is uploaded first; float32 stays float32."""

import numpy as np

from fastmeta.backends.cuda.launch import BLOCK, WARP, Module, Strided, blocks_for, threads_for
from fastmeta.backends.cuda.library import on_device, xp
from fastmeta.backends.cuda.upload import uploaded
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.tiles import Strip

_module = Module("tiles", Key=("u8", "i32"))

_PATCH = 64
_GROUP = 4
_MIN_COLUMNS_TO_TURN = 9


def group_by_class(labels: Array, n_classes: int) -> tuple[Array, Array]:
    order, starts = _grouped(labels, n_classes, max(len(labels), 1))
    n_labelled = int(starts[0, -1] if on_device(labels) else np.count_nonzero(labels >= 0))
    return order[:n_labelled], starts[0]


def group_blocks(labels: Array, n_classes: int, block_rows: int) -> list[tuple[Array, Array]]:
    order, starts = _grouped(labels, n_classes, block_rows)
    return [(order[k * block_rows : (k + 1) * block_rows], starts[k]) for k in range(len(starts))]


def _grouped(labels: Array, n_classes: int, block_rows: int) -> tuple[Array, Array]:
    """The blocks' orders, each with its unlabelled rows last, and a line of starts for each."""
    size, n_blocks = len(labels), max(-(-len(labels) // block_rows), 1)
    # A radix sort makes one pass for each byte of its keys.
    keys = xp.empty(size, np.uint8 if n_blocks * (n_classes + 1) <= 256 else np.int32)
    shape = size, block_rows, n_classes
    _module.map("key_rows", size, xp.ascontiguousarray(xp.asarray(labels)), *shape, keys)
    order, starts = xp.empty(size, np.int32), xp.empty((n_blocks, n_classes + 1), np.int64)
    arguments = keys, xp.argsort(keys), *shape, starts.size, order, starts  # CuPy's sort is stable.
    _module.map("split_order", max(size, starts.size), *arguments)
    return order, starts


def fetch(strip: Strip) -> Strip:
    return uploaded(strip)


def load(strip: Strip, order: Array) -> Array:
    views = strip if isinstance(strip, list) else [uploaded(strip)]
    ends = np.cumsum([view.shape[1] for view in views]).tolist()
    tile = xp.empty((ends[-1], len(order)), views[0].dtype)
    for view, end in zip(views, ends, strict=True):
        _load_into(tile if len(views) == 1 else tile[end - view.shape[1] : end], view, order)
    return tile


def _load_into(tile: Array, matrix: Array, order: Array) -> None:
    n_columns, n_rows = tile.shape
    row_stride, column_stride = (stride // matrix.itemsize for stride in matrix.strides)
    arguments = Strided(matrix), row_stride, column_stride, order, n_rows, n_columns, tile
    if abs(column_stride) < abs(row_stride) and n_columns >= _MIN_COLUMNS_TO_TURN:
        patches = blocks_for(-(-n_rows // _PATCH) * -(-n_columns // _PATCH), 1)
        _module.launch("load_rows", patches, (WARP, BLOCK // WARP), *arguments)
    else:
        grid = blocks_for(n_rows), blocks_for(n_columns, _GROUP)
        _module.launch("load_columns", grid, threads_for(n_rows), *arguments)
