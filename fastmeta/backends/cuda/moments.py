"""Moments by class on the GPU. See ``protocol/moments.py``."""

from fastmeta.backends.cuda.launch import WARP, Module, blocks_for, threads_for
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.cuda.tiles import group_by_class, load
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.moments import N_FIELDS
from fastmeta.backends.protocol.tiles import Strip

_module = Module("moments")

_PIECE = 1024
_COLUMNS_PER_LANE = 4
_BLOCKS_PER_CARD = 1024


def add_moments(tile: Array, starts: Array, scale: Array, state: Array) -> None:
    n_columns, n_classes, n_pieces = _layout(tile, starts)
    runs = starts, n_classes, n_pieces
    partials = xp.empty((n_columns, n_pieces, N_FIELDS))
    arguments = tile, *tile.shape, *runs, scale, partials
    _module.map("summarise_pieces", n_columns * n_pieces * WARP, *arguments)
    _module.map("merge_pieces", n_columns * n_classes * WARP, partials, n_columns, *runs, state)


def add_strip_extremes(strip: Strip, labels: Array, state: Array) -> None:
    order, starts = group_by_class(labels, state.shape[1])
    add_moments(load(strip, order), starts, xp.ones(len(state)), state)


def merge_moments(state: Array, other: Array) -> None:
    n_cells = state.size // N_FIELDS
    _module.map("merge_states", n_cells, state, other, n_cells)


def add_deviations(tile: Array, starts: Array, scale: Array, means: Array, totals: Array) -> None:
    n_columns, n_classes, n_pieces = _layout(tile, starts)
    partials = xp.empty((n_columns, n_pieces))
    arguments = tile, *tile.shape, starts, n_classes, n_pieces, scale, means, partials
    _module.map("sum_deviations", partials.size * WARP, *arguments)
    totals += partials.sum(axis=1)


def overlap_by_class(minimum: Array, maximum: Array, first: int, last: int) -> Array:
    n_classes, n_columns = minimum.shape
    width = min(1 << (n_columns // _COLUMNS_PER_LANE).bit_length(), WARP)
    threads = (n_classes - first) * width
    slices = max(min(blocks_for(threads), _BLOCKS_PER_CARD // max(last - first, 1)), 1)
    partials = xp.empty((last - first, slices))
    grid = blocks_for(last - first, 1), slices
    arguments = minimum, maximum, n_classes, n_columns, first, last, width, partials
    _module.launch("sum_overlaps", grid, threads_for(threads), *arguments)
    return partials.sum(axis=1)


def _layout(tile: Array, starts: Array) -> tuple[int, int, int]:
    n_columns, n_rows = tile.shape
    n_classes = len(starts) - 1
    return n_columns, n_classes, n_classes + n_rows // _PIECE
