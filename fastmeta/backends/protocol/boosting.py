"""Gradient boosting on a table of bytes, for many subsets of its columns.

Each subset is a *task*. One tree serves all outputs, and grows a level at a time: node 1 is the
root, and node n has the children 2 n and 2 n + 1. Gradients are rounded to integers, and all other
arithmetic is float32 in a fixed order, so both back ends grow the same trees. The kernels draw no
random numbers: a ``Schedule`` holds them all.

A row's *cell* is what it adds to a histogram: the sum of its hessians, and then a field for each
gradient.
"""

from typing import Final, NamedTuple, Protocol

from fastmeta.backends.protocol import Array

MAX_BINS: Final = 64
MAX_DEPTH: Final = 6
MAX_SPLITS: Final = 2**MAX_DEPTH
ROW_MULTIPLE: Final = 64
"""Rows are padded to a multiple of this, so that vectors never overrun."""
MAX_RESIDUAL: Final = 4.0
"""A residual of a standardised response is clipped to this."""
SQUARINGS: Final = 10
"""exp(x) is ``(1 + x / 2**SQUARINGS) ** 2**SQUARINGS``, which any machine rounds alike,"""
MIN_EXPONENT: Final = -30.0
"""with x at least this."""


class Training(NamedTuple):
    """Rows that no run of the schedule names are only predicted."""

    codes: Array
    """uint8 (columns, rows): each value's bin, and 0 for a missing one."""
    n_bins: Array
    """int32: for each column, a multiple of 8 above its codes, at most MAX_BINS."""
    target: Array
    """float32: the class, or the standardised response."""
    weights: Array
    """float32: what a row's gradient and hessian are multiplied by before they are rounded."""


class Schedule(NamedTuple):
    columns: Array
    """int32 (trees, tasks, depth, width): the columns that each level tries, then -1."""
    runs: Array
    """int64 (trees, runs, 2): the start and stop of the rows that each tree learns from."""
    fields: Array
    """int32 (trees, outputs, 2): the field, from 0, that an output's gradient goes to; its sign."""


class Rule(NamedTuple):
    """The last two are in the units of ``Training.weights``."""

    is_regression: bool
    """Squared loss. Otherwise the log loss: logistic for one output, and softmax for more."""
    rate: float
    l2: float
    min_hessian: int
    """Of a leaf; at least 1."""


def cell_width(n_outputs: int) -> int:
    """More than seven outputs share the fields, as in a count sketch."""
    return 2 if n_outputs == 1 else 4 if n_outputs <= 3 else 8


class BoostingKernels(Protocol):
    def add_trees(
        self, training: Training, schedule: Schedule, rule: Rule, scores: Array
    ) -> tuple[Array, Array]:
        """Grow trees, and add their values to the float32 ``scores`` (tasks, outputs, rows).

        Gives each node's column (int32, or -1) and gain (float32), as (trees, tasks, MAX_SPLITS).

        With G and H a node's sums, L the sums left of a cut, a = L's hessian + l2, and b the same
        on the right, the gain is ``sum((L - G a / (a + b)) ** 2) (a + b) / (a b)`` less its last
        six bits. Missing values try both sides. Of equal gains the first wins: by the order of
        the columns, then with the missing on the left, then by bin. A leaf's value is a Newton
        step for each output, ``rate G / (H + l2)``.
        """
