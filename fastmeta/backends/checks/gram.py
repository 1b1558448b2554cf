from collections.abc import Iterator
from itertools import product

import numpy as np

from fastmeta.backends.protocol import Array, Backend, gram
from fastmeta.backends.protocol.gram import Formula, GramKernels

FORMULAS = {
    "squared distance": Formula(gram.SQUARED_DISTANCE),
    "Gaussian": Formula(gram.GAUSSIAN),
    "Matern": Formula(gram.MATERN, 1.0, 1 / 3),
    "power": Formula(gram.POWER, 0.5, 1.0, 3),
    "tanh": Formula(gram.TANH, 0.5, -0.1),
}


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, xp, random = backend.kernels(GramKernels), backend.xp, np.random.default_rng(0)
    for dtype, n_axes in product(("float32", "float64"), (19, 101)):
        points = (random.normal(size=(131, n_axes)) / np.sqrt(n_axes)).astype(dtype)
        left, right = xp.asarray(points[:67]), xp.asarray(points)
        for name, formula in FORMULAS.items():
            out, mirror = xp.zeros((67, 140), dtype), xp.zeros((131, 70), dtype)
            kernels.fill(left, right, formula, out[:, 2:133], mirror[:, 1:68])
            yield f"fill, {name}, {n_axes} axes, {dtype}", out
            yield f"fill, {name}, {n_axes} axes, {dtype}, mirror", mirror
    # Rows that 16-byte stores can reach, a whole patch, and a matrix that is its own mirror.
    for dtype in "float32", "float64":
        points = xp.asarray((random.normal(size=(140, 3)) / 2).astype(dtype))
        out, mirror, own = (xp.zeros((rows, 140), dtype) for rows in (72, 140, 140))
        kernels.fill(points[68:], points, FORMULAS["Gaussian"], out, mirror[:, 4:76])
        kernels.fill(points, points, FORMULAS["Gaussian"], own, None)
        yield f"fill, aligned, {dtype}", xp.concatenate([out, mirror, own])
    for count in 1, 4, 7:
        tile, vectors = (
            xp.asarray(random.normal(size=shape)) for shape in [(67, 131), (count, 200)]
        )
        sums = xp.ones((count, 199))
        kernels.add_both_ways(tile, vectors[:, :67], vectors[:, 69:], sums[:, :67], sums[:, 68:])
        yield f"add_both_ways, {count} vectors", sums
