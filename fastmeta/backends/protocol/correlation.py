"""Centred values and their products."""

from typing import Protocol

from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.tiles import Strip


class CorrelationKernels(Protocol):
    """``affine`` is float64 (columns, 3): a value maps to ``(value * scale - shift) * factor``.

    A missing value maps to 0.
    """

    def standardize(self, tile: Array, affine: Array, out: Array) -> None:
        """Write the mapped tile to the float64 ``out``."""

    def add_row_sums(self, tile: Array, affine: Array, sums: Array) -> None:
        """``sums[row] += `` the mapped values of that row."""

    def add_products(self, left: Array, right: Array, out: Array) -> None:
        """``out += left @ right.T`` in float64. Half the work when ``left is right``."""

    def add_strip_products(self, strip: Strip, order: Array, affine: Array, out: Array) -> None:
        """``add_products`` of the mapped ``load(strip, order)`` with itself."""
