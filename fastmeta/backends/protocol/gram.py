"""Tiles of a Gram matrix."""

from typing import Final, NamedTuple, Protocol

from fastmeta.backends.protocol import Array

# With d the Euclidean distance of two points, p their dot product, and a, b from the Formula:
SQUARED_DISTANCE: Final = 0
GAUSSIAN: Final = 1  # exp(-d^2)
MATERN: Final = 2  # (1 + a d + b d^2) exp(-d)
POWER: Final = 3  # (a p + b)^degree
TANH: Final = 4  # tanh(a p + b)

# A squared distance from dot products is a difference of sums. Under this share of them, too few
# digits are left, and it is summed again from the coordinates. By the size of the float.
TRUSTED_SHARE: Final = {4: 1e-2, 8: 1e-4}


class Formula(NamedTuple):
    kind: int
    a: float = 0.0
    b: float = 0.0
    degree: int = 1


class GramKernels(Protocol):
    def fill(
        self, left: Array, right: Array, formula: Formula, out: Array, mirror: Array | None
    ) -> None:
        """``out[i, j] = formula(left[i], right[j])``, and the same to ``mirror[j, i]`` if given.

        All are float32, or all float64. The rows of ``out`` and ``mirror`` may lie any distance
        apart. Equal points are at a distance of exactly 0. It runs on the calling thread.
        """

    def add_both_ways(
        self, tile: Array, upper: Array, lower: Array, to_upper: Array, to_lower: Array
    ) -> None:
        """``to_upper += lower @ tile.T`` and ``to_lower += upper @ tile``, all in float64.

        That is a symmetric matrix's product, for a tile and its mirror image. The rows of all but
        the tile may lie any distance apart. It runs on the calling thread.
        """
