from collections.abc import Iterator

import numpy as np

from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.subsets import SubsetKernels, Subsets, Terms

N_COLUMNS = 40


def some_subsets(backend: Backend) -> Subsets:
    """Of sizes on both sides of a vector's and a warp's."""
    random, sizes = np.random.default_rng(0), np.array([1, 2, 16, 17, 35], np.int32)
    columns = np.zeros((len(sizes), sizes.max()), np.int32)
    for line, size in zip(columns, sizes, strict=True):
        line[:size] = np.sort(random.permutation(N_COLUMNS)[:size])
    return Subsets(backend.xp.asarray(columns), backend.xp.asarray(sizes))


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, upload = backend.kernels(SubsetKernels), backend.xp.asarray
    random, subsets = np.random.default_rng(1), some_subsets(backend)
    shape = subsets.columns.shape
    values = random.normal(size=(shape[0], N_COLUMNS, 70))
    matrices = values @ values.transpose(0, 2, 1)
    ridge, low, high = upload(random.random(shape)), np.full(shape, 1e-9), np.full(shape, 60.0)
    systems = ("shared", matrices[:1], low, 3), ("floored", matrices, high, 18)
    for name, own, floors, n_outputs in systems:
        right = upload(random.normal(size=(*shape, n_outputs)))
        yield f"solve, {name}", kernels.solve(upload(own), subsets, ridge, upload(floors), right)
    for n_rows, n_weighted, n_outputs in (300, 1, 2), (5, 4, 4), (32, 7, 8):
        case = f"{n_rows} rows, {n_outputs} outputs"
        # Whole numbers, so that sums are exact and classes tie.
        tile, weights, shifts, bias = (
            upload(random.integers(-2, 3, size).astype(np.float64))
            for size in ((N_COLUMNS, n_rows), *[(*shape, n_weighted)] * 2, (shape[0], n_outputs))
        )
        packed = kernels.pack(tile)
        yield f"pack, {case}", abs(packed).sum().reshape(1)
        labels = upload(random.integers(n_outputs, size=n_rows, dtype=np.int32))
        for kind, own_shifts in ("linear", None), ("Gaussian", shifts):
            terms = Terms(*subsets, weights, own_shifts, bias)
            yield f"scores, {kind}, {case}", kernels.scores(packed, n_rows, terms)
            yield f"count_hits, {kind}, {case}", kernels.count_hits(packed, labels, terms)
