from collections.abc import Iterator

import numpy as np

from fastmeta.backends.checks.samples import samples
from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.boxes import BoxKernels


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, xp = backend.kernels(BoxKernels), backend.xp
    for sample in samples():
        tile, _ = sample.tile(backend)
        n_columns, n_rows = tile.shape
        marks = xp.zeros(n_rows, np.int32)
        kernels.mark_gaps(tile, xp.arange(n_columns, 0, -1, dtype=np.int32), marks)
        yield f"mark_gaps, {sample.name}", marks

        # A missing value may fall in any cell.
        tile = xp.where(xp.isfinite(tile), tile, 0).astype(tile.dtype)
        halves = backend.to_host(tile).astype(np.float64) / 2
        low, span = halves.min(axis=1), np.ptp(halves, axis=1)
        frame = xp.asarray(np.column_stack([np.full(n_columns, 0.5), low, span]))
        salts = xp.asarray(np.random.default_rng(0).integers(0, 2**64, n_columns, np.uint64) | 1)
        for levels in ((52,), (0, 1, 2, 3, 5, 8, 13, 21, 30, 34, 52)):
            hashed = xp.ones((len(levels), n_rows), np.uint64)
            kernels.add_hashed_keys(tile, frame, salts, xp.asarray(levels), hashed)
            yield f"add_hashed_keys, {sample.name}, {len(levels)} levels", hashed

        keys = xp.zeros(n_rows, np.uint64)
        n_axes = min(n_columns, 32)
        axes = xp.arange(n_axes) * 3 % n_axes
        kernels.add_interleaved_keys(
            tile[:n_axes], frame[:n_axes], axes, n_axes, 64 // n_axes, keys
        )
        yield f"add_interleaved_keys, {sample.name}", keys
        kernels.sort_keys(keys)
        yield f"sort_keys, {sample.name}", keys
        shifts = xp.asarray([63, 60, 52, 44, 20, 0])
        yield f"squared_runs, {sample.name}", kernels.squared_runs(keys, shifts)
