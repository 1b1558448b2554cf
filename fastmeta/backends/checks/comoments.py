from collections.abc import Iterator

import numpy as np

from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol import comoments as fields
from fastmeta.backends.protocol.comoments import ComomentKernels
from fastmeta.backends.protocol.tiles import TileKernels


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, upload = backend.kernels(ComomentKernels), backend.xp.asarray
    random = np.random.default_rng(0)
    # An empty class and one of a single row; then runs that a GPU cuts into pieces.
    for dtype, bounds in (np.float32, [0, 70, 70, 71, 200]), (np.float64, [0, 9000, 9100]):
        n_rows = bounds[-1]
        values = random.normal(5, size=(n_rows, 4)).astype(dtype)
        values[::7, 1], values[3::11, 1], values[:, 2], values[:, 3] = np.nan, np.inf, 3.17, np.nan
        every = upload(np.arange(n_rows, dtype=np.int32))
        tile = backend.kernels(TileKernels).load(upload(values), every)
        weights, responses = map(upload, random.uniform(0.1, 2, (2, n_rows)))
        empty = np.zeros((4, len(bounds) - 1, fields.N_FIELDS))
        empty[..., fields.MINIMUM], empty[..., fields.MAXIMUM] = np.inf, -np.inf
        state, total = upload(empty.copy()), upload(empty.copy())
        starts, scale = upload(np.array(bounds, np.int64)), upload(np.array([0.5, 1, 1, 1]))
        for own in weights, responses:
            kernels.add_comoments(tile, starts, scale, own, responses, state)
            kernels.merge_comoments(total, state)
        for field in range(fields.N_FIELDS):
            yield f"add_comoments, {n_rows} rows, field {field}", state[..., field]
            yield f"merge_comoments, {n_rows} rows, field {field}", total[..., field]
