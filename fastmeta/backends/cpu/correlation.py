"""Centred values and their products. See ``protocol/correlation.py``."""

import numpy as np

from fastmeta.backends.cpu.intrinsics import LARGEST
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.pool import run_all, serial_blas
from fastmeta.backends.protocol import Array

PRODUCT_TILE = 1024  # The side of one BLAS call: long enough to reach its peak rate.


@inlined
def _mapped(value: float, scale: float, shift: float, factor: float) -> float:
    return (value * scale - shift) * factor if abs(value) <= LARGEST else 0.0


@kernel
def standardize(tile: Array, affine: Array, out: Array) -> None:
    for column in range(tile.shape[0]):
        scale, shift, factor = affine[column, 0], affine[column, 1], affine[column, 2]
        for row in range(tile.shape[1]):
            out[column, row] = _mapped(tile[column, row], scale, shift, factor)


@kernel
def add_row_sums(tile: Array, affine: Array, sums: Array) -> None:
    for column in range(tile.shape[0]):
        scale, shift, factor = affine[column, 0], affine[column, 1], affine[column, 2]
        for row in range(tile.shape[1]):
            sums[row] += _mapped(tile[column, row], scale, shift, factor)


def add_products(left: Array, right: Array, out: Array) -> None:
    symmetric = left is right

    def add_tile(corner: tuple[slice, slice]) -> None:
        rows, columns = corner
        product = np.matmul(left[rows], right[columns].T)  # NumPy spots A @ A.T, and calls syrk.
        out[rows, columns] += product
        if symmetric and rows != columns:
            out[columns, rows] += product.T

    corners = [
        (rows, columns)
        for rows in _even_slices(len(left))
        for columns in _even_slices(len(right))
        if not symmetric or rows.start <= columns.start
    ]
    # The half-price diagonal tiles go last, where they even out the threads' shares.
    corners.sort(key=lambda corner: corner[0] == corner[1])
    with serial_blas():
        run_all(add_tile, corners)


def _even_slices(size: int) -> list[slice]:
    count = -(-size // PRODUCT_TILE) if size > PRODUCT_TILE else 1 + size // (PRODUCT_TILE // 2)
    return [slice(size * k // count, size * (k + 1) // count) for k in range(count)]
