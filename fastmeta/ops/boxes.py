"""Box counting."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import as_dataset, compute, schema_of
from fastmeta.progress import Progress
from fastmeta.summaries.boxes.curve import box_curve
from fastmeta.summaries.boxes.fit import BoxCurve, Fit, describe_fit, fit_dimension, fit_levels


@dataclass(frozen=True, eq=False)
class BoxCount:
    """The box-counting curve of a table, and its slope. The arrays are in host memory."""

    radii: NDArray[np.float64]
    """1, 1/2, 1/4, ...: the side of a cell at each level."""
    s2: NDArray[np.int64]
    """The sum of squared cell counts at each level, down to the floor that duplicates set."""
    dimension: float
    """The correlation dimension D2; NaN if no quantitative attribute varies."""
    fit_range: tuple[int, int]
    """The first and the last level of the fit."""
    reliable: bool
    """False when the fit has under three levels, includes level 0, or lies on a bend."""
    notes: tuple[str, ...]


def box_count(
    X: Any,
    *,
    levels: tuple[int, int] | range | None = None,
    categorical: ColumnKeys = None,
    ignore: ColumnKeys = None,
    backend: str | None = None,
    progress: Progress = None,
) -> BoxCount:
    """Count the rows in ever smaller cells, and fit the correlation dimension.

    Parameters
    ----------
    X : array, data frame, sparse matrix, path or Dataset
        The quantitative attributes that vary are used, on the rows where they are complete.
    levels : (first, last) or range, optional
        The levels to fit, both included. By default, the straight part of the curve.

    Examples
    --------
    >>> import numpy as np, fastmeta as fm
    >>> t = np.random.default_rng(0).random(10_000)
    >>> round(fm.ops.box_count(np.c_[t, t**2, t**3]).dimension)
    1
    """
    chosen = None if levels is None else _first_and_last(levels)
    dataset = as_dataset(X, categorical=categorical, ignore=ignore, progress=progress)
    curve = compute(
        dataset,
        lambda data: data[box_curve.given(to_floor=True)],
        name="box_count",
        backend=backend,
        progress=progress,
        rereads=True,
    )
    fit = fit_dimension(curve) if chosen is None else _fit_chosen(curve, *chosen)
    return BoxCount(
        radii=np.array([0.5**level for level in range(len(curve.s2))]),
        s2=np.array(curve.s2, np.int64),
        dimension=fit.dimension,
        fit_range=(fit.first, fit.last),
        reliable=fit.reliable,
        notes=tuple(describe_fit(schema_of(dataset), curve, fit, chosen=chosen is not None)),
    )


def _first_and_last(levels: Any) -> tuple[int, int]:
    given = np.asarray(levels)
    if given.ndim == 1 and len(given) >= 2 and given.dtype.kind in "iu":
        consecutive = len(given) == 2 or (np.diff(given) == 1).all()
        if consecutive and 0 <= given[0] < given[-1]:
            return int(given[0]), int(given[-1])
    raise ValueError(f"levels must be (first, last) with 0 <= first < last; got {levels!r}.")


def _fit_chosen(curve: BoxCurve, first: int, last: int) -> Fit:
    if last >= (floor_level := len(curve.s2) - 1):
        raise ValueError(
            f"levels reach {last}, but from level {floor_level} on only duplicates share a cell. "
            "Choose coarser levels."
        )
    return fit_levels(curve, first, last)
