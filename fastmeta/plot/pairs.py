"""The pairs of features that interact most, as a heat map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.devices import to_host
from fastmeta.explain import TreeExplainer
from fastmeta.options import check_count
from fastmeta.plot.canvas import Axes, axes_of, feature_labels, library

_DIAGONAL = "#e4e4e4"


def interactions(
    source: Any,
    X: Any = None,
    *,
    names: Sequence[Any] | None = None,
    top: int | None = 15,
    ax: Axes | None = None,
) -> Axes:
    """A heat map of the mean absolute SHAP interaction of each pair of features.

    The diagonal is grey: the main effects are often so much larger that they would hide the rest.

    Parameters
    ----------
    source : tree model or Pipeline, TreeExplainer, or the result of ``mean_abs_interactions``
        Several outputs are averaged.
    X : table
        The rows to explain, with a model or an explainer.
    names : sequence, optional
        By default, the names that the model was fitted with.
    top : int or None
        How many features to show, in the order of their strongest interaction; None shows all.

    Examples
    --------
    >>> import fastmeta as fm
    >>> means = [[9, 0, 1], [0, 2, 3], [1, 3, 4]]
    >>> ax = fm.plot.interactions(means, names=["age", "rooms", "town"], top=2)
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['rooms', 'town']
    """
    if top is not None:
        check_count("top", top)
    library("figure")  # Its absence should not cost a long explanation.
    means, known = _means_of(source, X)
    n_features = len(means)
    np.fill_diagonal(means, 0)
    shown = np.argsort(-means.max(axis=1), kind="stable")[:top]
    labels = feature_labels(known or None if names is None else list(names), n_features, shown)
    cells = np.ma.masked_array(means[np.ix_(shown, shown)], np.eye(len(shown), dtype=bool))
    side = min(2.5 + 0.26 * max(len(shown), 6), 60)
    ax = axes_of(ax, size=(side + 1.2, side))
    colours = library("cm").Blues.with_extremes(bad=_DIAGONAL)
    image = ax.imshow(cells, colours, vmin=0, vmax=means.max() or 1, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, shrink=0.8, label="mean |SHAP interaction value|")
    places = np.arange(len(shown))
    ax.set_xticks(places, labels, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(places, labels)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if len(shown) < n_features:
        ax.set_title(f"The first {len(shown):,} of {n_features:,} features")
    return ax


def _means_of(source: Any, X: Any) -> tuple[NDArray[np.float64], Sequence[Any] | None]:
    """A new (features, features) array, and the names that came with it."""
    if isinstance(source, list | tuple) or hasattr(source, "shape"):
        if X is not None:
            raise TypeError("X goes with a model or a TreeExplainer only. Pass names as names=.")
        means, names = to_host(source), [*getattr(source, "columns", ())]
    elif X is None:
        raise TypeError(f"A {type(source).__name__} needs rows to explain: pass X.")
    else:
        explainer = source if isinstance(source, TreeExplainer) else TreeExplainer(source)
        means, names = to_host(explainer.mean_abs_interactions(X)), explainer.feature_names or []
    is_square = means.ndim in (2, 3) and means.size and means.shape[0] == means.shape[1]
    if not is_square or not (np.isfinite(means) & (means >= 0)).all():
        raise ValueError(
            "There must be a finite mean, from 0 up, for each pair of features, as "
            f"mean_abs_interactions gives; got an array of shape {means.shape}."
        )
    return means.reshape(len(means), len(means), -1).mean(axis=2, dtype=np.float64), names
