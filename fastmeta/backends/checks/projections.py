from collections.abc import Iterator

import numpy as np

from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.projections import ProjectionKernels


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, upload = backend.kernels(ProjectionKernels), backend.xp.asarray
    random = np.random.default_rng(0)
    positions = upload(random.integers(2**52, size=(5, 2_311), dtype=np.uint64))
    salts = upload(random.integers(2**64, size=5, dtype=np.uint64) | np.uint64(1))
    columns = upload(np.array([4, 0, 2], np.int64))
    for level in 1, 4, 52:
        shifts = upload(np.full(5, 52 - level, np.uint64))
        keys = backend.xp.ones(positions.shape[1], np.uint64)
        kernels.add_columns(positions, shifts, salts, columns, keys)
        yield f"add_columns, level {level}", keys
        sums = kernels.squared_counts_without(positions, shifts, salts, columns, keys)
        yield f"squared_counts_without, level {level}", sums
