"""Sanger's rule."""

from typing import Final, Protocol

from fastmeta.backends.protocol import Array

# The columns of a schedule.
RATE: Final = 0
MEAN_WEIGHT: Final = 1
VARIANCE_WEIGHT: Final = 2


class HebbianKernels(Protocol):
    def learn(
        self,
        rows: Array,
        schedule: Array,
        relative: bool,
        weights: Array,
        mean: Array,
        variances: Array,
    ) -> None:
        """Update the last three in place, from one row after another. All arrays are float64.

        ``schedule`` has a line for each row. With x the row::

            mean += MEAN_WEIGHT * (x - mean);  x -= mean;  y = weights @ x
            variances += VARIANCE_WEIGHT * ([*y**2, x @ x] - variances)
            weights[i] += RATE * y[i] * (x - y[: i + 1] @ weights[: i + 1])

        A ``relative`` rate is first divided by the total variance, ``variances[-1]``, or by a tenth
        of ``x @ x`` if that is more.
        """
