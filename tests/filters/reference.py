"""Slow, obvious versions of the filters. A table is a list of columns, and None is missing."""

import math
from collections import Counter, defaultdict
from itertools import combinations, product

import numpy as np

from tests.measures.reference import discretize


def is_nominal(column):
    return any(isinstance(value, str) for value in column)


def binned(column, bins):
    return list(column) if is_nominal(column) else discretize(list(column), bins)


def entropy(*columns):
    n = len(columns[0])
    return -sum(c / n * math.log2(c / n) for c in Counter(zip(*columns, strict=True)).values())


def information(a, b):
    return entropy(a) + entropy(b) - entropy(a, b)


def uncertainty(a, b):
    return 2 * information(a, b) / ((entropy(a) + entropy(b)) or 1)


def merit(columns, y, subset):
    relevance = sum(uncertainty(columns[k], y) for k in subset)
    redundancy = sum(uncertainty(columns[j], columns[k]) for j, k in combinations(subset, 2))
    return round(relevance / math.sqrt(len(subset) + 2 * redundancy), 12)


def cfs(columns, y, patience):
    """Best-first search with plain open and closed lists."""
    waiting, seen, best, stale = {frozenset(): 0}, set(), (-1, None), 0
    while waiting and stale < patience:
        parent = max(waiting, key=waiting.get)
        del waiting[parent]
        stale += 1
        for child in (parent | {k} for k in range(len(columns)) if k not in parent):
            if child not in seen:
                seen.add(child)
                waiting[child] = merit(columns, y, child)
                if waiting[child] > best[0]:
                    best, stale = (waiting[child], sorted(child)), 0
    return best


def mrmr(columns, y, k, scheme):
    chosen = []

    def score(j):
        relevance = information(columns[j], y)
        if len(set(columns[j])) == 1:
            return -math.inf
        if not chosen:
            return round(relevance, 9)
        mean = np.mean([information(columns[j], columns[other]) for other in chosen])
        return round(relevance - mean if scheme == "difference" else relevance / (mean + 1e-4), 9)

    while len(chosen) < k:
        chosen.append(max((j for j in range(len(columns)) if j not in chosen), key=score))
    return chosen


def inconsistent(columns, y, subset):
    groups = defaultdict(Counter)
    for row, label in enumerate(y):
        groups[tuple(columns[k][row] for k in subset)][label] += 1
    return sum(group.total() - max(group.values()) for group in groups.values())


def smallest_consistent(columns, y, slack=0):
    """By trying every subset."""
    every = range(len(columns))
    goal = inconsistent(columns, y, every) + slack
    for size in range(1, len(columns) + 1):
        count, subset = min((inconsistent(columns, y, s), s) for s in combinations(every, size))
        if count <= goal:
            return list(subset)


def greedy_consistent(columns, y):
    """The search at depth 1: add the best feature until consistent, then drop the needless."""
    every, chosen = range(len(columns)), []
    goal = inconsistent(columns, y, every)

    def rank(k):
        own = [columns[j] for j in (*chosen, k)]
        count, doubt = inconsistent(columns, y, [*chosen, k]), entropy(y, *own) - entropy(*own)
        return count, 0 if count <= goal else round(doubt, 9) if splits(k) else math.inf

    def splits(k):
        groups = defaultdict(list)
        for row in range(len(y)):
            groups[tuple(columns[j][row] for j in chosen)].append(row)
        mixed = [rows for rows in groups.values() if len({y[row] for row in rows}) > 1]
        return any(len({columns[k][row] for row in rows}) > 1 for rows in mixed)

    while inconsistent(columns, y, chosen) > goal:
        chosen.append(min(every, key=rank))
    for k in list(chosen):
        rest = [j for j in chosen if j != k]
        if rest and inconsistent(columns, y, rest) <= goal:
            chosen = rest
    return chosen or [0]


def _differences(column):
    """(rows, rows), NaN where either is missing."""
    absent = np.array([value is None for value in column])
    if is_nominal(column):
        gaps = np.array([[float(a != b) for a in column] for b in column])
    else:
        values = np.array([np.nan if value is None else value for value in column])
        span = 1 if absent.all() else np.ptp(values[~absent]) or 1
        gaps = abs(values[:, None] - values) / span
    return np.where(absent[:, None] | absent, np.nan, gaps)


def relieff(columns, y, k):
    y, gaps = np.array(y), np.stack([*map(_differences, columns)], axis=2)
    shared = (~np.isnan(gaps)).sum(axis=2)
    distances = np.where(shared, np.nansum(gaps, axis=2) / np.maximum(shared, 1), 1).round(10)
    scores = np.zeros(len(columns))
    for row, label in ((row, label) for row in range(len(y)) for label in set(y)):
        others = [j for j in np.flatnonzero(y == label) if j != row]
        if not others:
            continue
        near, places = distances[row, others], min(k, len(others))
        last = np.sort(near)[places - 1]
        weights = (near < last) + (near == last) * (places - sum(near < last)) / sum(near == last)
        present = weights @ ~np.isnan(gaps[row, others])
        mean = weights @ np.nan_to_num(gaps[row, others]) / np.where(present, present, 1)
        scores += mean * (-1 if label == y[row] else sum(y == label) / sum(y != y[row]))
    return scores / len(y)


def eliminate(n_columns, dimension):
    """The columns from the last to be dropped. ``dimension`` takes a list of them."""
    left, dropped = list(range(n_columns)), []
    while len(left) > 1:
        now = dimension(left)
        change = {k: abs(dimension([j for j in left if j != k]) - now) for k in reversed(left)}
        dropped.append(min(change, key=lambda k, change=change: round(change[k], 9)))
        left.remove(dropped[-1])
    return left + dropped[::-1]


def rrelieff(columns, y, k, weights=None):
    """Figure 3 of Robnik-Šikonja and Kononenko (2003), in which neighbours count alike."""
    weights = np.ones(len(y)) if weights is None else weights
    gaps, of_target = np.stack([*map(_differences, columns)], axis=2), _differences(list(y))
    shared = (~np.isnan(gaps)).sum(axis=2)
    distances = np.where(shared, np.nansum(gaps, axis=2) / np.maximum(shared, 1), 1).round(10)
    m, n_dc, n_da, n_dcda = np.zeros((4, len(columns)))
    for row in range(len(y)):
        others = np.delete(np.arange(len(y)), row)
        near, places = distances[row, others], min(k, len(others))
        last = np.sort(near)[places - 1]
        shares = (near < last) + (near == last) * (places - sum(near < last)) / sum(near == last)
        shares = shares * weights[others]
        for other, share in zip(others, shares / shares.sum(), strict=True):
            d = weights[row] * share * ~np.isnan(gaps[row, other])
            m += d
            n_dc += d * of_target[row, other]
            n_da += d * np.nan_to_num(gaps[row, other])
            n_dcda += d * of_target[row, other] * np.nan_to_num(gaps[row, other])

    def ratio(a, b):
        return np.divide(a, b, out=np.zeros(len(a)), where=b > 1e-12)

    return ratio(n_dcda, n_dc) - ratio(n_da - n_dcda, m - n_dc)


def expected_information(a, b):
    """Equation 24 of Vinh, Epps and Bailey (2010), in exact arithmetic but for the logarithm."""
    n, total = len(a), 0.0
    for size, other in product(Counter(a).values(), Counter(b).values()):
        for count in range(max(size + other - n, 1), min(size, other) + 1):
            ways = math.comb(size, count) * math.comb(n - size, other - count)
            total += ways / math.comb(n, other) * count / n * math.log2(n * count / size / other)
    return total


def adjusted_information(a, b):
    return max(information(a, b) - expected_information(a, b), 0)


def information_value(column, y):
    total = 0.0
    for level in set(column):
        inside = Counter(label for value, label in zip(column, y, strict=True) if value == level)
        p, q = ((inside[label] or 0.5) / y.count(label) for label in set(y))
        total += (p - q) * math.log(p / q)
    return total
