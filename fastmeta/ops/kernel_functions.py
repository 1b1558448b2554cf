"""The kernel functions: their options, and what they become once a table has set their width."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol import gram as kinds
from fastmeta.backends.protocol.gram import Formula, GramKernels
from fastmeta.engine.block import spans
from fastmeta.errors import unknown_name
from fastmeta.options import check_count, check_number
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.reader import RowReader, affine_map, rows_per_step

RADIAL = ("gaussian", "rbf", "exponential", "matern")
KERNELS = (*RADIAL, "linear", "polynomial", "tanh", "hellinger", "precomputed")

TOO_LARGE = "The kernel's values are too large. Scale X down, or lower the degree."
WIDTH_SAMPLE = 2000
CENTRE_SAMPLE = 63
_SQUARABLE = 1e100  # Numbers within this factor of 1 have squares that keep their digits.
_MATERN_TERMS = {0.5: (0.0, 0.0), 1.5: (1.0, 0.0), 2.5: (1.0, 1 / 3)}


class Kernel(NamedTuple):
    """A formula of *points*: rows after an affine map, and for Hellinger's their square roots."""

    formula: Formula
    affine: Floats
    roots: bool = False
    sigma: float | None = None

    def points(self, backend: Backend, mapped: Array) -> Array:
        """Finish rows that ``affine`` has mapped, in place if they are C-ordered."""
        xp = backend.xp
        mapped = xp.ascontiguousarray(mapped)
        if self.sigma is not None and not xp.isfinite(mapped).all():
            raise ValueError(f"The rows lie too far apart for sigma={self.sigma:g}. Raise it.")
        if self.roots:
            if float(mapped.min()) < 0:
                raise ValueError(
                    f"The hellinger kernel takes no negative values, but column "
                    f"{int(mapped.min(axis=0).argmin())} has one. Shift or drop it."
                )
            xp.sqrt(mapped, out=mapped)
        return mapped

    def points_of(self, reader: RowReader, way_out: str, dtype: Any = np.float64) -> Array:
        affine = reader.backend.xp.asarray(self.affine)
        return self.points(reader.backend, reader.whole(affine, way_out, dtype))

    def between(self, backend: Backend, left: Array, right: Array) -> Array:
        return tile_of(backend, left, right, self.formula)


def tile_of(backend: Backend, left: Array, right: Array, formula: Formula) -> Array:
    tile = backend.xp.empty((len(left), len(right)), left.dtype)
    backend.kernels(GramKernels).fill(left, right, formula, tile, None)
    return tile


@dataclass(frozen=True)
class KernelOptions:
    kernel: str | Callable[[Any, Any], float]
    sigma: float | None
    gamma: float | None
    nu: float
    degree: int
    scale: float
    offset: float

    def __post_init__(self) -> None:
        if self.kernel == "laplacian":
            raise ValueError(
                'Libraries disagree on the kernel "laplacian". '
                'For exp(-Euclidean distance / sigma), pass kernel="exponential".'
            )
        if not callable(self.kernel) and self.kernel not in KERNELS:
            raise unknown_name("kernel", self.kernel, KERNELS)
        for name in "sigma", "gamma":
            if (width := getattr(self, name)) is not None:
                check_number(name, width, above=0)
        if self.gamma is not None and self.sigma is not None:
            raise ValueError("Give sigma or gamma, not both: gamma is 1 / (2 sigma^2).")
        if self.gamma is not None and self.kernel not in ("gaussian", "rbf"):
            raise ValueError(
                f"gamma belongs to the gaussian kernel, not to {self.kernel!r}. "
                "Pass sigma for a width, or scale for the factor of a dot product."
            )
        if self.nu not in tuple(_MATERN_TERMS):
            raise ValueError(f"nu must be 0.5, 1.5 or 2.5; got {self.nu!r}.")
        check_count("degree", self.degree)
        check_number("scale", self.scale)
        check_number("offset", self.offset)

    def fit(self, reader: RowReader, *, centre_linear: bool = False) -> Kernel:
        """``centre_linear`` is for a caller that centres the linear kernel's matrix anyway."""
        n_columns, centre = reader.n_columns, np.zeros(reader.n_columns)
        if self.kernel in RADIAL or (self.kernel == "linear" and centre_linear):
            # Near the origin dot products keep their digits, and no outlier moves a median.
            middle = np.sort(reader.evenly_spaced(CENTRE_SAMPLE), axis=0)
            centre = middle[len(middle) // 2]
        if self.kernel not in RADIAL:
            terms = float(self.scale), float(self.offset)
            formula = {
                "polynomial": Formula(kinds.POWER, *terms, int(self.degree)),
                "tanh": Formula(kinds.TANH, *terms),
            }.get(str(self.kernel), Formula(kinds.POWER, 1.0))
            return Kernel(formula, affine_map(n_columns, centre), roots=self.kernel == "hellinger")
        sigma = (
            (2 * self.gamma) ** -0.5
            if self.gamma
            else self.sigma or _median_distance(reader, centre)
        )
        if self.kernel in ("gaussian", "rbf"):
            formula, unit = Formula(kinds.GAUSSIAN), sigma * math.sqrt(2)
        else:
            nu = 0.5 if self.kernel == "exponential" else self.nu
            formula, unit = Formula(kinds.MATERN, *_MATERN_TERMS[nu]), sigma / math.sqrt(2 * nu)
        return Kernel(formula, affine_map(n_columns, centre, unit), sigma=float(sigma))


def _median_distance(reader: RowReader, centre: Floats) -> float:
    """Where most pairs of rows are equal, it is the median over the others."""
    backend, sample = reader.backend, reader.evenly_spaced(WIDTH_SAMPLE) - centre
    if not (unit := float(np.abs(sample).max())):
        return 1.0
    distances = _distances(backend, sample, unit)
    xp, least = backend.xp, np.abs(sample[sample != 0]).min()
    # Beside a huge cell, the other rows' distances underflow: measure those in a smaller unit.
    while (unit := unit / _SQUARABLE) > least and float(xp.median(distances)) < unit:
        distances = xp.where(distances < unit, _distances(backend, sample, unit), distances)
    return float(xp.median(distances) or xp.median(distances[distances > 0]))


def _distances(backend: Backend, rows: Floats, unit: float) -> Array:
    """Of all pairs. Those far beyond the unit come out too short."""
    xp, most = backend.xp, unit * _SQUARABLE
    points = xp.asarray(rows.clip(-most, most) / unit)

    def later_pairs(rows: slice) -> Array:
        tile = tile_of(backend, points[rows], points[rows.start :], Formula(kinds.SQUARED_DISTANCE))
        return tile[xp.arange(len(tile))[:, None] < xp.arange(tile.shape[1])]

    bands = spans(len(points), rows_per_step(backend, 2 * len(points)))
    with np.errstate(over="ignore"):
        return xp.sqrt(xp.concatenate(list(backend.map(later_pairs, bands)))) * unit
