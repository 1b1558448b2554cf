from collections.abc import Iterator

import numpy as np

from fastmeta.backends.checks.samples import samples
from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.correlation import CorrelationKernels
from fastmeta.backends.protocol.tiles import TileKernels


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, xp = backend.kernels(CorrelationKernels), backend.xp
    for sample in samples():
        tile, _ = sample.tile(backend)
        affine = xp.asarray(np.array([(0.5, 1 + 1 / k, k) for k in range(1, len(tile) + 1)]))
        centred, sums = xp.empty(tile.shape), xp.ones(tile.shape[1])
        kernels.standardize(tile, affine, centred)
        yield f"standardize, {sample.name}", centred
        kernels.add_row_sums(tile, affine, sums)
        yield f"add_row_sums, {sample.name}", sums
        for shape, right in (("square", centred), ("oblong", centred[1:])):
            products = xp.ones((len(centred), len(right)))
            kernels.add_products(centred, right, products)
            yield f"add_products, {sample.name}, {shape}", products
        order, _ = backend.kernels(TileKernels).group_by_class(sample.labels, sample.n_classes)
        products = xp.ones((len(centred), len(centred)))
        for strip in sample.values, np.asfortranarray(sample.values):
            kernels.add_strip_products(strip, order, affine, products)
        yield f"add_strip_products, {sample.name}", products
