"""Moments and extremes by class, and what is computed from them."""

from typing import Final, Protocol

from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.tiles import Strip

# The last axis of a moments state. M2 to M4 are sums of powers of the distance to the mean.
COUNT: Final = 0
MEAN: Final = 1
M2: Final = 2
M3: Final = 3
M4: Final = 4
MINIMUM: Final = 5
MAXIMUM: Final = 6
INFINITE: Final = 7
N_FIELDS: Final = 8


class MomentKernels(Protocol):
    def add_moments(self, tile: Array, starts: Array, scale: Array, state: Array) -> None:
        """Merge a tile into a float64 (columns, classes, N_FIELDS) state.

        MEAN to M4 describe ``value * scale[column]``; the extremes are unscaled. INFINITE counts
        the infinities among the missing. An empty state is zero, with extremes of +inf and -inf.
        """

    def add_strip_extremes(self, strip: Strip, labels: Array, state: Array) -> None:
        """For a caller that reads only MINIMUM and MAXIMUM. ``labels`` as in ``group_by_class``."""

    def merge_moments(self, state: Array, other: Array) -> None:
        """Merge ``other`` into ``state``."""

    def add_deviations(
        self, tile: Array, starts: Array, scale: Array, means: Array, totals: Array
    ) -> None:
        """``totals[column] += sum of abs(value * scale[column] - means[column, class])``."""

    def overlap_by_class(self, minimum: Array, maximum: Array, first: int, last: int) -> Array:
        """For classes ``first`` to ``last - 1``, the overlap volume summed over all later classes.

        The extremes are float64 (classes, columns), +inf and -inf where a class has no value.
        A column that is absent from a class or constant over the pair is left out of the product.
        """
