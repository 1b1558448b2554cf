from collections.abc import Iterator

import numpy as np

from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.relief import ReliefKernels


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, upload = backend.kernels(ReliefKernels), backend.xp.asarray
    random = np.random.default_rng(0)
    # A class of one row, and one of fewer rows than neighbours.
    shapes = {"tall": ([0, 70, 71, 74, 131], 5, 2), "wide": ([0, 4, 9], 531, 3)}
    for name, (bounds, n_columns, step) in shapes.items():
        for kind, digits in ("plain", 9), ("distinct", 9), ("tied", 0):
            values = random.random((bounds[-1], n_columns)).round(digits)
            if kind != "plain":
                values[:, 1] = random.integers(4, size=len(values))
                values[random.random(values.shape) < 0.05] = np.nan
            points, starts = upload(values), upload(np.array(bounds, np.int64))
            queries = np.arange(0, len(values), 5 * step, dtype=np.int64)
            some = upload(queries)
            nearness = upload(np.nansum(abs(values[queries, None] - values).clip(max=1), axis=2))
            contrasts = kernels.contrast_neighbours(points, starts, some, nearness, 4)
            yield f"contrast_neighbours, {name}, {kind}", contrasts

    # Classes long enough for a GPU to skip most of their rows.
    points, starts = (
        upload(random.random((5003, 3))),
        upload(np.array([0, 256, 700, 5003], np.int64)),
    )
    queries = np.array([0, 400, 2000, 5002], np.int64)
    for kind, digits in ("distinct", 9), ("tied", 3):
        nearness = random.random((len(queries), len(points))).round(digits)
        nearness[np.arange(len(queries)), queries] = 0
        contrasts = kernels.contrast_neighbours(
            points, starts, upload(queries), upload(nearness), 6
        )
        yield f"contrast_neighbours, long, {kind}", contrasts
