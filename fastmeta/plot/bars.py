"""The features that matter most, as bars."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta import explain
from fastmeta.backends.devices import to_host
from fastmeta.explain.pipeline import unwrap
from fastmeta.options import check_count
from fastmeta.plot.canvas import (
    MAIN,
    MUTED,
    Axes,
    add_legend,
    axes_of,
    detached_axes,
    feature_labels,
    library,
    plain,
    save,
)

_TITLES = {
    "importance": "impurity decrease",
    "shap": "mean |SHAP value|",
    "genetic": "share of the last population",
}
_MAX_OUTPUTS = 10
_MAX_SAVED = 30


class Bars(NamedTuple):
    scores: NDArray[Any]
    """(features,) or (features, outputs)."""
    method: str = "score"
    names: Sequence[Any] | None = None
    chosen: NDArray[np.bool_] | None = None
    outputs: Sequence[Any] | None = None


def importance(
    source: Any,
    X: Any = None,
    *,
    names: Sequence[Any] | None = None,
    top: int | None = 20,
    ax: Axes | None = None,
) -> Axes:
    """A bar for each of the most important features, the greatest first.

    Parameters
    ----------
    source : tree model or Pipeline, TreeExplainer, fitted selector, or array of scores
        A selector's dropped features are grey. Several outputs share a bar, as long as their mean.
    X : table, optional
        With it, a model or explainer shows the mean absolute SHAP values of these rows. Without
        it, a model shows ``fastmeta.explain.importance``.
    names : sequence, optional
        By default, the names that the model or selector was fitted with.
    top : int or None
        How many features to show; None shows all.

    Examples
    --------
    >>> import fastmeta as fm
    >>> ax = fm.plot.importance([0.2, 0.7, 0.1], names=["age", "rooms", "town"], top=2)
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['rooms', 'age']
    """
    if top is not None:
        check_count("top", top)
    library("figure")  # Its absence should not cost a long explanation.
    bars = _bars_of(source, X)
    return _draw(bars if names is None else bars._replace(names=list(names)), top, ax)


def save_bars(bars: Bars, path: str | os.PathLike[str]) -> None:
    ax = detached_axes(size=_figure_size(min(len(bars.scores), _MAX_SAVED)))
    save(_draw(bars, _MAX_SAVED, ax), path)


def _figure_size(n_bars: int) -> tuple[float, float]:
    return 6.4, min(1.3 + 0.26 * max(n_bars, 4), 100)


def _draw(bars: Bars, top: int | None, ax: Axes | None) -> Axes:
    n_features = len(bars.scores)
    parts = bars.scores.reshape(n_features, -1)
    means = parts.mean(axis=1)
    shown = np.argsort(-means, kind="stable")[:top]
    labels = feature_labels(bars.names, n_features, shown)
    ax, places = axes_of(ax, size=_figure_size(len(shown))), np.arange(len(shown))
    # An infinite score gets the longest bar, and its label says what it is.
    longest = 1.1 * np.abs(means[np.isfinite(means)]).max(initial=0) or 1
    lengths = np.nan_to_num(means[shown], posinf=longest, neginf=-longest)
    colours = MAIN if bars.chosen is None else np.where(bars.chosen[shown], MAIN, MUTED)
    is_stacked = 2 < parts.shape[1] <= _MAX_OUTPUTS
    whole = ax.barh(places, lengths, 0.72, color="none" if is_stacked else colours)
    if is_stacked:
        _stack(ax, parts[shown] / parts.shape[1], bars.outputs)
    elif bars.chosen is not None and not bars.chosen[shown].all():
        keys = [library("patches").Patch(color=colour) for colour in (MAIN, MUTED)]
        add_legend(ax, keys, ["kept", "dropped"], loc="lower right")
    ax.bar_label(whole, [_figure(mean) for mean in means[shown]], padding=3, fontsize="small")
    ax.set_yticks(places, labels)
    ax.tick_params(axis="y", length=0)
    ax.margins(x=0.14)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.set_xlabel(_TITLES.get(bars.method, plain(bars.method.replace("_", " "))))
    if len(shown) < n_features:
        ax.set_title(f"The first {len(shown):,} of {n_features:,} features")
    return ax


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"


def _stack(ax: Axes, parts: NDArray[Any], outputs: Sequence[Any] | None) -> None:
    starts, places = parts.cumsum(axis=1) - parts, np.arange(len(parts))
    keys = [
        ax.barh(places, part, 0.72, left=start, color=colour)
        for part, start, colour in zip(parts.T, starts.T, library("cm").tab10.colors, strict=False)
    ]
    labels = outputs or [f"output {k}" for k in range(len(keys))]
    add_legend(ax, keys, labels, loc="lower left", bbox_to_anchor=(1, 0))


def _bars_of(source: Any, X: Any) -> Bars:
    is_selector = hasattr(source, "get_support")
    is_array = isinstance(source, list | tuple) or hasattr(source, "shape")
    if X is not None and (is_selector or is_array):
        raise TypeError("X goes with a model or a TreeExplainer only. Pass names as names=.")
    if is_selector:
        names = getattr(source, "feature_names_in_", None)
        if hasattr(source, "frequencies_"):
            return Bars(source.frequencies_, "genetic", names, source.get_support())
        if hasattr(source, "stability_"):
            return Bars(source.stability_, "share of folds", names, source.get_support())
        if not hasattr(source, "scores_"):
            raise ValueError(f"This {type(source).__name__} has no scores_. Call fit first.")
        method = getattr(source, "method", None)
        title = method if isinstance(method, str) else "score"
        return Bars(source.scores_, title, names, source.get_support())
    if is_array:
        scores = to_host(source).astype(np.float64)
        if scores.ndim not in (1, 2) or not scores.size:
            raise ValueError(f"There must be a score for each feature; got shape {scores.shape}.")
        return Bars(scores, names=getattr(source, "axes", [None])[0])
    if X is None:
        if isinstance(source, explain.TreeExplainer):
            raise TypeError("A TreeExplainer needs rows to explain: pass X.")
        return Bars(explain.importance(source), "importance", unwrap(source).names)
    if not isinstance(source, explain.TreeExplainer):
        source = explain.TreeExplainer(source)
    scores = to_host(source.mean_abs(X))
    return Bars(scores, "shap", source.feature_names, outputs=source.output_names)
