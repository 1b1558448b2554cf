"""The rankers' formulas that need only moments. 0/0 is 0, and x/0 is infinity."""

from collections.abc import Callable
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.protocol import comoments as weighted
from fastmeta.backends.protocol import moments as fields
from fastmeta.engine.scheduler import Summaries
from fastmeta.errors import Cause, Refusal
from fastmeta.summaries.entries.table import is_sparse
from fastmeta.summaries.information import level_tables
from fastmeta.summaries.moments import Floats, Moments, empty_state, moments
from fastmeta.summaries.relabelling import row_targets, with_responses
from fastmeta.summaries.weighted.comoments import (
    Comoments,
    code_comoments,
    comoments,
    responses_by_level,
)
from fastmeta.summaries.weighted.weights import Weights

ROUNDING = 1e-14  # A smaller share of the variance is none.


def signal_to_noise(moments: Moments) -> Floats:
    signal = abs(moments.class_mean[:, 0] - moments.class_mean[:, -1])
    freedom = np.where(moments.class_count > 1, moments.class_count - 1, 1.0)
    noise = np.sqrt(_scatter(moments) / freedom).sum(axis=1)
    return _ratio(signal, noise, moments)


def between_to_within(moments: Moments) -> Floats:
    between = (moments.class_count * moments.class_offset**2).sum(axis=1)
    return _ratio(between, _scatter(moments).sum(axis=1), moments)


def _scatter(moments: Moments) -> Floats:
    # Compare extremes: rounding can leave a class that is constant with a tiny sum of squares.
    return np.where(moments.class_minimum < moments.class_maximum, moments.class_m2, 0.0)


def _ratio(signal: Floats, noise: Floats, moments: Moments) -> Floats:
    informative = moments.varies & ((moments.class_count > 0).sum(axis=1) > 1) & (signal > 0)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(informative, signal / noise, 0.0)


def class_ratios(
    name: str, formula: Callable[[Moments], Floats], data: Summaries, weights: Weights | None
) -> Floats:
    is_qualitative = data.schema.roles.is_qualitative
    if weights is None:
        data.compute([moments, level_tables])
        of_numbers = data[moments]
        of_levels = _as_zero_and_one(data) if is_qualitative.any() else None
    else:
        wanted = comoments.given(weights=weights), code_comoments.given(weights=weights)
        data.compute([*wanted, level_tables])
        # A class's own deviation goes by the rows that this class counts as.
        by_class = formula is signal_to_noise
        of_numbers, of_levels = (
            data[own].moments(data[own].row_weight(weights.are_counts, by_class=by_class))
            for own in wanted
        )
    _require_two_levels(name, data)
    scores = np.empty(len(is_qualitative))
    scores[~is_qualitative] = formula(of_numbers)
    if of_levels is not None:
        scores[is_qualitative] = formula(of_levels)
    return scores


def occurring_levels(data: Summaries) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
    """Which lines of ``level_tables`` occur, and how many of each qualitative attribute."""
    counts, offsets = data[level_tables]
    occurs = counts.sum(axis=1) > 0
    occurs[offsets[1:] - 1] = False  # Missing is no level.
    return occurs, np.diff(np.r_[0, occurs.cumsum()][offsets])


def _require_two_levels(name: str, data: Summaries) -> None:
    n_levels = occurring_levels(data)[1]
    for column in np.flatnonzero(n_levels > 2)[:1]:
        (title,) = data.schema.names(data.schema.roles.qualitative[[column]])
        raise Refusal(
            f"{name} needs numbers, but column {title!r} is qualitative, with {n_levels[column]:,} "
            "levels.",
            "Use information_gain, which takes any column, or leave it out.",
            Cause.OVER_TWO_LEVELS,
        )


def _as_zero_and_one(data: Summaries) -> Moments:
    """The moments of the qualitative attributes, from their counts."""
    schema, (counts, offsets) = data.schema, data[level_tables]
    occurs, n_levels = occurring_levels(data)
    size = np.add.reduceat(counts * occurs[:, None], offsets[:-1])
    ones = np.zeros_like(size)
    ones[n_levels == 2] = counts[np.flatnonzero(occurs)[np.cumsum(n_levels)[n_levels == 2] - 1]]
    state = empty_state(schema.n_qualitative, schema.n_groups)
    state[..., fields.COUNT], state[..., fields.MEAN] = size, ones / np.maximum(size, 1)
    state[..., fields.M2] = state[..., fields.MEAN] * (size - ones)
    state[size > 0, fields.MINIMUM] = (ones == size)[size > 0]
    state[size > 0, fields.MAXIMUM] = (ones > 0)[size > 0]
    return Moments(state, np.ones(len(state)))


def f_statistics(data: Summaries, weights: Weights | None) -> Floats:
    """Of the least squares fit on each attribute, or on the indicators of its levels."""
    data, is_qualitative = _with_unit_responses(data), data.schema.roles.is_qualitative
    are_counts, by_entries = weights is None or weights.are_counts, is_sparse(data, flags=True)
    of_numbers = comoments.given(weights=weights)
    of_levels = (code_comoments if by_entries else responses_by_level).given(weights=weights)
    data.compute([of_numbers, of_levels])
    scores = np.empty(len(is_qualitative))
    scores[~is_qualitative] = _of_lines(data[of_numbers], are_counts)
    if by_entries:
        scores[is_qualitative] = _of_lines(data[code_comoments.given(weights=weights)], are_counts)
    else:
        by_level = data[responses_by_level.given(weights=weights)]
        scores[is_qualitative] = [_of_level_means(own, are_counts) for own in by_level]
    return scores


def _with_unit_responses(data: Summaries) -> Summaries:
    """The target as numbers within [-1, 1] about their mean, whose squares are safe."""
    (labels, responses), classes = data[row_targets], data.schema.target.classes
    if responses is None and all(isinstance(label, Real) for label in classes):
        responses = np.array(classes, np.float64)[labels]
    elif responses is None and len(classes) <= 2:
        responses = labels.astype(np.float64)
    elif responses is None:
        raise Refusal(
            f"f_regression needs a target of numbers, but y has {len(classes):,} classes.",
            "Use sum_squares_ratio or information_gain.",
        )
    halves = np.where(labels >= 0, responses / 2, np.nan)  # A whole range may overflow.
    low, high = np.nanmin(halves), np.nanmax(halves)
    shares = (halves - low) / (high - low or 1.0)
    return with_responses(data, shares - np.nanmean(shares))


def _of_lines(found: Comoments, are_counts: bool) -> Floats:
    totals = found.moments(found.row_weight(are_counts))
    m2, product = found[weighted.M2][:, 0], found[weighted.PRODUCT][:, 0]
    explained = product / np.where(totals.varies, m2, np.inf) * product
    return _f(explained, found[weighted.RESPONSE_M2][:, 0], 1, totals.count - 2)


def _of_level_means(found: Comoments, are_counts: bool) -> float:
    if (n_levels := int(np.count_nonzero(found[weighted.COUNT]))) < 2:
        return 0.0
    totals = found.moments(found.row_weight(are_counts))
    explained = (totals.class_count * totals.class_offset**2).sum(axis=1) * totals.varies
    return float(_f(explained, totals.m2, n_levels - 1, totals.count - n_levels)[0])


def _f(explained: Floats, total: Floats, n_terms: int, freedom: Floats) -> Floats:
    residual = np.where(total - explained > ROUNDING * total, total - explained, 0.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = (explained / n_terms) / (residual / freedom)
    return np.where((explained > 0) & (total > 0) & (freedom > 1e-9), scores, 0.0)
