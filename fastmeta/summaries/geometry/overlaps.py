"""Where two classes overlap: the range of an attribute that both reach."""

from math import comb

import numpy as np

from fastmeta.backends.cpu.class_pairs import remove_separated
from fastmeta.data.source import Schema
from fastmeta.data.values import Indices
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
def numbers_and_classes(data: Summaries) -> Plan[tuple[Floats, list[Indices]]]:
    """On the host: (rows, quantitative attributes that vary), and each class's rows."""
    table = yield from need(varying_table)
    numbers = data.backend.to_host(table.values).compress(~table.is_qualitative, axis=1)
    return np.ascontiguousarray(numbers), members_of(table.labels)


def _share_left(numbers: Floats, a: Indices, b: Indices, n_steps: int) -> float:
    unused, n_rows = np.ones(numbers.shape[1], bool), len(a) + len(b)
    for _ in range(min(n_steps, len(unused))):
        if not (len(a) and len(b)):
            return 0.0
        n_before = len(a) + len(b)
        a, b = remove_separated(numbers, a, b, unused)
        if len(a) + len(b) == n_before:
            break
    return (len(a) + len(b)) / n_rows


@summary
def overlapping_rows(data: Summaries, collective: bool) -> Plan[Floats]:
    """The share of each pair's rows that its best attribute, or all in turn, cannot tell apart."""
    (numbers, rows), schema = (yield from need(numbers_and_classes)), data.schema
    n_steps = schema.n_quantitative if collective else 1
    seconds = overlap_seconds(schema, most_steps(schema) if collective else 1)
    return for_each_pair(
        data, lambda a, b: _share_left(numbers, rows[a], rows[b], n_steps), seconds
    )
