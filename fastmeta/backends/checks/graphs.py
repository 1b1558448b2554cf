from collections.abc import Iterator

import numpy as np

from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.graphs import GraphKernels


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, upload = backend.kernels(GraphKernels), backend.xp.asarray
    random = np.random.default_rng(0)
    for name, n_rows, digits in ("short", 2, 9), ("distinct", 601, 9), ("tied", 601, 1):
        queries = upload(np.array([0, n_rows - 1], np.int64))
        distances = upload(random.random((2, n_rows)).round(digits))
        yield f"kth_key, {name}", kernels.kth_key(distances, queries, n_rows // 2)

    n_rows = 139
    place = random.integers(20, size=n_rows)
    distances = abs(place[:, None] - place) / 7
    bars = (random.integers(5, size=n_rows) / 7).astype(np.float32).view(np.int32)
    limits = bars.astype(np.int64) << 32 | random.integers(n_rows, size=n_rows)
    every = upload(np.arange(n_rows, dtype=np.int64))
    edges = kernels.mark_edges(upload(distances), every, upload(limits))
    yield "mark_edges", edges
    yield "count_triangles", kernels.count_triangles(edges, 60, n_rows)
    yield "sum_neighbours", kernels.sum_neighbours(edges, upload(random.random(192)))
