"""The one format that every library's model is read into."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Tree:
    """Arrays by node, with the root at 0. A leaf has ``left < 0``.

    A float64 value goes left if it is at most ``threshold``, or, at a node of ``sets``, if it is
    the code of a set bit. NaN goes as ``missing_left`` says.
    """

    left: NDArray[Any]
    right: NDArray[Any]
    feature: NDArray[Any]
    threshold: NDArray[Any]
    missing_left: NDArray[Any]
    cover: NDArray[Any]
    """The training weight that reached the node."""
    gain: NDArray[Any]
    """The decrease in impurity or loss that the split achieved."""
    value: NDArray[Any]
    """(nodes, width). The tree adds ``weight * value[leaf]`` to the outputs from ``output`` on."""
    weight: float = 1.0
    output: int = 0
    sets: Mapping[int, NDArray[np.uint32]] = field(default_factory=dict)


@dataclass(frozen=True)
class Inputs:
    """How the model's own ``predict`` reads a table."""

    n_features: int
    names: Sequence[str] | None = None
    stored_name: Callable[[str], str] = str
    """What the library does to a column's name before it keeps it."""
    categorical: frozenset[int] = frozenset()
    coding: Literal["by value", "xgboost", "lightgbm"] = "by value"
    """"by value" looks every value up in ``levels``. The others take numbers as codes."""
    levels: Mapping[int, Sequence[Any]] = field(default_factory=dict)
    """Levels in the order of their codes, by feature."""
    frame_levels: Sequence[Sequence[Any]] | None = None
    """The same, for a library that only records them for the training frame's n-th categorical."""
    missing_ranges: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    """Closed ranges of values that count as missing, by feature."""
    absent: float = 0.0
    """The value of an entry that a sparse matrix does not store."""
    allows_nan: bool = True
    largest: float = np.inf
    """The largest magnitude that the model accepts."""
    rounds_objects: bool = False
    """Whether an array of objects or text becomes float32."""
    cuts_levels: bool = False
    """Whether the library misreads a pandas frame's levels beyond ASCII."""


class Link(NamedTuple):
    """A model predicts this function of ``scale`` times its raw output."""

    name: str = "identity"
    """One of ``links.LINKS``, or else the objective whose function is not."""
    scale: float = 1.0


@dataclass(frozen=True)
class Forest:
    """A model whose raw output is ``base`` plus the sum of its trees."""

    trees: Sequence[Tree]
    base: NDArray[np.float64]
    inputs: Inputs
    output_names: Sequence[str] | None = None
    constant_sum: bool = False
    """Whether the outputs add up to the same number for every row, as probabilities do."""
    obstacle: str | None = None
    """Why the raw output is not that sum, if it is not. Importance is still defined."""
    caveat: str | None = None
    """What a user would not expect of the raw output."""
    link: Link = field(default_factory=Link)
    has_covers: bool = True


def float32_threshold(threshold: ArrayLike) -> NDArray[np.float64]:
    """The largest float64 ``x`` for which ``float32(x) <= threshold``.

    A library that rounds its input to float32 is then followed exactly, with no rounding of data.
    """
    threshold = np.asarray(threshold, np.float64)
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        nearest = threshold.astype(np.float32)
        below = np.where(nearest > threshold, np.nextafter(nearest, -np.float32(np.inf)), nearest)
        above = np.nextafter(below, np.float32(np.inf))
        # Rounding treats infinity as the next power of two.
        ends = np.clip(np.array([below, above], np.float64), -(2.0**128), 2.0**128)
        middle = ends.mean(axis=0)
        rounds_down = middle.astype(np.float32) <= below
    largest = np.where(rounds_down, middle, np.nextafter(middle, -np.inf))
    return np.where(threshold == np.inf, np.inf, largest)


def bitset(members: NDArray[np.bool_]) -> NDArray[np.uint32]:
    """Flags by code, as words of 32 bits."""
    padded = np.pad(members, (0, 32 - len(members) % 32))
    return np.packbits(padded, bitorder="little").view("<u4")


def find_link(objective: str, objectives: Mapping[str, str]) -> Link:
    """``objectives`` has, for each link, the names of a library's objectives between spaces."""
    links = (link for link, names in objectives.items() if objective in names.split())
    return Link(next(links, objective))


def not_fitted(model: object) -> Exception:
    from sklearn.exceptions import NotFittedError

    error: Exception = NotFittedError(
        f"This {type(model).__name__} is not fitted. Fit it before explaining it."
    )
    return error
