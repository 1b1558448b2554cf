"""The box-counting curve."""

from typing import Any

import numpy as np

from fastmeta import ops
from fastmeta.plot.canvas import ACCENT, MAIN, MUTED, Axes, axes_of


def box_count(counted: Any, *, ax: Axes | None = None) -> Axes:
    """S2 against the side of a cell, on log scales, with the fitted range and its slope.

    The slope is fitted to what S2 has above its floor, where only duplicates share a cell, so
    both curves are drawn.

    Parameters
    ----------
    counted : BoxCount, or a table to pass to ``fastmeta.ops.box_count``

    Examples
    --------
    >>> import numpy as np, fastmeta as fm
    >>> ax = fm.plot.box_count(np.random.default_rng(0).random((5000, 2)))
    >>> ax.get_xlabel()
    'side of a cell'
    """
    curve = counted if isinstance(counted, ops.BoxCount) else ops.box_count(counted)
    if np.isnan(curve.dimension):
        raise ValueError(f"There is no box-counting curve to draw. {' '.join(curve.notes)}")
    ax = axes_of(ax)
    first, last = curve.fit_range
    excess = np.where(curve.s2 > curve.s2[-1], curve.s2 - curve.s2[-1], np.nan)
    # A curve of two levels has no excess to fit, and its slope is that of S2.
    fitted = curve.s2 if np.isnan(excess[last]) else excess
    radii, sums = curve.radii[first : last + 1], fitted[first : last + 1]
    level = np.exp(np.mean(np.log(sums) - curve.dimension * np.log(radii)))
    ax.axvspan(radii[-1], radii[0], color=ACCENT, alpha=0.1, linewidth=0, label="fitted range")
    ax.plot(curve.radii, curve.s2, ".:", color=MUTED, label="S2")
    ax.plot(curve.radii, excess, "o", color=MAIN, label="S2 less its floor")
    ax.plot(radii, level * radii**curve.dimension, color=ACCENT, linewidth=2, label="fitted line")
    ax.set_xscale("log", base=2)
    ax.set_yscale("log")
    ax.set(xlabel="side of a cell", ylabel="sum of squared cell counts")
    doubt = "" if curve.reliable else " (unreliable)"
    ax.set_title(f"Correlation dimension {curve.dimension:.2f}{doubt}")
    ax.legend(frameon=False, loc="upper left")
    return ax
