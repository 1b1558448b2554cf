"""Contingency tables and row-wise search on the GPU. See ``protocol/counting.py``."""

import numpy as np

from fastmeta.backends.cuda.launch import Module, blocks_for
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.cuda.tally import WORD, piece_length, room_for, threads_for_run, typical_run
from fastmeta.backends.protocol import Array

_module = Module("counting")

_MAX_CODES_IN_SHARED = 4096


def search_rows(edges: Array, values: Array) -> Array:
    places = xp.empty(values.shape, np.int32)
    _module.map("search", values.size, edges, edges.shape[1], values, *values.shape, places)
    return places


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
