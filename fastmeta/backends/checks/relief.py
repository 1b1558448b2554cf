from collections.abc import Iterator

import numpy as np

from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.relief import ReliefKernels, WeightedRows


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, upload = backend.kernels(ReliefKernels), backend.xp.asarray
    random = np.random.default_rng(0)

    def both(
        label: str, values: Array, bounds: list[int], queries: Array, nearness: Array, k: int
    ) -> Iterator[tuple[str, Array]]:
        n_rows, most = len(values), 3 if "tied" in label else 1
        copies, weights = random.integers(1, most + 1, n_rows), random.uniform(1, most, n_rows)
        points, responses = upload(values), upload(random.random(n_rows))
        near = upload(queries), upload(nearness), k
        by_class, as_one = (
            WeightedRows.of(backend, points, np.array(own, np.int64), copies, weights)
            for own in (bounds, [0, n_rows])
        )
        yield f"contrast_neighbours, {label}", kernels.contrast_neighbours(by_class, *near)
        yield f"weigh_by_response, {label}", kernels.weigh_by_response(as_one, responses, *near)

    # A class of one row, and one of fewer rows than neighbours.
    shapes = {"tall": ([0, 70, 71, 74, 131], 5, 2), "wide": ([0, 4, 9], 531, 3)}
    for name, (bounds, n_columns, step) in shapes.items():
        for kind, digits in ("plain", 9), ("distinct", 9), ("tied", 0):
            values = random.random((bounds[-1], n_columns)).round(digits)
            if kind != "plain":
                values[:, 1] = random.integers(4, size=len(values))
                values[random.random(values.shape) < 0.05] = np.nan
            queries = np.arange(0, len(values), 5 * step, dtype=np.int64)
            nearness = np.nansum(abs(values[queries, None] - values).clip(max=1), axis=2)
            yield from both(f"{name}, {kind}", values, bounds, queries, nearness, 4)

    # Classes long enough for a GPU to skip most of their rows.
    values, queries = random.random((5003, 3)), np.array([0, 400, 2000, 5002], np.int64)
    for kind, digits in ("distinct", 9), ("tied", 3):
        nearness = random.random((len(queries), len(values))).round(digits)
        nearness[np.arange(len(queries)), queries] = 0
        yield from both(f"long, {kind}", values, [0, 256, 700, 5003], queries, nearness, 6)
