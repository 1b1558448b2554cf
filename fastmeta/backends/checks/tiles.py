from collections.abc import Iterator

import numpy as np

from fastmeta.backends.checks.samples import samples
from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.tiles import ColumnSet, Strip, TileKernels


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, xp = backend.kernels(TileKernels), backend.xp
    for name, values, labels, n_classes in samples():
        order, starts = kernels.group_by_class(labels, n_classes)
        yield f"group_by_class, {name}, starts", starts
        yield f"group_by_class, {name}, order", order
        order, _ = kernels.group_by_class(xp.asarray(labels), n_classes)
        yield f"group_by_class, {name}, resident labels", order
        for own in kernels.group_blocks(xp.asarray(abs(labels)), n_classes, len(labels) // 3 + 1):
            yield from ((f"group_blocks, {name}", array) for array in own)
        columns = np.asfortranarray(values)
        strips: dict[str, Strip] = {
            "rows": values,
            "columns": columns,
            "separate columns": ColumnSet.of(list(columns.T)),
            "resident view": xp.asarray(values)[::-1, ::2],
        }
        for layout, strip in strips.items():
            yield f"load, {name}, {layout}", kernels.load(strip, order).astype(np.float64)
        yield f"fetch, {name}", kernels.load(kernels.fetch(values), order).astype(np.float64)
