"""The awkward tables that the checks run on. No size is a multiple of a warp."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.tiles import TileKernels


class Sample(NamedTuple):
    name: str
    values: NDArray[Any]
    """(rows, columns)."""
    labels: NDArray[np.int32]
    n_classes: int

    def tile(self, backend: Backend) -> tuple[Array, Array]:
        """The tile, and the starts of its classes."""
        tiles = backend.kernels(TileKernels)
        order, starts = tiles.group_by_class(self.labels, self.n_classes)
        return tiles.load(self.values, order), starts


def samples() -> Iterator[Sample]:
    """Heavy tails, ties, a constant, gaps, skewed and empty classes, and rows without a label."""
    # Tall enough, and wide enough, for several blocks to add to one counter.
    shapes = {"tall": (40_011, 4, 4), "wide": (21, 141, 2), "many classes": (701, 4, 150)}
    for dtype in ("float32", "float64"):
        for seed, (name, (n_rows, n_columns, n_classes)) in enumerate(shapes.items()):
            random = np.random.default_rng(seed)
            values = random.normal(3, 2, (n_rows, n_columns))
            values[:, 1] = random.standard_t(3, n_rows)
            values[:, 2] = random.poisson(1, n_rows)
            values[:, 3] = 3.17
            for gap in (np.nan, np.inf, -np.inf):
                values[(random.random(values.shape) < 0.03) & (np.arange(n_columns) % 4 < 2)] = gap
            labels = (random.random(n_rows) ** 3 * n_classes).astype(np.int32)
            labels[labels == 2] = -1
            yield Sample(f"{name}, {dtype}", values.astype(dtype), labels, n_classes)
