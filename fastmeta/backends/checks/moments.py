from collections.abc import Iterator

import numpy as np

from fastmeta.backends.checks.samples import samples
from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.moments import MAXIMUM, MEAN, MINIMUM, N_FIELDS, MomentKernels


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, xp = backend.kernels(MomentKernels), backend.xp
    for sample in samples():
        tile, starts = sample.tile(backend)
        scale = xp.asarray(2.0 ** -(np.arange(len(tile)) % 3))
        state = xp.zeros((len(tile), sample.n_classes, N_FIELDS))
        state[..., MINIMUM], state[..., MAXIMUM] = np.inf, -np.inf
        other, empty = state.copy(), state.copy()
        kernels.add_moments(tile, starts, scale, state)
        kernels.add_moments(2 * tile, starts, scale, state)
        kernels.add_moments(-tile, starts, scale, other)
        kernels.merge_moments(other, state)
        for strip in sample.values, np.asfortranarray(sample.values):
            bare = empty.copy()
            kernels.add_strip_extremes(strip, sample.labels, bare)
            yield f"add_strip_extremes, {sample.name}", bare[..., MINIMUM : MAXIMUM + 1]
        for field in range(N_FIELDS):
            yield f"add_moments, {sample.name}, field {field}", state[..., field]
            yield f"merge_moments, {sample.name}, field {field}", other[..., field]

        totals = xp.ones(len(tile))
        kernels.add_deviations(tile, starts, scale, state[..., MEAN].copy(), totals)
        yield f"add_deviations, {sample.name}", totals

        low, high = (xp.ascontiguousarray(other[..., field].T) for field in (MINIMUM, MAXIMUM))
        first, last = sample.n_classes // 4, sample.n_classes
        yield f"overlap_by_class, {sample.name}", kernels.overlap_by_class(low, high, first, last)
