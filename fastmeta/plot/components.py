"""Pictures of a dimension reduction."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.devices import to_host
from fastmeta.data.column import floats_of
from fastmeta.data.frames import as_frame
from fastmeta.data.target import read_target, target_column
from fastmeta.plot.canvas import ACCENT, MAIN, MUTED, Axes, add_legend, axes_of, library, plain

MAX_CLASSES = 30
_MAX_BARS = 60
_MARKERS = "o^s"
_LAYERS = 8  # Classes are drawn in turns, or the last would hide all the others.


def scree(model: Any, *, ax: Axes | None = None) -> Axes:
    """Each component's share of the variance, and their running total.

    Parameters
    ----------
    model : a fitted PCA, ProbabilisticPCA, KernelPCA or GHA, or scikit-learn's PCA

    Examples
    --------
    >>> import fastmeta as fm
    >>> from sklearn.decomposition import PCA
    >>> pca = PCA().fit([[0, 0], [1, 2], [2, 1], [4, 4]])
    >>> fm.plot.scree(pca).get_xlabel()
    'component'
    """
    if (shares := getattr(model, "explained_variance_ratio_", None)) is None:
        raise ValueError(
            f"scree needs a fitted model with explained_variance_ratio_; this "
            f"{type(model).__name__} has none. Call fit first."
        )
    ax, ticker = axes_of(ax), library("ticker")
    places, few = np.arange(1, len(shares) + 1), len(shares) <= _MAX_BARS
    if few:
        ax.bar(places, shares, color=MAIN, label="each")
    else:
        ax.stairs(shares, np.arange(len(shares) + 1) + 0.5, fill=True, color=MAIN, label="each")
    ax.plot(places, np.cumsum(shares), "o-" if few else "-", color=ACCENT, ms=4, label="cumulative")
    ax.set(xlabel="component", ylabel="share of the variance", xlim=(0.4, len(shares) + 0.6))
    ax.set_ylim(bottom=0)
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    ax.legend(frameon=False, loc="center right")
    return ax


def projection(
    scores: Any,
    y: Any = None,
    *,
    dimensions: int | None = None,
    task: str = "auto",
    ax: Axes | None = None,
) -> Axes:
    """The rows as points on their first two or three components, coloured by class.

    Parameters
    ----------
    scores : array or data frame
        What ``transform`` gave. A data frame's column names label the axes.
    y : labels, optional
        Rows without one are grey. A continuous target gets a colour bar.
    dimensions : 2 or 3, optional
        By default 2, or 3 if ``ax`` is three-dimensional.

    Examples
    --------
    >>> import fastmeta as fm
    >>> ax = fm.plot.projection([[0, 1], [1, 0], [2, 2]], ["a", "b", "a"])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['a', 'b']
    """
    if dimensions is None:
        dimensions = 3 if getattr(ax, "name", None) == "3d" else 2
    points, names = _coordinates(scores, dimensions)
    n_rows = points.shape[1]
    column = None if y is None else target_column(y, n_rows)
    target, labels = (None, None) if column is None else read_target(column, task)
    ax = axes_of(ax, three_d=dimensions == 3)
    style = {
        "s": float(np.clip(4000 / n_rows**0.7, 1.5, 24)),
        "alpha": 0.85 if n_rows < 2000 else 0.6,
        "linewidths": 0,
        "rasterized": n_rows > 10_000,
        **({"depthshade": False} if dimensions == 3 else {}),
    }
    if column is None or target is None:
        ax.scatter(*points, color=MAIN, **style)
    elif target.task == "regression":
        values = to_host(floats_of(column))
        colours = library("cm").viridis.with_extremes(bad=MUTED)
        drawn = ax.scatter(*points, c=values, cmap=colours, plotnonfinite=True, **style)
        ax.figure.colorbar(drawn, ax=ax, pad=0.12 if dimensions == 3 else 0.02).solids.set_alpha(1)
    else:
        _draw_classes(ax, points, to_host(labels), list(target.classes), style)
    ax.set(**{f"{axis}label": name for axis, name in zip("xyz", names, strict=False)})
    if dimensions == 3:
        ax.set_box_aspect(None, zoom=0.88)  # Or the label of z falls off the figure.
    return ax


def _coordinates(scores: Any, dimensions: int) -> tuple[NDArray[Any], list[str]]:
    if dimensions not in (2, 3):
        raise ValueError(f"dimensions must be 2 or 3; got {dimensions!r}.")
    frame, used = as_frame(scores), np.arange(dimensions)
    if frame.n_columns < dimensions or not frame.n_rows or any(frame.qualitative(used)):
        raise ValueError(
            f"A {dimensions}-D projection needs rows that start with {dimensions} numbers, but the "
            f"scores are {frame.n_rows:,} x {frame.n_columns:,}. Keep more components."
        )
    points = np.stack([to_host(floats_of(frame.column(k))) for k in used.tolist()])
    given = frame.names or [None] * dimensions
    return points, [
        plain(given[k]) if isinstance(given[k], str) else f"component {k + 1}"
        for k in used.tolist()
    ]


def _draw_classes(
    ax: Axes, points: NDArray[Any], labels: NDArray[Any], classes: list[Any], style: dict[str, Any]
) -> None:
    """Past the styles that can be told apart, the rarest classes share one."""
    by_size = np.argsort(-np.bincount(labels[labels >= 0], minlength=len(classes)), kind="stable")
    shown, palette = np.sort(by_size[:MAX_CLASSES]), library("cm").tab10.colors
    groups = [
        (_title(classes[code]), labels == code, palette[place % 10], _MARKERS[place // 10])
        for place, code in enumerate(shown.tolist())
    ]
    rare = (labels >= 0) & ~np.isin(labels, shown)
    for title, rows, marker in ("others", rare, "P"), ("no label", labels < 0, "X"):
        groups += [(title, rows, MUTED, marker)] * bool(rows.any())
    n_layers = _LAYERS if len(labels) > 500 and len(points) == 2 else 1
    for layer in range(n_layers):
        for _, rows, colour, marker in groups:
            ax.scatter(*points[:, rows][:, layer::n_layers], color=colour, marker=marker, **style)
    line = library("lines").Line2D
    keys = [line([], [], color=colour, marker=marker, ls="") for _, _, colour, marker in groups]
    place = {"loc": "upper left", "bbox_to_anchor": (1.03, 1), "ncols": 1 + len(groups) // 18}
    add_legend(ax, keys, [group[0] for group in groups], handletextpad=0.2, **place)


def _title(label: Any) -> Any:
    return int(label) if isinstance(label, float | np.floating) and label.is_integer() else label
