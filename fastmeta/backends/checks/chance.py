from collections.abc import Iterator

import numpy as np

from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.chance import ChanceKernels


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, upload = backend.kernels(ChanceKernels), backend.xp.asarray
    for n_rows in 7, 5000, 10**9:
        sizes = np.unique(np.geomspace(1, n_rows, 45).round())
        sizes = np.union1d(sizes, n_rows + 1 - sizes[:4])
        repeats = upload(1.0 + np.arange(len(sizes)) % 3)
        sums = kernels.expected_terms(upload(sizes[::3].copy()), upload(sizes), repeats, n_rows)
        yield f"expected_terms, {n_rows} rows", sums
