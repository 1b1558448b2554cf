"""Pictures of a feature selection."""

from typing import Any

import numpy as np

from fastmeta.backends.devices import to_host
from fastmeta.engine.dataset import Dataset, as_dataset, compute, schema_of
from fastmeta.ops.subsets.fitness import score_name
from fastmeta.plot.canvas import ACCENT, MAIN, MUTED, Axes, axes_of, library, plain
from fastmeta.plot.components import projection
from fastmeta.selection.ranking import best_first
from fastmeta.summaries.rows.attributes import labelled_arrays

_MAX_TICKS = 20
_JITTER = 0.25  # Of the gap between two levels, whose rows would otherwise hide each other.


def best_features(
    source: Any, X: Any, y: Any = None, *, task: str = "auto", ax: Axes | None = None
) -> Axes:
    """The rows as points on the two best features, coloured by class.

    Parameters
    ----------
    source : fitted selector, or array of scores
        The features that a selector keeps come before the others.
    X, y
        The table and its labels, or the name of their column.

    Examples
    --------
    >>> import fastmeta as fm
    >>> X = {"a": [1, 2, 8, 9], "b": [5, 6, 5, 6], "c": [1, 4, 3, 6]}
    >>> ax = fm.plot.best_features(fm.selection.sum_squares_ratio(X, [0, 0, 1, 1]), X, [0, 0, 1, 1])
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('a', 'c')
    """
    library("figure")
    order, dataset = _ranked(source), as_dataset(X, y, task=task)
    schema = schema_of(dataset)
    if (kind := schema.target.task) is None:
        raise ValueError("best_features colours the rows by their target: pass y.")
    places = _places(source, dataset, len(order))[order[:2]]
    if not isinstance(X, Dataset):  # Only the pair is read.
        others = np.delete(schema.roles.attributes, places).tolist()
        names = schema.input_names
        ignore = others if names is None else np.isin(np.arange(len(names)), others)
        dataset = as_dataset(X, y, task=kind, ignore=ignore)
        schema, places = schema_of(dataset), places.argsort().argsort()
    table, labels = compute(
        dataset,
        lambda data: data.run(labelled_arrays(data, "the picture", "Pass a sample of the rows.")),
        name="best_features",
        backend=None,
        seconds_per_value=0,
    )
    points, is_qualitative = table[:, places], schema.roles.is_qualitative
    noise = np.random.default_rng(0).uniform(-_JITTER, _JITTER, points.shape)
    ax = projection(points + noise * is_qualitative[places], labels, task=kind, ax=ax)
    for axis, place in zip((ax.xaxis, ax.yaxis), places.tolist(), strict=True):
        axis.set_label_text(plain(dataset.feature_names[place]))
        if is_qualitative[place]:
            levels = schema.levels[int(is_qualitative[:place].sum())]
            ticks = range(0, len(levels), -(-len(levels) // _MAX_TICKS) or 1)
            axis.set_ticks(ticks, [plain(levels[k], 16) for k in ticks])
    return ax


def _ranked(source: Any) -> Any:
    if hasattr(source, "get_support"):
        kept = source.get_support()
        if hasattr(source, "curve_"):
            order = best_first(-source.ranking_)
        else:
            order = best_first(
                getattr(source, "frequencies_" if hasattr(source, "history_") else "scores_")
            )
        order = order[np.argsort(~kept[order], kind="stable")]
    elif (scores := to_host(source).astype(np.float64)).ndim == 1:
        order = best_first(scores)
    else:
        raise ValueError(f"There must be a score for each feature; got shape {scores.shape}.")
    if len(order) < 2:
        raise ValueError("best_features needs two features or more.")
    return order


def _places(source: Any, dataset: Dataset, n_scored: int) -> Any:
    """Where the scored features are among the table's."""
    places = {name: place for place, name in enumerate(dataset.feature_names)}
    fitted = getattr(source, "feature_names_in_", None)
    if fitted is not None and {*fitted} <= {*places}:
        return np.array([places[name] for name in fitted])
    if dataset.shape[1] != n_scored:
        raise ValueError(
            f"There are {n_scored:,} scores for {dataset.shape[1]:,} features. "
            "Pass the table that was scored."
        )
    return np.arange(n_scored)


def fitness(selector: Any, *, ax: Axes | None = None) -> Axes:
    """A genetic search's best score so far, and its population's mean, by generation.

    Examples
    --------
    >>> import fastmeta as fm
    >>> from sklearn.datasets import load_wine
    >>> selector = fm.selection.GeneticSelector(n_generations=5).fit(*load_wine(return_X_y=True))
    >>> fm.plot.fitness(selector).get_ylabel()
    'cross-validated accuracy'
    """
    if (history := getattr(selector, "history_", None)) is None:
        raise ValueError(
            f"fitness needs a fitted GeneticSelector; this {type(selector).__name__} has no "
            "history_. Call fit first."
        )
    ax, generations = axes_of(ax), history["generation"]
    style = {"marker": "o" if len(generations) <= 50 else None, "ms": 4}
    ax.plot(generations, history["best_score"], color=ACCENT, label="best so far", **style)
    ax.plot(generations, history["mean_score"], color=MAIN, label="population mean", **style)
    name = plain(score_name(selector.estimator, selector.scoring, vars(selector).get("_task")))
    ax.set(xlabel="generation", ylabel=f"cross-validated {name}")
    size = f"{selector.best_mask_.sum():,} of {selector.n_features_in_:,} features"
    ax.set_title(f"{selector.best_score_:.4g} with {size}")
    ax.xaxis.set_major_locator(
        library("ticker").MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
    )
    ax.legend(frameon=False, loc="lower right")
    return ax


def selection_curve(selector: Any, *, ax: Axes | None = None) -> Axes:
    """The score against the number of features, of an AutoSelector or a SequentialSelector.

    The band is one standard error each way, and the dashed line the score with all features.

    Examples
    --------
    >>> import fastmeta as fm
    >>> from sklearn.datasets import load_diabetes
    >>> fm.plot.selection_curve(fm.select(*load_diabetes(return_X_y=True))).get_ylabel()
    'cross-validated r2'
    """
    if not hasattr(selector, "curve_"):
        raise ValueError(
            "selection_curve needs a fitted AutoSelector or SequentialSelector; this "
            f"{type(selector).__name__} has no curve_."
        )
    ax, curve, size = axes_of(ax), selector.curve_.to_pydict(), int(selector.support_.sum())
    sizes, scores = np.array(curve["n_features"]), np.array(curve["score"])
    ax.plot(sizes, scores, color=MAIN, marker="o", ms=4)
    if errors := curve.get("standard_error"):
        ax.fill_between(sizes, scores - errors, scores + errors, color=MAIN, alpha=0.15, lw=0)
        ax.axhline(selector.score_all_, color=MUTED, ls="--", lw=1, label="all features")
    ax.plot([size], [selector.score_], "o", color=ACCENT, ms=9, label="chosen")
    ticker = library("ticker")
    if sizes.max() > 30:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
    else:
        ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="features", ylabel=f"cross-validated {plain(selector._score_name)}")
    ax.set_title(f"{selector.score_:.4g} with {size:,} of {selector.n_features_in_:,} features")
    ax.legend(frameon=False, loc="lower right")
    return ax
