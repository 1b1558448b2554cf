"""Sanger's rule on the GPU. See ``protocol/hebbian.py``."""

from fastmeta.backends.cuda.launch import WARP, WIDEST_BLOCK, Module, threads_for
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array

_module = Module("hebbian")


def learn(
    rows: Array, schedule: Array, relative: bool, weights: Array, mean: Array, variances: Array
) -> None:
    n_components, n_columns = weights.shape
    state = weights, n_components, mean, variances, xp.empty(n_columns), xp.empty(n_components + 1)
    # A thread for each column, and a warp for each dot product.
    threads = threads_for(max(n_columns, WARP * (n_components + 1)), WIDEST_BLOCK)
    _module.launch("learn", 1, threads, rows, *rows.shape, schedule, relative, *state)
