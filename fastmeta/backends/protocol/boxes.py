"""Box counting: keys that name the cell of each row, and the runs among sorted keys.

``frame`` is float64 (columns, 3) and holds ``scale``, ``low`` and ``span``. A value's position is
the integer ``floor((value * scale - low) / span * (2**52 - 2**32))``, where ``scale`` is a power of
two, and its cell at level j is ``position >> (52 - j)``. A missing value, or one outside the frame,
has any position. A column whose span is 0 is skipped.
"""

from typing import Final, Protocol

from fastmeta.backends.protocol import Array

FINEST_LEVEL: Final = 52


class BoxKernels(Protocol):
    def mark_gaps(self, tile: Array, weights: Array, marks: Array) -> None:
        """Raise ``marks[row]`` to ``weights[column]`` where a value is missing. Both are int32."""

    def add_hashed_keys(
        self, tile: Array, frame: Array, salts: Array, levels: Array, keys: Array
    ) -> None:
        """``keys[k, row] += (cell ^ cell >> 29) * salts[column]``, for the cell at ``levels[k]``.

        ``keys`` and the odd ``salts`` are uint64, and wrap around. ``levels`` is int64.
        """

    def add_interleaved_keys(
        self, tile: Array, frame: Array, axes: Array, n_axes: int, depth: int, keys: Array
    ) -> None:
        """Build Morton keys of ``depth`` levels, where ``depth * n_axes <= 64``.

        Bit b of a cell at level ``depth`` goes to bit ``b * n_axes + axes[column]`` of the uint64
        ``keys[row]``. ``axes`` is int64.
        """

    def sort_keys(self, keys: Array) -> None:
        """Sort uint64 keys in place."""

    def squared_runs(self, keys: Array, shifts: Array) -> Array:
        """For each shift, the sum of squared run lengths of ``keys >> shift`` (uint64).

        ``keys`` is sorted. ``shifts`` is int64, descending, each under 64.
        """
