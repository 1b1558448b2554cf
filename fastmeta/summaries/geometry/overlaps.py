"""Where two classes overlap: the range of an attribute that both reach."""

from math import comb

import numpy as np
from numpy.typing import NDArray

from fastmeta.data.source import Schema
from fastmeta.engine.scheduler import Plan, Summaries, need, summary
from fastmeta.summaries.geometry.classes import empty_for_pairs, for_each_pair, members_of
from fastmeta.summaries.moments import Floats, moments
from fastmeta.summaries.rows.points import varying_table


def overlap_seconds(schema: Schema, n_steps: int) -> float:
    n_values = (schema.n_groups - 1) * schema.n_rows * schema.n_quantitative
    return n_steps * (n_values * 2e-9 + comb(schema.n_groups, 2) * 6e-5)


def most_steps(schema: Schema) -> int:
    """Each step uses up an attribute, and some of the rows of a pair."""
    return min(schema.n_quantitative, schema.n_rows // (2 * schema.n_groups) + 1)


@summary
def overlap_volumes(data: Summaries) -> Plan[Floats]:
    """An attribute that is constant over a pair, or absent from a class of it, is left out."""
    stats = yield from need(moments)
    low, high = stats.class_minimum.T * stats.scale, stats.class_maximum.T * stats.scale
    volumes, done = empty_for_pairs(data), 0
    for own in range(len(low) - 1):
        lows, highs = low[own + 1 :], high[own + 1 :]
        shared = np.minimum(highs, high[own]) - np.maximum(lows, low[own])
        whole = np.maximum(highs, high[own]) - np.minimum(lows, low[own])
        counts = np.isfinite(shared) & (whole > 0)
        shares = np.divide(shared.clip(0), whole, out=np.ones(whole.shape), where=counts)
        volumes[done : done + len(lows)] = shares.prod(axis=1)
        done += len(lows)
    return volumes


@summary
def numbers_by_class(data: Summaries) -> Plan[list[Floats]]:
    """Host arrays (quantitative attributes that vary, rows)."""
    table = yield from need(varying_table)
    numbers = data.backend.to_host(table.values).T[~table.is_qualitative]
    return [numbers.take(members, axis=1) for members in members_of(table.labels)]


def ranges_of(numbers: Floats) -> Floats:
    """(attributes, 2), or NaN without a value."""
    return np.stack([np.fmin.reduce(numbers, axis=1), np.fmax.reduce(numbers, axis=1)], axis=1)


def beyond(numbers: Floats, ranges: Floats) -> NDArray[np.bool_]:
    """A gap never is."""
    return (numbers < ranges[:, :1]) | (numbers > ranges[:, 1:])


def _share_left(a: Floats, b: Floats, n_steps: int) -> float:
    """Rows are removed, and attributes used up, by turning them into gaps."""
    pair, n_left = (a.copy(), b.copy()), np.array([a.shape[1], b.shape[1]])
    for _ in range(min(n_steps, len(a))):
        if not n_left.all():
            return 0.0
        outside = beyond(pair[0], ranges_of(pair[1])), beyond(pair[1], ranges_of(pair[0]))
        counts = np.array(
            [np.bitwise_count(np.packbits(own, axis=1)).sum(axis=1, dtype=int) for own in outside]
        )
        if not counts[:, best := counts.sum(axis=0).argmax()].any():
            break
        n_left -= counts[:, best]
        for numbers, own in zip(pair, outside, strict=True):
            numbers[:, own[best]] = numbers[best] = np.nan
    return float(n_left.sum() / (a.shape[1] + b.shape[1]))


@summary
def overlapping_rows(data: Summaries, collective: bool) -> Plan[Floats]:
    """The share of each pair's rows that its best attribute, or all in turn, cannot tell apart."""
    classes, schema = (yield from need(numbers_by_class)), data.schema
    n_steps = schema.n_quantitative if collective else 1
    seconds = overlap_seconds(schema, most_steps(schema) if collective else 1)
    return for_each_pair(data, lambda a, b: _share_left(classes[a], classes[b], n_steps), seconds)
