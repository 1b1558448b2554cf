"""Centred values and their products. See ``protocol/correlation.py``."""

import numpy as np

from fastmeta.backends.cpu.dots import STRETCH, add_dot_products, empty_sums, is_narrow, products_in
from fastmeta.backends.cpu.intrinsics import LARGEST
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.pool import run_all, serial_blas
from fastmeta.backends.cpu.scratch import empty
from fastmeta.backends.cpu.tiles import (
    column_addresses,
    contiguous_rows,
    load,
    load_columns,
    load_rows,
)
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.tiles import Strip

PRODUCT_TILE = 1536  # The side of one BLAS call: long enough to reach its peak rate.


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
    if all(is_narrow(*side.shape) and _is_plain(side) for side in (left, right)):
        sums = empty_sums(len(left), len(right))
        add_dot_products(left, right, symmetric, sums)
        out += products_in(sums, symmetric)
        return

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
    """An even number, whose triangle of tiles two threads can share equally; or else one."""
    count = 2 * -(-size // (2 * PRODUCT_TILE)) if size >= PRODUCT_TILE // 3 else 1
    return [slice(size * k // count, size * (k + 1) // count) for k in range(count)]


def _is_plain(lines: Array) -> bool:
    return bool(lines.dtype == np.float64 and lines.flags.c_contiguous)


def add_strip_products(strip: Strip, order: Array, affine: Array, out: Array) -> None:
    if not is_narrow(len(out), len(order)):
        tile = load(strip, order)
        standardize(tile, affine, tile)
        add_products(tile, tile, out)
        return
    sums, space = empty_sums(*out.shape), empty((len(out), STRETCH)).ravel()
    work = order.view(np.uint32), affine, space, sums
    if columns := column_addresses(strip):
        _add_column_products(*columns, *work)
    else:
        matrix, bounds = contiguous_rows(strip), np.empty((2, STRETCH + 1), np.int64)
        layout = matrix.ctypes.data, matrix.strides[0], matrix.itemsize, len(matrix)
        _add_row_products(*layout, bounds, *work)
    out += products_in(sums, True)


@inlined
def _add_stretch(tile: Array, affine: Array, sums: Array) -> None:
    """A tile this short is loaded, mapped and multiplied without leaving the cache."""
    for column in range(tile.shape[0]):
        line, (scale, shift, factor) = tile[column], affine[column]
        for row in range(line.size):
            line[row] = _mapped(line[row], scale, shift, factor)
    add_dot_products(tile, tile, True, sums)


@kernel
def _add_column_products(
    addresses: Array,
    sizes: Array,
    n_rows: int,
    rows: Array,
    affine: Array,
    space: Array,
    sums: Array,
) -> None:
    for first in range(0, rows.size, STRETCH):
        some = rows[first : first + STRETCH]
        tile = space[: len(affine) * some.size].reshape(len(affine), some.size)
        load_columns(addresses, sizes, n_rows, some, tile)
        _add_stretch(tile, affine, sums)


@kernel
def _add_row_products(
    address: int,
    step: int,
    size: int,
    n_rows: int,
    bounds: Array,
    rows: Array,
    affine: Array,
    space: Array,
    sums: Array,
) -> None:
    for first in range(0, rows.size, STRETCH):
        some = rows[first : first + STRETCH]
        tile = space[: len(affine) * some.size].reshape(len(affine), some.size)
        load_rows(address, step, size, some, n_rows, bounds, tile)
        _add_stretch(tile, affine, sums)
