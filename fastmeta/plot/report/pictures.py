"""The report's four pictures."""

import io
import warnings
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta import ops
from fastmeta.engine.dataset import Dataset
from fastmeta.plot import box_count, importance, scree
from fastmeta.plot.canvas import Axes, detached_axes, library, plain

MAX_BARS = 20
MAX_IN_HEAT_MAP = 30
MAX_CORRELATED = 1000


class Picture(NamedTuple):
    title: str
    caption: str
    svg: bytes | None = None
    """None if there is nothing to draw; the caption then says why."""


def _drawn(draw: Callable[[Axes], object], height: float = 4.6) -> bytes:
    ax, stream = detached_axes(size=(6.2, height)), io.BytesIO()
    # Text stays text, so that the browser's fonts draw the scripts that matplotlib's lack.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "fastmeta"}
    with library("style").context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        draw(ax)
        ax.figure.savefig(stream, format="svg", dpi=150, metadata={"Date": None})
    return stream.getvalue()


def ranking(names: list[str], bits: list[float | None]) -> Picture:
    if None in bits:
        return Picture("Ranking", "A ranking needs classes, and the information measures.")

    def draw(ax: Axes) -> None:
        importance(bits, names=names, top=MAX_BARS, ax=ax).set_xlabel("information gain, bits")

    return Picture("Ranking", "What each attribute alone says about the class.", _drawn(draw))


def box_counting(dataset: Dataset, backend: str | None) -> Picture:
    counted = ops.box_count(dataset, backend=backend)
    if np.isnan(counted.dimension):
        return Picture("Box counting", " ".join(counted.notes))
    caption = " ".join(["The slope of the straight part is the dimension.", *counted.notes])
    return Picture("Box counting", caption, _drawn(lambda ax: box_count(counted, ax=ax)))


def correlations(
    names: list[str], best_first: list[int], correlate: Callable[[list[int]], NDArray[Any]]
) -> Iterator[Picture]:
    """``best_first`` lists the attributes that vary; ``correlate`` takes them in table order."""
    if len(best_first) < 2:
        for title in "Correlation", "Principal components":
            yield Picture(title, "This needs two quantitative attributes that vary.")
        return

    def scope(count: int) -> str:
        total = len(best_first)
        some = f"the {count:,} leading ones of " if count < total else ""
        return f"{some}the {total:,} quantitative attributes that vary"

    used, shown = sorted(best_first[:MAX_CORRELATED]), sorted(best_first[:MAX_IN_HEAT_MAP])
    r, places = correlate(used), np.searchsorted(used, shown)
    heat_map = _drawn(
        lambda ax: _heat_map(ax, r[places][:, places], [names[k] for k in shown]), 5.2
    )
    yield Picture("Correlation", f"Pearson's r between {scope(len(shown))}.", heat_map)

    # With gaps, pairs use different rows, and small eigenvalues can come out negative.
    variances = np.linalg.eigvalsh(np.nan_to_num(r.astype(float)))[::-1]
    variances = variances[variances > 1e-6]
    model = SimpleNamespace(explained_variance_ratio_=variances / variances.sum())
    caption = f"Of the correlation matrix of {scope(len(used))}."
    yield Picture("Principal components", caption, _drawn(lambda ax: scree(model, ax=ax), 5.2))


def _heat_map(ax: Axes, r: NDArray[Any], names: list[str]) -> None:
    colours = library("cm").RdBu_r.with_extremes(bad="#999999")
    ax.figure.colorbar(ax.imshow(r, colours, vmin=-1, vmax=1), ax=ax, shrink=0.8)
    labels, size = [plain(name, 18) for name in names], 9 if len(names) <= 16 else 7
    ax.set_xticks(range(len(names)), labels, rotation=90, fontsize=size)
    ax.set_yticks(range(len(names)), labels, fontsize=size)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
