"""Contingency tables and row-wise search on the GPU. See ``protocol/counting.py``."""

import numpy as np

from fastmeta.backends.cuda.launch import BLOCK, Module, blocks_for, threads_for
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.cuda.tally import WORD, piece_length, room_for, threads_for_run, typical_run
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.counting import N_SMALL_NUMBERS

_module = Module("counting")

_MAX_CODES_IN_SHARED = 4096
_VALUES_PER_THREAD = 32


def search_rows(edges: Array, values: Array) -> Array:
    places = xp.empty(values.shape, np.int32)
    _module.map("search", values.size, edges, edges.shape[1], values, *values.shape, places)
    return places


def code_small_numbers(values: Array) -> tuple[Array, Array]:
    codes, counts = xp.empty(len(values), np.int8), xp.zeros(N_SMALL_NUMBERS + 1, np.int64)
    blocks, threads = blocks_for(len(values), BLOCK * _VALUES_PER_THREAD), threads_for(len(values))
    arguments = values.astype(np.float64), len(values), codes, counts
    _module.launch("code_small_numbers", blocks, threads, *arguments)
    return codes, counts


def add_codes(codes: Array, starts: Array, offsets: Array, counts: Array) -> None:
    n_columns, n_rows = codes.shape
    n_classes = len(starts) - 1
    # How many codes each column has is known on the device only: its blocks decide for themselves.
    room = room_for(min(len(counts), _MAX_CODES_IN_SHARED))
    length = piece_length(room)
    grid = n_classes + n_rows // length, blocks_for(n_columns, 1)
    threads = threads_for_run(typical_run(n_rows, n_classes), room)
    arguments = codes, n_columns, n_rows, starts, n_classes, length, offsets, room, counts
    _module.launch("count_codes", grid, threads, *arguments, shared=room * WORD)
