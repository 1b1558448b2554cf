"""Weighted moments by class, of each column alone and together with a response."""

from typing import Final, Protocol

from fastmeta.backends.protocol import Array

# The last axis of a state. All describe the rows in which the column has a value.
COUNT: Final = 0
WEIGHT: Final = 1
SQUARED_WEIGHT: Final = 2
MEAN: Final = 3
M2: Final = 4
RESPONSE_MEAN: Final = 5
RESPONSE_M2: Final = 6
PRODUCT: Final = 7
"""Of the two distances to the means."""
MINIMUM: Final = 8
MAXIMUM: Final = 9
INFINITE: Final = 10
N_FIELDS: Final = 11


class ComomentKernels(Protocol):
    def add_comoments(
        self,
        tile: Array,
        starts: Array,
        scale: Array,
        weights: Array,
        responses: Array,
        state: Array,
    ) -> None:
        """Merge a tile into a float64 (columns, classes, N_FIELDS) state.

        Each of the tile's rows has a float64 weight above 0 and a finite response. The scale, the
        extremes, INFINITE and the empty state are as in ``moments.py``.
        """

    def merge_comoments(self, state: Array, other: Array) -> None:
        """Merge ``other`` into ``state``."""
