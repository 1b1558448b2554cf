"""Rescaling: an affine map of each column, straight from the caller's layout, and unit rows."""

from typing import Protocol

from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.tiles import Strip


class RescaleKernels(Protocol):
    def rescale(self, strip: Strip, affine: Array, low: float, high: float, out: Array) -> Array:
        """``out = clip((strip * affine[0] - affine[1]) / affine[2], low, high)``, in float64.

        ``affine`` is float64 (3, columns). ``out`` is a float32 or float64 (rows, columns) matrix
        with any strides; the strip's own layout is quickest. NaN stays NaN. Returns how many of
        the strip's values are NaN, and how many infinite, as two int64.
        """

    def normalize(self, rows: Array, power: float) -> None:
        """Divide each row of a float32 or float64 matrix by its norm: ``power`` is 1, 2 or inf.

        NaN does not count and stays. A row of zeros stays.
        """
