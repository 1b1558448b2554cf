"""The report's pictures that matplotlib draws."""

import io
import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster import hierarchy

from fastmeta import ops
from fastmeta.engine.dataset import Dataset
from fastmeta.errors import MemoryBudgetError
from fastmeta.plot import box_count, scree
from fastmeta.plot.canvas import Axes, detached_axes, library, plain

MAX_IN_HEAT_MAP = 30
MAX_CORRELATED = 1000


class Picture(NamedTuple):
    title: str
    caption: str
    svg: bytes | None = None
    """None if there is nothing to draw; the caption then says why."""


def _drawn(draw: Callable[[Axes], object]) -> bytes:
    ax, stream = detached_axes(size=(6.2, 5.2)), io.BytesIO()
    # Text stays text, so that the browser's fonts draw the scripts that matplotlib's lack.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "fastmeta"}
    with library("style").context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        draw(ax)
        ax.figure.savefig(stream, format="svg", dpi=150, metadata={"Date": None})
    return stream.getvalue()


def box_counting(dataset: Dataset, backend: str | None) -> Picture:
    """A curve without a straight part is not drawn: its slope would only mislead."""
    counted, title = ops.box_count(dataset, backend=backend), "Box counting"
    if np.isnan(counted.dimension):
        return Picture(title, " ".join(counted.notes))
    if not counted.reliable:
        return Picture(title, " ".join(["It gives no reliable dimension here.", *counted.notes]))
    caption = " ".join(["The slope of the straight part is the dimension.", *counted.notes])
    return Picture(title, caption, _drawn(lambda ax: box_count(counted, ax=ax)))


def _scope(count: int, total: int, noun: str) -> str:
    return f"the {count:,} leading ones of " * (count < total) + f"the {total:,} {noun} that vary"


def associations(
    names: list[str], best_first: list[int], associate: Callable[[list[int]], NDArray[Any]]
) -> Picture:
    """``best_first`` lists the attributes that vary; ``associate`` takes them in table order."""
    title, shown = "Associations", sorted(best_first[:MAX_IN_HEAT_MAP])
    if len(shown) < 2:
        return Picture(title, "This needs two columns that vary.")
    try:
        r = associate(shown)
    except MemoryBudgetError as error:
        return Picture(title, str(error))
    # Related columns go side by side.
    order = hierarchy.leaves_list(hierarchy.linkage(1 - r[np.triu_indices(len(r), 1)], "average"))
    labels = [names[shown[k]] for k in order]
    caption = (
        f"Between {_scope(len(shown), len(best_first), 'columns')}, from 0 (none) to 1: "
        "rank correlation, the correlation ratio or Cramér's V."
    )
    return Picture(title, caption, _drawn(lambda ax: _heat_map(ax, r[order][:, order], labels)))


def components(best_first: list[int], correlate: Callable[[list[int]], NDArray[Any]]) -> Picture:
    """Likewise, of the quantitative attributes."""
    title, used = "Principal components", sorted(best_first[:MAX_CORRELATED])
    if len(used) < 2:
        return Picture(title, "This needs two columns of numbers that vary.")
    # With gaps, pairs use different rows, and small eigenvalues can come out negative.
    variances = np.linalg.eigvalsh(np.nan_to_num(correlate(used).astype(float)))[::-1]
    variances = variances[variances > 1e-6]
    model = SimpleNamespace(explained_variance_ratio_=variances / variances.sum())
    scope = _scope(len(used), len(best_first), "columns of numbers")
    caption = f"Of the correlation matrix of {scope}."
    return Picture(title, caption, _drawn(lambda ax: scree(model, ax=ax)))


def _heat_map(ax: Axes, r: NDArray[Any], names: list[str]) -> None:
    ax.figure.colorbar(ax.imshow(r, "Blues", vmin=0, vmax=1), ax=ax, shrink=0.8)
    labels, size = [plain(name, 18) for name in names], 9 if len(names) <= 16 else 7
    ax.set_xticks(range(len(names)), labels, rotation=90, fontsize=size)
    ax.set_yticks(range(len(names)), labels, fontsize=size)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
