from collections.abc import Iterator

import numpy as np

from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.distances import DistanceKernels


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, upload = backend.kernels(DistanceKernels), backend.xp.asarray
    random = np.random.default_rng(0)
    for name, shape, step in ("tall", (131, 5), 2), ("wide", (9, 531), 3):
        for kind in "plain", "mixed":
            values = random.random(shape)
            if kind == "mixed":
                values[:, 1] = random.integers(4, size=len(values))
                values[random.random(shape) < 0.05] = np.nan
            queries = upload(np.arange(0, len(values), step, dtype=np.int64))
            sums = kernels.sum_differences(upload(values), queries, kind == "plain")
            yield f"sum_differences, {name}, {kind}", sums

    for name, n_rows, digits in ("short", 7, 9), ("distinct", 2503, 9), ("tied", 2503, 2):
        queries = upload(np.array([0, 3, n_rows - 1], np.int64))
        distances = upload(random.random((len(queries), n_rows)).round(digits))
        groups = upload(random.integers(3, size=n_rows, dtype=np.int32))
        rows, nearest = kernels.nearest_outside(distances, queries, groups, 9)
        yield f"nearest_outside, {name}, rows", rows
        yield f"nearest_outside, {name}, distances", nearest
