from collections.abc import Iterator

import numpy as np

from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.hebbian import HebbianKernels


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, xp, random = backend.kernels(HebbianKernels), backend.xp, np.random.default_rng(0)
    for n_rows, n_columns, n_components, relative in (90, 5, 3, False), (12, 301, 11, True):
        rows, shares = random.normal(2, 1, (n_rows, n_columns)), 1 / np.arange(1, n_rows + 1)
        schedule = np.stack([0.01 + shares / 100, shares, np.maximum(shares, 0.1)], axis=1)
        state = {
            "weights": xp.asarray(random.normal(size=(n_components, n_columns)) / n_columns),
            "mean": xp.zeros(n_columns),
            "variances": xp.zeros(n_components + 1),
        }
        kernels.learn(xp.asarray(rows), xp.asarray(schedule), relative, *state.values())
        for name, array in state.items():
            yield f"learn, {n_columns} columns, {name}", array
