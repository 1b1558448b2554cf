from collections.abc import Iterator

import numpy as np

from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.donors import DonorKernels


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, upload = backend.kernels(DonorKernels), backend.xp.asarray
    random, scales = np.random.default_rng(0), np.array([1, 0.25, 3, 1, 0.5])
    for name, n_rows, digits in ("short", 5, 9), ("distinct", 131, 9), ("tied", 1103, 0):
        values = random.normal(size=(n_rows + 11, 5)).round(digits)
        values[:, 3:] = random.integers(3, size=(len(values), 2))
        values[random.random(values.shape) < 0.3] = np.nan
        values[-1] = np.nan
        table, queries = upload(values[:n_rows].T.copy()), upload(values[n_rows:].copy())
        gaps = upload(np.flatnonzero(np.isnan(values[n_rows:])))
        rows, distances = kernels.nearest_donors(table, upload(scales), 3, queries, gaps, 6)
        yield f"nearest_donors, {name}, rows", rows
        yield f"nearest_donors, {name}, distances", distances
