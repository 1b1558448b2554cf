from collections.abc import Iterator

import numpy as np

from fastmeta.backends.checks.samples import samples
from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.counting import CountingKernels


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, xp = backend.kernels(CountingKernels), backend.xp
    for sample in samples():
        codes, counts = kernels.code_small_numbers(xp.asarray(sample.labels % np.int64(127)))
        yield from ((f"code_small_numbers, {sample.name}", array) for array in (codes, counts))
        for other in -1, 0.5, 127, np.nan:
            counts = kernels.code_small_numbers(xp.asarray(np.array([3, other])))[1]
            yield f"code_small_numbers, {other}", counts

        tile, starts = sample.tile(backend)
        edges = np.arange(-2.0, 9.0) + np.arange(len(tile))[:, None] % 2
        codes = kernels.search_rows(xp.asarray(edges), tile)
        yield f"search_rows, {sample.name}", codes

        # The first column has more codes than shared memory holds.
        codes[0] *= 400
        offsets = np.concatenate([[0], 5000 + 13 * np.arange(len(tile))])
        counts = xp.ones((int(offsets[-1]), sample.n_classes), np.int64)
        kernels.add_codes(codes, starts, xp.asarray(offsets), counts)
        yield f"add_codes, {sample.name}", counts
