from collections.abc import Iterator

import numpy as np

from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.contingency import ContingencyKernels


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, upload = backend.kernels(ContingencyKernels), backend.xp.asarray
    random = np.random.default_rng(0)
    rows = upload(random.permutation(901)[:777].astype(np.int32))
    starts = upload(np.array([0, 1, 3, 3, 400, 470, 471, 480, 777], np.int64))
    groups = upload(np.array([0, 3, 4, 8], np.int64))
    terms = upload(np.arange(778, dtype=np.int64) ** 2)
    weights = upload(np.arange(1, 902, dtype=np.int64) ** 4)
    # The last has more codes than shared memory holds.
    for dtype, n_codes, step in (np.uint8, 7, 1), (np.int32, 300, 3), (np.int32, 40_000, 4000):
        codes = upload((random.integers(n_codes // step, size=(3, 901)) * step).astype(dtype))
        name = f"{n_codes} codes"
        yield f"sum_terms, {name}", kernels.sum_terms(codes, n_codes, rows, starts, terms)
        majorities = kernels.sum_majorities(codes, n_codes, rows, starts, groups)
        yield f"sum_majorities, {name}", majorities
        arguments = codes, n_codes, rows, starts
        sums = kernels.sum_weighted_terms(*arguments, weights, 64.0)
        yield f"sum_weighted_terms, {name}", sums / 64.0
        majorities = kernels.sum_weighted_majorities(*arguments, groups, weights)
        yield f"sum_weighted_majorities, {name}", majorities
