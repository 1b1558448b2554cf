from collections.abc import Iterator

import numpy as np

from fastmeta.backends.checks.samples import samples
from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.ranks import RankKernels


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, xp = backend.kernels(RankKernels), backend.xp
    for sample in samples():
        lines = sample.tile(backend)[0].astype(np.float64)
        lines[0] += 1e12  # These values differ in their last bits only.
        ranks = xp.empty(lines.shape, np.int32)
        kernels.rank(lines, ranks)
        yield f"rank, {sample.name}", ranks
        yield f"correlate_shared, {sample.name}", kernels.correlate_shared(ranks[1], ranks)
