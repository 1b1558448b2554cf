"""Loading: the only kernels that see the caller's memory layout.

Every other kernel reads a *tile*: a (columns, rows) matrix whose rows are grouped by class, so that
each class of each column is one contiguous run. ``starts`` (int64, classes + 1) bounds the runs.
NaN and infinity both mean a missing value.
"""

from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.protocol import Array


@dataclass(frozen=True)
class ColumnSet:
    """Rows ``start`` to ``stop`` of separate host columns: contiguous, float32 or float64.

    The addresses let a kernel read hundreds of columns in one call; ``arrays`` keeps them alive.
    """

    arrays: list[NDArray[Any]]
    addresses: NDArray[np.int64]
    itemsizes: NDArray[np.int64]
    start: int
    stop: int

    @classmethod
    def of(cls, arrays: list[NDArray[Any]]) -> "ColumnSet":
        addresses = np.array([array.ctypes.data for array in arrays], np.int64)
        itemsizes = np.array([array.itemsize for array in arrays], np.int64)
        return cls(arrays, addresses, itemsizes, 0, min(map(len, arrays), default=0))

    def window(self, rows: slice, columns: slice) -> "ColumnSet":
        start, stop, _ = rows.indices(self.stop - self.start)
        parts = self.arrays[columns], self.addresses[columns], self.itemsizes[columns]
        return ColumnSet(*parts, self.start + start, self.start + stop)


Strip: TypeAlias = Array | ColumnSet
"""Raw values: a float32 or float64 (rows, columns) matrix with any strides, or a ColumnSet.

A GPU back end takes strips in host memory too, and uploads them. It also takes a list of device
matrices that lie side by side.
"""


class TileKernels(Protocol):
    def group_by_class(self, labels: Array, n_classes: int) -> tuple[Array, Array]:
        """A stable order of the rows by class (int32), and the ``starts`` of the classes in it.

        ``labels`` is int32, possibly in host memory. Rows labelled -1 are left out.
        """

    def group_blocks(
        self, labels: Array, n_classes: int, block_rows: int
    ) -> list[tuple[Array, Array]]:
        """``group_by_class`` of each ``block_rows`` labels, none of them -1, in one sort."""

    def fetch(self, strip: Strip) -> Strip:
        """The strip in the back end's own memory, for a caller that will load it more than once."""

    def load(self, strip: Strip, order: Array) -> Array:
        """The tile ``strip[order].T``: float64, or float32 if the strip and back end allow."""
