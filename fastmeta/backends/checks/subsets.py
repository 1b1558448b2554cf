from collections.abc import Iterator

import numpy as np

from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.subsets import (
    GaussianModels,
    HeldOut,
    LinearModels,
    Loss,
    SubsetKernels,
    Subsets,
    Terms,
)

N_COLUMNS = 40
N_FOLDS = 2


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
    yield from _fits(backend, subsets, matrices[:N_FOLDS])
    yield from _scores(backend, subsets)


def _fits(backend: Backend, subsets: Subsets, scatters: Array) -> Iterator[tuple[str, Array]]:
    kernels, upload = backend.kernels(SubsetKernels), backend.xp.asarray
    random, shape = np.random.default_rng(2), (N_FOLDS, N_COLUMNS)
    means, variances = random.normal(size=(*shape, 3)), random.random((*shape, 3))
    ridge, diagonal = random.random((2, *shape))
    given = ridge, diagonal, np.array([16, np.inf]), means, variances, random.random((N_FOLDS, 4))
    linear = kernels.fit_linear(upload(scatters), LinearModels._make(map(upload, given)), subsets)
    yield "fit_linear, weights", linear.weights
    yield "fit_linear, bias", linear.bias
    models = means, variances, ridge * (diagonal > 0.2), random.random((N_FOLDS, 3))
    gaussian = kernels.fit_gaussian(GaussianModels._make(map(upload, models)), subsets)
    for name in "weights", "shifts", "bias":
        yield f"fit_gaussian, {name}", getattr(gaussian, name)


def _scores(backend: Backend, subsets: Subsets) -> Iterator[tuple[str, Array]]:
    kernels, upload = backend.kernels(SubsetKernels), backend.xp.asarray
    random, (n_subsets, width) = np.random.default_rng(3), subsets.columns.shape
    for starts, n_weighted, n_outputs in ([0, 1100], 1, 2), ([0, 5], 4, 4), ([0, 21, 70], 7, 8):
        n_rows, n_tasks = starts[-1], n_subsets * (len(starts) - 1)
        case, shape = f"{n_rows} rows, {n_outputs} outputs", (n_tasks, width, n_weighted)
        # Whole numbers, so that sums are exact and classes tie.
        tile, weights, shifts, bias = (
            upload(random.integers(-2, 3, size).astype(np.float64))
            for size in ((N_COLUMNS, n_rows), shape, shape, (n_tasks, n_outputs))
        )
        packed = kernels.pack(tile)
        yield f"pack, {case}", abs(packed).sum().reshape(1)
        labels = upload(random.integers(n_outputs, size=n_rows, dtype=np.int32))
        row_weights = upload(random.random(n_rows)) if n_outputs > 4 else None
        rows = HeldOut(packed, labels, row_weights, upload(np.array(starts, np.int64)))
        for kind, own_shifts in ("linear", None), ("Gaussian", shifts):
            terms = Terms(*subsets, weights, own_shifts, bias)
            if n_tasks == n_subsets:
                yield f"scores, {kind}, {case}", kernels.scores(packed, n_rows, terms)
            yield f"count_choices, {kind}, {case}", kernels.count_choices(rows, terms)
            yield f"sum_losses, {kind}, {case}", kernels.sum_losses(rows, terms, Loss.LOG)
        rows = rows._replace(truth=labels.astype(np.float64))
        terms = Terms(*subsets, weights[:, :, :1].copy(), None, bias[:, :1].copy())
        for loss in Loss.SQUARED, Loss.ABSOLUTE:
            yield f"sum_losses, {loss.name.lower()}, {case}", kernels.sum_losses(rows, terms, loss)
