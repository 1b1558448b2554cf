from collections.abc import Iterator

import numpy as np

from fastmeta.backends.checks.subsets import N_COLUMNS, some_subsets
from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.neighbours import NeighbourKernels


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, upload = backend.kernels(NeighbourKernels), backend.xp.asarray
    random, subsets = np.random.default_rng(2), some_subsets(backend)
    rows = upload(np.arange(3, 80, dtype=np.int64))
    for name, digits, n_neighbors in ("distinct", 9, 5), ("tied", 0, 3), ("one", 1, 1):
        table, queries = (
            upload(random.normal(size=(N_COLUMNS, n)).round(digits)) for n in (80, 37)
        )
        yield f"nearest, {name}", kernels.nearest(table, rows, queries, subsets, n_neighbors)
    table, rows = upload(random.normal(size=(N_COLUMNS, 500)).round(1)), upload(np.arange(500))
    yield "nearest, many rows", kernels.nearest(table, rows, queries, subsets, 4)
