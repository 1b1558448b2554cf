"""Tiles of a Gram matrix on the GPU. See ``protocol/gram.py``."""

from fastmeta.backends.cuda.launch import BLOCK, Module, Strided, blocks_for, threads_for
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.gram import POWER, TRUSTED_SHARE, Formula

_module = Module("gram")

# As in gram.cu.
_PATCH_BYTES = 512
_NO_MIRROR, _OTHER_MIRROR, _OWN_MIRROR = range(3)
# Up to here the tile is written once and never read; beyond, cuBLAS's quicker product repays that.
_MAX_FUSED_AXES = 96


def fill(left: Array, right: Array, formula: Formula, out: Array, mirror: Array | None) -> None:
    points = left, len(left), right, len(right), left.shape[1]
    target, radial = _with_step(out), formula.kind < POWER
    if left.shape[1] <= _MAX_FUSED_AXES:
        if mirror is not None:
            image = _OTHER_MIRROR, *_with_step(mirror)
        else:
            is_symmetric = (left.data.ptr, left.shape) == (right.data.ptr, right.shape)
            image = _OWN_MIRROR if is_symmetric else _NO_MIRROR, *target
        side = _PATCH_BYTES // out.itemsize
        patches = -(-len(left) // side) * -(-len(right) // side)
        arguments = *points, *formula, *target, *image
        _module.launch("fill_fused", patches, BLOCK, *arguments, RADIAL=radial)
        return
    norms = ((side * side).sum(axis=1) for side in (left, right))
    sums = left @ right.T, *norms, TRUSTED_SHARE[out.itemsize]
    grid, threads = (blocks_for(len(right)), blocks_for(len(left), 4)), threads_for(len(right))
    _module.launch("finish", grid, threads, *points, *sums, *formula, *target, RADIAL=radial)
    if mirror is not None:
        mirror[...] = out.T


def _with_step(matrix: Array) -> tuple[Strided, int]:
    return Strided(matrix), matrix.strides[0] // matrix.itemsize


def add_both_ways(
    tile: Array, upper: Array, lower: Array, to_upper: Array, to_lower: Array
) -> None:
    to_upper += lower @ tile.T
    to_lower += upper @ tile
