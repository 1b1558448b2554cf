from collections.abc import Iterator

import numpy as np

from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.distances import PANEL_ROWS, DistanceKernels, Terms


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, upload = backend.kernels(DistanceKernels), backend.xp.asarray
    random = np.random.default_rng(0)
    for name, n_rows, n_columns, step in ("tall", 131, 5, 2), ("wide", 9, 147, 3):
        for kind in "plain", "exact", "mixed":
            values = random.random((n_rows + -n_rows % PANEL_ROWS, n_columns))
            if kind == "exact":
                values = np.rint(values * 2**20) / 2**20
            if kind == "mixed":
                values[:, 1] = random.integers(4, size=len(values))
                values[random.random(values.shape) < 0.05] = np.nan
            panels = upload(values.reshape(-1, PANEL_ROWS, n_columns).swapaxes(1, 2).copy())
            for squared in (False,) if kind == "exact" else (False, True):
                terms = Terms(squared, kind != "mixed", kind == "exact")
                sums = kernels.sum_differences(panels, n_rows, upload(values[::step].copy()), terms)
                yield f"sum_differences, {name}, {kind}{', squared' * squared}", sums

    for name, n_rows, digits in ("short", 7, 9), ("distinct", 2503, 9), ("tied", 2503, 2):
        queries = upload(np.array([0, 3, n_rows - 1], np.int64))
        distances = upload(random.random((len(queries), n_rows)).round(digits))
        groups = upload(random.integers(3, size=n_rows, dtype=np.int32))
        rows, nearest = kernels.nearest_outside(distances, queries, groups, 9)
        yield f"nearest_outside, {name}, rows", rows
        yield f"nearest_outside, {name}, distances", nearest
