from collections.abc import Iterator

import numpy as np

from fastmeta.backends.checks.samples import samples
from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.hashing import HashKernels


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    for sample in samples():
        tile, _ = sample.tile(backend)
        salts = np.random.default_rng(0).integers(2**64, size=len(tile), dtype=np.uint64)
        salts[2::5] = 0
        keys = backend.xp.ones(tile.shape[1], np.uint64)
        backend.kernels(HashKernels).add_row_keys(tile, backend.xp.asarray(salts), keys)
        yield f"add_row_keys, {sample.name}", keys
