"""The information that two columns share by chance (Vinh, Epps and Bailey 2010).

If one column is shuffled, the count n of a cell whose levels have a and b of N rows is
hypergeometric, with the mean ``a b / N``.
"""

from typing import Final, Protocol

from fastmeta.backends.protocol import Array

N_MOMENTS: Final = 16
MIN_SERIES_MEAN: Final = 100.0
"""From this mean on, a series in that many central moments is right to 1e-11 of the mean."""
NEGLIGIBLE: Final = 1e-17
"""A count's probability, over that of the likeliest count."""


class ChanceKernels(Protocol):
    def expected_terms(self, sizes: Array, others: Array, repeats: Array, n_rows: float) -> Array:
        """For each size a, the sum of ``repeats * E[n ln(n / mean)]`` over the other sizes b.

        All are float64 vectors of whole numbers from 1 to ``n_rows``.
        """
