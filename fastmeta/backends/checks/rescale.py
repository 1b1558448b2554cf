from collections.abc import Iterator

import numpy as np

from fastmeta.backends.checks.samples import samples
from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.rescale import RescaleKernels
from fastmeta.backends.protocol.tiles import ColumnSet


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, xp = backend.kernels(RescaleKernels), backend.xp
    for sample in samples():
        values = sample.values[:301]
        affine = xp.asarray(np.arange(1, values.shape[1] + 1) * np.array([[0.5], [1.5], [0.7]]))
        columns = ColumnSet.of([column.copy() for column in values.T])
        layouts = {"rows": (values, "C"), "columns": (columns, "F"), "turned": (values, "F")}
        for layout, (strip, order) in layouts.items():
            out = xp.empty(values.shape, np.float64 if layout == "turned" else values.dtype, order)
            gaps = kernels.rescale(strip, affine, -1.0, 2.0, out)
            yield f"rescale, {sample.name}, {layout}", out
            yield f"rescale, {sample.name}, {layout}, gaps", gaps
        for power in 1.0, 2.0, np.inf:
            rows = xp.asarray(np.where(np.isinf(values[:9]), 0, values[:9]).copy("C"))
            kernels.normalize(rows, power)
            yield f"normalize, {sample.name}, {power}", rows
