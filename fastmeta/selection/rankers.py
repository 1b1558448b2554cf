"""Scores of each feature alone, from the engine's summaries. Greater is better."""

from collections.abc import Callable
from typing import Any

from fastmeta.backends import Array
from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import Dataset, compute, require_classes
from fastmeta.engine.scheduler import Summaries
from fastmeta.errors import Cause, Refusal
from fastmeta.progress import Progress
from fastmeta.selection.gains import gains, information_values
from fastmeta.selection.variance_ratios import (
    between_to_within,
    class_ratios,
    f_statistics,
    signal_to_noise,
)
from fastmeta.selection.weighing import binned_by_class, open_weighted, weighed
from fastmeta.summaries.moments import Floats

ONE_PASS_SECONDS = 2e-9  # For each value.


def signal_noise_ratio(
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    task: str = "auto",
    categorical: ColumnKeys = None,
    ignore: ColumnKeys = None,
    backend: str | None = None,
    progress: Progress = None,
) -> Array:
    """``abs(m1 - m2) / (s1 + s2)`` of each feature, from the means and deviations of two classes.

    The parameters, and the treatment of missing values and zeros, are ``sum_squares_ratio``'s.

    Examples
    --------
    >>> import fastmeta as fm
    >>> X = [[0, 5], [1, 5], [2, 5], [6, 5], [7, 5], [8, 5]]
    >>> fm.selection.signal_noise_ratio(X, list("aaabbb"))
    array([3., 0.])
    """
    name = "signal_noise_ratio"
    dataset, given = open_weighted(name, X, y, sample_weight, task, categorical, ignore, progress)
    require_classes(dataset, name)

    def scores(data: Summaries) -> Floats:
        data, weights = weighed(data, given)
        _require_two_classes(name, data, "sum_squares_ratio")
        return class_ratios(name, signal_to_noise, data, weights)

    return _rank(dataset, scores, name, backend, progress, seconds_per_value=ONE_PASS_SECONDS)


def sum_squares_ratio(
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    task: str = "auto",
    categorical: ColumnKeys = None,
    ignore: ColumnKeys = None,
    backend: str | None = None,
    progress: Progress = None,
) -> Array:
    """The between-class over the within-class sum of squares of each feature.

    0/0 is 0, and x/0 is infinity. Each feature is scored on the rows where it is present.

    Parameters
    ----------
    X : array, data frame, sparse matrix, path, Dask collection or Dataset
        Numbers, and qualitative columns of at most two levels, which count as 0 and 1.
    y : labels, or a column's name or position
    sample_weight : array of shape (n_rows,), or a column's name or position, optional
        Whole numbers count rows, as if each were repeated so often. Other weights are relative.
    task, categorical, ignore, backend, progress
        As in ``fastmeta.characterize``.

    Returns
    -------
    array of shape (n_features,)

    Examples
    --------
    >>> import fastmeta as fm
    >>> X = [[0, 5], [1, 5], [2, 5], [6, 5], [7, 5], [8, 5]]
    >>> fm.selection.sum_squares_ratio(X, list("aaabbb"))
    array([13.5,  0. ])
    """
    name = "sum_squares_ratio"
    dataset, given = open_weighted(name, X, y, sample_weight, task, categorical, ignore, progress)
    require_classes(dataset, name)

    def scores(data: Summaries) -> Floats:
        return class_ratios(name, between_to_within, *weighed(data, given))

    return _rank(dataset, scores, name, backend, progress, seconds_per_value=ONE_PASS_SECONDS)


def information_gain(
    X: Any,
    y: Any = None,
    *,
    bins: int | None = None,
    adjusted: bool = False,
    sample_weight: Any = None,
    task: str = "auto",
    categorical: ColumnKeys = None,
    ignore: ColumnKeys = None,
    backend: str | None = None,
    progress: Progress = None,
) -> Array:
    """``H(class) - H(class | feature)`` in bits, for features of any kind.

    Numbers are cut into ``bins`` bins of equal frequency, by default the cube root of the rows.
    Missing is a value of its own. A continuous target is cut likewise, into at most 32 bins.

    ``adjusted=True`` takes off the mean score under a shuffled target, down to 0, so that many
    levels are no advantage. The other parameters are ``sum_squares_ratio``'s.

    Examples
    --------
    >>> import fastmeta as fm
    >>> X = {"size": [1.0, 2.0, 8.0, 9.0], "colour": ["red", "blue", "red", "blue"]}
    >>> fm.selection.information_gain(X, list("aabb"))
    array([1., 0.])
    """
    name = "information_gain"
    dataset, given = open_weighted(name, X, y, sample_weight, task, categorical, ignore, progress)

    def scores(data: Summaries) -> Floats:
        found = gains(data, given, bins, with_chance=adjusted)
        return found.adjusted if adjusted else found.information

    return _rank(dataset, scores, name, backend, progress, rereads=True)


def information_value(
    X: Any,
    y: Any = None,
    *,
    bins: int | None = None,
    sample_weight: Any = None,
    task: str = "auto",
    categorical: ColumnKeys = None,
    ignore: ColumnKeys = None,
    backend: str | None = None,
    progress: Progress = None,
) -> Array:
    """``sum((p - q) * ln(p / q))`` over each feature's bins or levels, as in credit scoring.

    p and q are the shares of the two classes that fall in a bin. A class that has no row there gets
    half a row. The bins and the parameters are ``information_gain``'s.

    Examples
    --------
    >>> import fastmeta as fm
    >>> X = {"home": ["own", "own", "own", "rent"] + ["own", "rent", "rent", "rent"]}
    >>> fm.selection.information_value(X, ["good"] * 4 + ["bad"] * 4).round(3)
    array([1.099])
    """
    name = "information_value"
    dataset, given = open_weighted(name, X, y, sample_weight, task, categorical, ignore, progress)
    require_classes(dataset, name)

    def scores(data: Summaries) -> Floats:
        data, weights, n_bins = binned_by_class(data, given, bins)
        _require_two_classes(name, data, "information_gain")
        return information_values(data, weights, n_bins)

    return _rank(dataset, scores, name, backend, progress, rereads=True)


def f_regression(
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    task: str = "auto",
    categorical: ColumnKeys = None,
    ignore: ColumnKeys = None,
    backend: str | None = None,
    progress: Progress = None,
) -> Array:
    """The F statistic of a least squares fit of the target on each feature alone.

    A number is fitted by a line, as in scikit-learn, and a qualitative column by the mean of each
    level. The target is numbers, or two classes. The parameters, and the treatment of missing
    values and zeros, are ``sum_squares_ratio``'s.

    Examples
    --------
    >>> import fastmeta as fm
    >>> X = {"area": [1, 2, 3, 4], "street": ["a", "a", "b", "b"]}
    >>> fm.selection.f_regression(X, [1.5, 2.5, 4.5, 5.5]).round(1)
    array([98., 18.])
    """
    name = "f_regression"
    dataset, given = open_weighted(name, X, y, sample_weight, task, categorical, ignore, progress)

    def scores(data: Summaries) -> Floats:
        return f_statistics(*weighed(data, given))

    return _rank(dataset, scores, name, backend, progress, seconds_per_value=ONE_PASS_SECONDS)


def _require_two_classes(name: str, data: Summaries, instead: str) -> None:
    if (n_classes := data.schema.n_groups) > 2:
        raise Refusal(
            f"{name} compares two classes, but y has {n_classes:,}.",
            f"Use {instead}, or set one class against the rest with y == label.",
            Cause.OVER_TWO_CLASSES,
        )


def _rank(
    dataset: Dataset,
    scores: Callable[[Summaries], Floats],
    name: str,
    backend: str | None,
    progress: Progress,
    **cost: Any,
) -> Array:
    def job(data: Summaries) -> Array:
        found = scores(data)
        return found if dataset._source.device is None else data.backend.xp.asarray(found)

    return compute(dataset, job, name=name, backend=backend, progress=progress, **cost)
