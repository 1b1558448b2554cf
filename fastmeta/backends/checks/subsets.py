from collections.abc import Iterator

import numpy as np

from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.subsets import SubsetKernels, Subsets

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
    for name, own, floors in ("shared", matrices[:1], low), ("floored", matrices, high):
        right = upload(random.normal(size=(*shape, 3)))
        yield f"solve, {name}", kernels.solve(upload(own), subsets, ridge, upload(floors), right)
    for n_rows, n_weighted, n_outputs in (70, 1, 2), (5, 4, 4), (32, 7, 8):
        case = f"{n_rows} rows, {n_outputs} outputs"
        packed = kernels.pack(upload(np.ascontiguousarray(values[0, :, :n_rows])))
        yield f"pack, {case}", abs(packed).sum().reshape(1)
        bias = upload(random.normal(size=(shape[0], n_outputs)))
        weights = upload(random.normal(size=(*shape, n_weighted)))
        scores = kernels.linear_scores(packed, n_rows, subsets, weights, bias)
        yield f"linear_scores, {case}", scores
        slopes, shifts = (upload(random.normal(size=(*shape, n_outputs))) for _ in range(2))
        yield (
            f"gaussian_scores, {case}",
            kernels.gaussian_scores(packed, n_rows, subsets, slopes, shifts, bias),
        )
        labels = upload(random.integers(n_outputs, size=n_rows, dtype=np.int32))
        yield f"count_hits, {case}", kernels.count_hits(backend.xp.floor(scores), labels)
    scores, labels = random.normal(size=(3, 2, 2101)), random.integers(2, size=2101, dtype=np.int32)
    yield "count_hits, several blocks", kernels.count_hits(upload(scores), upload(labels))
