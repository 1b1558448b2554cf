"""Exact order statistics without sorting the data: a histogram, then a sieve.

A *grid* maps a column's values to buckets, monotonically. It is float64 (columns, 4), holding
``center``, ``softness`` and the whole numbers ``low`` and ``gain``. With ``high_word`` the upper 32
bits of a double::

    step   = high_word(abs(value - center) + softness) - high_word(softness)
    step   = -step if value < center else step
    bucket = min((max(step - low, 0) * gain) >> 32, n_buckets - 1)

Steps are even near the centre and logarithmic far from it, so heavy tails crowd no bucket. No float
is multiplied, so every back end computes the same bucket. ``gain`` is under 2**31, and there
are under 2**16 buckets.

*Cuts* divide a column into cells: cell i holds the values in ``(cuts[i - 1], cuts[i]]``. Each row
of cuts ascends and ends in +inf.
"""

from typing import NamedTuple, Protocol

from fastmeta.backends.protocol import Array


class Sieve(NamedTuple):
    """Some columns' cells, and a quick way from a value to its cell."""

    grid: Array
    lookup: Array
    """From ``build_lookup``."""
    cuts: Array
    """float64 (columns, cells)."""
    keep: Array
    """bool (columns, cells): the cells whose values are wanted, and not just their count."""


class Catch(NamedTuple):
    """The values that a sieve kept, in no particular order."""

    values: Array
    """float64 (capacity,)."""
    slots: Array
    """int64 (capacity,): where each value was counted, as a flat index into the whole counts."""
    size: Array
    """int64 (1,): how many values were to be kept. Those past the capacity are dropped."""


class QuantileKernels(Protocol):
    def sorted_edges(self, ascending: Array, n_present: Array, bins: int) -> tuple[Array, Array]:
        """Of sorted float64 lines: the ``bins - 1`` edges of each, and its two middle values.

        ``n_present`` is int64 (lines, 1). With at most ``bins`` distinct values, those are the
        edges. Otherwise edge k is the value of rank ``(k + 1) * (n - 1) // bins``, or the double
        below it if the next bin ends on that value too. A line without values has edges of +inf.
        """

    def add_histogram(self, tile: Array, grid: Array, counts: Array) -> None:
        """Count values by bucket. ``counts`` is uint32 (columns, buckets + 1), the missing last."""

    def build_lookup(self, grid: Array, cuts: Array, keep: Array, n_buckets: int) -> Array:
        """int32 (columns, buckets + 1): each bucket's first cell, ``first``.

        That is the number of cuts in lower buckets. It is stored as ``~first`` where a value needs
        a closer look: a finite cut falls in the bucket, or that cell is kept. The last entry,
        for the missing, is the number of cells.
        """

    def add_sieved(
        self, tile: Array, starts: Array, sieve: Sieve, counts: Array, base: int, catch: Catch
    ) -> None:
        """Count values by cell, and append those of kept cells to ``catch``.

        ``counts`` is int64 (columns, classes, cells + 1), the missing last. It is the tile's part
        of the whole counts, and starts at their flat index ``base``.
        """

    def group_caught(self, values: Array, slots: Array, ends: Array, n_classes: int) -> Array:
        """The caught values, ordered by column and cell.

        ``ends`` (int64, columns, cells; on the host) says where each cell ends in the result.
        """

    def select_caught(self, grouped: Array, ends: Array, places: Array) -> Array:
        """What would stand at these places of ``group_caught``'s result, if each cell were sorted.

        ``places`` is int64, of any shape, and on the host like ``ends``.
        """

    def add_caught(
        self, values: Array, slots: Array, edges: Array, cell_bins: Array, tables: Array
    ) -> None:
        """``tables[column, class, number of edges strictly below the value] += 1``.

        ``tables`` is int64 (columns, classes, bins) and ``edges`` float64 (columns, E), ascending.
        ``cell_bins`` (int32, columns, cells + 1) holds the lowest bin of each cell.
        """
