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
    return n_steps * (n_values * 1e-9 + comb(schema.n_groups, 2) * 6e-5)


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
    """Host arrays (rows, quantitative attributes that vary)."""
    table = yield from need(varying_table)
    numbers = data.backend.to_host(table.values)[:, ~table.is_qualitative]
    return [numbers[members] for members in members_of(table.labels)]


def outside_overlap(a: Floats, b: Floats) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """For each value of two classes, whether it is beyond the other's range. A gap never is."""
    low = np.maximum(np.fmin.reduce(a), np.fmin.reduce(b))
    high = np.minimum(np.fmax.reduce(a), np.fmax.reduce(b))
    return (a < low) | (a > high), (b < low) | (b > high)


def _share_left(a: Floats, b: Floats, n_steps: int) -> float:
    n_rows, unused = len(a) + len(b), np.ones(a.shape[1], bool)
    for _ in range(min(n_steps, len(unused))):
        if not (len(a) and len(b)):
            return 0.0
        outside = outside_overlap(a, b)
        counts = (outside[0].sum(axis=0) + outside[1].sum(axis=0)) * unused
        if not counts[best := counts.argmax()]:
            break
        a, b, unused[best] = a[~outside[0][:, best]], b[~outside[1][:, best]], False
    return (len(a) + len(b)) / n_rows


@summary
def overlapping_rows(data: Summaries, collective: bool) -> Plan[Floats]:
    """The share of each pair's rows that its best attribute, or all in turn, cannot tell apart."""
    classes, schema = (yield from need(numbers_by_class)), data.schema
    n_steps = schema.n_quantitative if collective else 1
    seconds = overlap_seconds(schema, most_steps(schema) if collective else 1)
    return for_each_pair(data, lambda a, b: _share_left(classes[a], classes[b], n_steps), seconds)
