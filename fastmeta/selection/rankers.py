"""Scores of each feature alone, from the engine's summaries. Greater is better."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastmeta.backends import Array
from fastmeta.backends.protocol import moments as fields
from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import Dataset, as_dataset, compute, require_classes, schema_of
from fastmeta.engine.scheduler import Summaries
from fastmeta.errors import Cause, Refusal
from fastmeta.progress import Progress
from fastmeta.summaries.information import information, level_tables
from fastmeta.summaries.moments import Floats, Moments, empty_state, moments
from fastmeta.summaries.quantiles.bins import choose_bins

ONE_PASS_SECONDS = 2e-9  # For each value.


def signal_noise_ratio(
    X: Any,
    y: Any = None,
    *,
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
    dataset = _with_classes(name, X, y, task, categorical, ignore, progress)
    if (n_classes := schema_of(dataset).n_groups) > 2:
        raise Refusal(
            f"{name} compares two classes, but y has {n_classes:,}.",
            "Use sum_squares_ratio, or set one class against the rest with y == label.",
            Cause.OVER_TWO_CLASSES,
        )
    scores = partial(_from_moments, name, _signal_to_noise)
    return _rank(dataset, scores, name, backend, progress, seconds_per_value=ONE_PASS_SECONDS)


def sum_squares_ratio(
    X: Any,
    y: Any = None,
    *,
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
    dataset = _with_classes(name, X, y, task, categorical, ignore, progress)
    scores = partial(_from_moments, name, _between_to_within)
    return _rank(dataset, scores, name, backend, progress, seconds_per_value=ONE_PASS_SECONDS)


def information_gain(
    X: Any,
    y: Any = None,
    *,
    bins: int | None = None,
    task: str = "auto",
    categorical: ColumnKeys = None,
    ignore: ColumnKeys = None,
    backend: str | None = None,
    progress: Progress = None,
) -> Array:
    """``H(class) - H(class | feature)`` in bits, for features of any kind.

    Numbers are cut into ``bins`` bins of equal frequency, by default the cube root of the rows.
    Missing is a value of its own. The other parameters are ``sum_squares_ratio``'s.

    Examples
    --------
    >>> import fastmeta as fm
    >>> X = {"size": [1.0, 2.0, 8.0, 9.0], "colour": ["red", "blue", "red", "blue"]}
    >>> fm.selection.information_gain(X, list("aabb"))
    array([1., 0.])
    """
    name = "information_gain"
    dataset = _with_classes(name, X, y, task, categorical, ignore, progress)
    bits = information.given(bins=choose_bins(bins, dataset.shape[0]))
    return _rank(
        dataset, lambda data: data[bits].mutual_information, name, backend, progress, rereads=True
    )


def _signal_to_noise(moments: Moments) -> Floats:
    signal = abs(moments.class_mean[:, 0] - moments.class_mean[:, -1])
    noise = np.sqrt(_scatter(moments) / np.maximum(moments.class_count - 1, 1)).sum(axis=1)
    return _ratio(signal, noise, moments)


def _between_to_within(moments: Moments) -> Floats:
    between = (moments.class_count * moments.class_offset**2).sum(axis=1)
    return _ratio(between, _scatter(moments).sum(axis=1), moments)


def _scatter(moments: Moments) -> Floats:
    # Compare extremes: rounding can leave a class that is constant with a tiny sum of squares.
    return np.where(moments.class_minimum < moments.class_maximum, moments.class_m2, 0.0)


def _ratio(signal: Floats, noise: Floats, moments: Moments) -> Floats:
    informative = moments.varies & ((moments.class_count > 0).sum(axis=1) > 1) & (signal > 0)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(informative, signal / noise, 0.0)


def _from_moments(name: str, formula: Callable[[Moments], Floats], data: Summaries) -> Floats:
    data.compute([moments, level_tables])
    is_qualitative = data.schema.roles.is_qualitative
    scores = np.empty(len(is_qualitative))
    scores[~is_qualitative] = formula(data[moments])
    if is_qualitative.any():
        scores[is_qualitative] = formula(_as_zero_and_one(name, data))
    return scores


def _as_zero_and_one(name: str, data: Summaries) -> Moments:
    """The moments of the qualitative attributes, from their counts."""
    schema, (counts, offsets) = data.schema, data[level_tables]
    occurs = counts.sum(axis=1) > 0
    occurs[offsets[1:] - 1] = False  # Missing is no level.
    n_levels = np.add.reduceat(occurs, offsets[:-1], dtype=np.int64)
    for column in np.flatnonzero(n_levels > 2)[:1]:
        (title,) = schema.names(schema.roles.qualitative[[column]])
        raise ValueError(
            f"{name} needs numbers, but column {title!r} is qualitative, with {n_levels[column]:,} "
            "levels. Use information_gain, which takes any column, or leave it out."
        )
    size = np.add.reduceat(counts * occurs[:, None], offsets[:-1])
    ones = np.zeros_like(size)
    ones[n_levels == 2] = counts[np.flatnonzero(occurs)[np.cumsum(n_levels)[n_levels == 2] - 1]]
    state = empty_state(schema.n_qualitative, schema.n_groups)
    state[..., fields.COUNT], state[..., fields.MEAN] = size, ones / np.maximum(size, 1)
    state[..., fields.M2] = state[..., fields.MEAN] * (size - ones)
    state[size > 0, fields.MINIMUM] = (ones == size)[size > 0]
    state[size > 0, fields.MAXIMUM] = (ones > 0)[size > 0]
    return Moments(state, np.ones(len(state)))


def _with_classes(
    name: str,
    X: Any,
    y: Any,
    task: str,
    categorical: ColumnKeys,
    ignore: ColumnKeys,
    progress: Progress,
) -> Dataset:
    dataset = as_dataset(X, y, task=task, categorical=categorical, ignore=ignore, progress=progress)
    require_classes(dataset, name)
    return dataset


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
