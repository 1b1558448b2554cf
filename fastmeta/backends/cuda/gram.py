"""Tiles of a Gram matrix on the GPU. See ``protocol/gram.py``."""

from fastmeta.backends.cuda.launch import BLOCK, WARP, Module, Strided, blocks_for, threads_for
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.gram import POWER, TRUSTED_SHARE, Formula

_module = Module("gram")

_PATCH_ROWS, _PATCH_COLUMNS = 64, 128  # As in gram.cu.
# Up to here the tile is written once and never read; beyond, cuBLAS's quicker product repays that.
_MAX_FUSED_AXES = 96


def fill(left: Array, right: Array, formula: Formula, out: Array, mirror: Array | None) -> None:
    points = left, len(left), right, len(right), left.shape[1]
    target = Strided(out), out.strides[0] // out.itemsize
    radial = formula.kind < POWER
    if left.shape[1] <= _MAX_FUSED_AXES:
        grid = blocks_for(len(right), _PATCH_COLUMNS), blocks_for(len(left), _PATCH_ROWS)
        block = WARP, BLOCK // WARP
        _module.launch("fill_fused", grid, block, *points, *formula, *target, RADIAL=radial)
        if mirror is not None:
            fill(right, left, formula, mirror, None)  # Cheaper than turning, and the same bits.
        return
    norms = ((side * side).sum(axis=1) for side in (left, right))
    sums = left @ right.T, *norms, TRUSTED_SHARE[out.itemsize]
    grid, threads = (blocks_for(len(right)), blocks_for(len(left), 4)), threads_for(len(right))
    _module.launch("finish", grid, threads, *points, *sums, *formula, *target, RADIAL=radial)
    if mirror is not None:
        mirror[...] = out.T


def add_both_ways(
    tile: Array, upper: Array, lower: Array, to_upper: Array, to_lower: Array
) -> None:
    to_upper += lower @ tile.T
    to_lower += upper @ tile
