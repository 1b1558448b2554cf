"""Centred values and their products on the GPU. See ``protocol/correlation.py``."""

from fastmeta.backends.cuda.launch import Module, rows_by_slices
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.cuda.tiles import load
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.tiles import Strip

_module = Module("correlation")

_PRODUCT_VALUES = 2**25  # Bounds the temporary product at 256 MiB.


def standardize(tile: Array, affine: Array, out: Array) -> None:
    _module.launch("map_values", *rows_by_slices(tile), tile, *tile.shape, affine, out)


def add_row_sums(tile: Array, affine: Array, sums: Array) -> None:
    grid, block = rows_by_slices(tile)
    partials = sums if grid[1] == 1 else xp.zeros((grid[1], tile.shape[1]))
    _module.launch("sum_rows", grid, block, tile, *tile.shape, affine, partials)
    if partials is not sums:
        sums += partials.sum(axis=0)


def add_products(left: Array, right: Array, out: Array) -> None:
    step = max(_PRODUCT_VALUES // max(len(right), 1), 1)
    if left is not right:
        for top in range(0, len(left), step):
            band = out[top : top + step]
            band += left[top : top + step] @ right.T
        return
    for top in range(0, len(left), step):
        product = left[top : top + step] @ left[top:].T
        band, mirror = out[top : top + step, top:], out[top + step :, top : top + step]
        band += product
        mirror += product[:, step:].T


def add_strip_products(strip: Strip, order: Array, affine: Array, out: Array) -> None:
    tile = load(strip, order)
    mapped = xp.empty(tile.shape)
    standardize(tile, affine, mapped)
    add_products(mapped, mapped, out)
