"""Exact Shapley values of tree ensembles, and their interactions.

The kernels read a ``Plan``: the model as a sum of trees with one output each. Their data is a
(columns, rows) tile of the columns that the model splits on, in the type that ``TileKernels.load``
gives. Here NaN alone is missing, and a categorical column holds codes from 0 up.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Final, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.protocol import Array

# kernels/treeshap.cuh declares the same two records.
SPLIT: Final = np.dtype(
    [
        ("threshold", np.float64),  # A value passes the test if it is at most this.
        ("share", np.float64),  # The first child's share of the cover, strictly between 0 and 1.
        ("prior", np.float64),  # The product of the shares above that belong to this column.
        ("first_value", np.float64),  # Read only where that child is a leaf.
        ("second_value", np.float64),
        ("set_start", np.int32),  # Where a categorical split's words start in ``Plan.sets``.
        ("set_words", np.int32),  # 0 for a numeric split. A code passes if its bit is set.
        ("column", np.int32),
        ("level", np.int32),  # 1 at the root.
        ("earlier", np.int32),  # The level of the nearest split above on this column, or 0.
        ("slot", np.int32),  # The column's place among the distinct columns of the path.
        ("up", np.int32),  # How many records before this one its parent is.
        ("size", np.int32),  # The splits in this subtree, itself included.
        ("branches", np.int8),  # The children that are splits. A lone one is the first child.
        ("side", np.int8),  # +1 for a first child, -1 for a second.
        ("earlier_side", np.int8),  # The side of the earlier split that this one lies on.
        ("missing_passes", np.bool_),
        ("pass_is_first", np.bool_),  # Whether passing the test leads to the first child.
    ],
    align=True,
)

TREE: Final = np.dtype(
    [
        ("start", np.int64),  # Its root in ``Plan.splits``.
        ("output", np.int32),
        ("rule_start", np.int32),  # Its rows of ``Plan.rules``: enough to be exact.
        ("rule_size", np.int32),
    ],
    align=True,
)


@dataclass(frozen=True)
class Plan:
    """Trees laid out for the kernels, in host memory."""

    splits: NDArray[Any]
    """SPLIT records: each tree in preorder, first children first."""
    trees: NDArray[Any]
    """TREE records, sorted by output."""
    sets: NDArray[np.uint32]
    rules: NDArray[np.float64]
    """Gauss-Legendre rules on [0, 1], as rows of (point, weight)."""
    n_columns: int
    n_outputs: int
    depth: int
    """The most splits on a path."""
    slots: int
    """The most distinct columns on a path."""

    @property
    def output_starts(self) -> NDArray[np.int64]:
        """Where each output's trees start, and the last one's end."""
        return self.trees["output"].searchsorted(np.arange(self.n_outputs + 1)).astype(np.int64)


class Pairs(NamedTuple):
    """The pairs that can interact, because they share a path. In host memory.

    A *term* is a column's main effect, or the interaction of a pair. The columns come first.
    """

    players: NDArray[np.int32]
    """(columns,). Columns of one player interact with others together, and not with each other."""
    terms: NDArray[np.int32]
    """(players, players), symmetric: each pair's term, or -1."""
    members: NDArray[np.int32]
    """(pairs, 2): a column of each of the two players."""


def count_terms(plan: Plan, pairs: Pairs | None) -> int:
    return plan.n_columns + (0 if pairs is None else len(pairs.members))


Rescale: TypeAlias = Callable[[Array, int], None]
"""Changes in place the (rows, terms, outputs) values against the background row of that number."""


@lru_cache(4)
def coalition_weights(slots: int) -> NDArray[np.float64]:
    """``[c, a]`` holds (a - 1)! c! / (a + c)! and (c - 1)! a! / (a + c)!, or 0 where undefined."""
    counts = np.arange(slots + 1.0)
    a, c = counts[1:], counts[:, None]
    given = np.zeros((slots + 1, slots + 1))
    given[:, 1:] = np.cumprod(a / (a + c), axis=1) / a
    weights = np.stack([given, given.T], axis=2)
    weights.flags.writeable = False
    return weights


@dataclass(frozen=True)
class Solver:
    """One way to explain one plan, ready on a back end."""

    explain: Callable[[Array], Array]
    """From a tile to its float64 (rows, terms, outputs) values, with any strides.

    Without pairs, these are the Shapley values. With them, a pair has half its Shapley interaction
    index, and a column what is left of its Shapley value."""
    block_rows: int
    """Rows for a tile: enough to be efficient, and few enough to interrupt."""
    working_bytes: Callable[[int], int]
    """What ``explain`` needs for so many rows, besides the tile and its values."""


class ShapKernels(Protocol):
    """``n_rows`` is how many rows the solver will see in all: many repay more preparation."""

    def path_dependent(self, plan: Plan, n_rows: int, pairs: Pairs | None = None) -> Solver:
        """The game in which an unknown column follows both children, by their shares."""

    def interventional(
        self,
        plan: Plan,
        n_rows: int,
        background: NDArray[np.float64],
        pairs: Pairs | None = None,
        rescale: Rescale | None = None,
    ) -> Solver:
        """The game in which unknown columns come from a row of ``background``, a host tile.

        The values are the mean over its rows. ``rescale`` takes a walk for each of them.
        """
