"""Weighted moments with a response on the GPU. See ``protocol/comoments.py``."""

from fastmeta.backends.cuda.launch import WARP, Module
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.comoments import N_FIELDS

_module = Module("comoments")

_PIECE_ROWS = 4096
_MAX_PIECES = 256


def add_comoments(
    tile: Array, starts: Array, scale: Array, weights: Array, responses: Array, state: Array
) -> None:
    # Each run is cut into pieces, or a tall tile of few columns would leave the card idle.
    n_columns, n_classes, _ = state.shape
    n_pieces = min(tile.shape[1] // (n_classes * _PIECE_ROWS) + 1, _MAX_PIECES)
    pieces = xp.empty((n_columns * n_classes, n_pieces, N_FIELDS))
    _module.map(
        "measure_pieces",
        len(pieces) * n_pieces * WARP,
        *(tile, *tile.shape, starts, n_classes, n_pieces, scale, weights, responses, pieces),
    )
    _module.map("merge_pieces", len(pieces), state, len(pieces), pieces, n_pieces)


def merge_comoments(state: Array, other: Array) -> None:
    n_cells = state.size // N_FIELDS
    _module.map("merge_pieces", n_cells, state, n_cells, other, 1)
