"""Spearman's correlation between lines of ranks, each pair on the rows that it shares."""

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.correlation import CorrelationKernels
from fastmeta.backends.protocol.ranks import RankKernels
from fastmeta.engine.block import spans
from fastmeta.engine.memory import allowance

PIECE_VALUES = 2**17  # Of the centred ranks of a narrow table, which then stay in cache.
MIN_PIECE_ROWS = 2000
HEAVY_PRODUCT = 2**16  # Entries past which the product is split among threads, and not the rows.


def correlate_ranks(backend: Backend, left: Array, right: Array) -> Array:
    """(left, right), NaN where either is constant. ``left is right`` halves the work."""
    xp, symmetric = backend.xp, left is right
    left_gaps = backend.to_host(left.min(axis=1)) == 0
    right_gaps = left_gaps if symmetric else backend.to_host(right.min(axis=1)) == 0
    if left_gaps.all() or right_gaps.all():
        r = xp.empty((len(left), len(right)))
    else:
        r = _without_gaps(backend, left, right)
    correlate = backend.kernels(RankKernels).correlate_shared

    def redo_row(i: int) -> None:
        if not symmetric:
            r[i] = correlate(left[i], right)
            return
        # Earlier lines with gaps fill their own rows and columns.
        r[i, i:] = r[i:, i] = correlate(left[i], left[i:])
        bounds = np.flatnonzero(np.diff(left_gaps[:i], prepend=True, append=True)).tolist()
        for whole in map(slice, bounds[::2], bounds[1::2]):
            r[i, whole] = r[whole, i] = correlate(left[i], left[whole])

    def redo_column(j: int) -> None:
        r[:, j] = correlate(right[j], left)

    scratch = 16 * left.shape[1]
    list(backend.map(redo_row, np.flatnonzero(left_gaps).tolist(), scratch))
    if not symmetric and not left_gaps.all():
        list(backend.map(redo_column, np.flatnonzero(right_gaps).tolist(), scratch))
    return xp.clip(r, -1.0, 1.0, out=r)


def _without_gaps(backend: Backend, left: Array, right: Array) -> Array:
    xp, add_products = backend.xp, backend.kernels(CorrelationKernels).add_products
    sides, n_rows = [left] if left is right else [left, right], left.shape[1]
    width, shape = sum(map(len, sides)), (len(left), len(right))
    wanted = max(PIECE_VALUES if backend.threaded else backend.tile_values, MIN_PIECE_ROWS * width)
    step = max(allowance(backend, 8 * wanted, 1 / 16) // (8 * width), 1)

    def sums_over(part: slice) -> tuple[Array, Array]:
        products, squares = xp.zeros(shape), xp.zeros(width)
        for rows in spans(part.stop, step, part.start):
            centred = [side[:, rows] - (n_rows + 1.0) for side in sides]
            add_products(centred[0], centred[-1], products)
            if left is not right:
                squares += xp.concatenate([(own * own).sum(axis=1) for own in centred])
        return products, squares

    part_rows = n_rows if shape[0] * shape[1] > HEAVY_PRODUCT else 4 * step
    parts = backend.map(sums_over, spans(n_rows, part_rows), 8 * width * step)
    products, squares = next(parts)
    for more_products, more_squares in parts:
        products += more_products
        squares += more_squares
    squares = products.diagonal() if left is right else squares
    scale = 1 / xp.sqrt(xp.where(squares > 0, squares, np.nan))
    products *= scale[: len(left), None] * scale[-len(right) :]
    return products
