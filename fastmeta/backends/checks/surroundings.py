from collections.abc import Iterator

import numpy as np

from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.surroundings import SurroundingKernels


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, upload = backend.kernels(SurroundingKernels), backend.xp.asarray
    random = np.random.default_rng(0)
    for name, n_rows, digits in ("short", 7, 9), ("distinct", 301, 9), ("tied", 301, 1):
        queries = upload(np.array([0, 3, n_rows - 1], np.int64))
        distances = upload((3 * random.random((3, n_rows))).round(digits))
        labels = upload(np.r_[2, random.integers(2, size=n_rows - 1)].astype(np.int32))
        found = kernels.local_sets(distances, queries, labels)
        yield f"local_sets, {name}, distances", found[:, :3]
        yield f"local_sets, {name}, rows", found[:, 3:].astype(np.int64)
        starts = upload(np.array([0, 1, 4, n_rows], np.int64))
        yield f"reduce_runs, {name}", kernels.reduce_runs(distances, starts)
        yield f"weigh, {name}", kernels.weigh(distances, queries, labels, 3.0, 2.0, 1.0)
