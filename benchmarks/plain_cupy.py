"""The work as a CuPy user would write it, for complete numeric tables with classes.

It borrows ``reduce_columns``: a plain ``sum(axis=0)`` leaves the card idle, and would flatter us.
"""

import math
from itertools import combinations

import numpy as np

from fastmeta.backends.cuda.library import xp
from fastmeta.backends.reductions import reduce_columns
from fastmeta.summaries.boxes.complete import CompleteRows
from fastmeta.summaries.boxes.fit import BoxCurve, fit_dimension
from fastmeta.summaries.quantiles.bins import choose_bins


def characterize(X, y):
    """All that take work; the others are arithmetic on these, or counts."""
    n_rows, n_columns = X.shape
    class_counts = xp.bincount(y)
    groups = [X[y == label] for label in range(len(class_counts))]
    mean = _mean(X)
    centred = X - mean
    covariance = centred.T @ centred / (n_rows - 1)
    std = xp.sqrt(xp.diagonal(covariance))
    centred *= centred
    kurtosis = _mean(centred * centred) / std**4
    del centred
    r = covariance / xp.outer(std, std)
    median, tables = _medians_and_tables(X, y, len(groups))
    attribute_entropy = _entropy(tables.sum(axis=2)).mean()
    measures = {
        "mean_asymmetry": (3 * (mean - median) / std).mean(),
        "mean_kurtosis": kurtosis.mean(),
        "mean_correlation": (r.sum() - n_columns) / (n_columns * (n_columns - 1)),
        "mean_variation": (std / mean).mean(),
        "class_entropy": _entropy(class_counts),
        "mean_attribute_entropy": attribute_entropy,
        "mean_conditional_entropy": _entropy(tables.reshape(n_columns, -1)).mean()
        - attribute_entropy,
        "fisher_discriminant": _fisher(groups, mean),
        "overlap_volume": overlap_volume(groups),
        "fractal_dimension": _dimension(X),
    }
    return {name: float(value) for name, value in measures.items()}


def _mean(X):
    return reduce_columns(X, dtype=np.float64) / len(X)


def _extremes(X):
    return xp.stack([reduce_columns(X, "min"), reduce_columns(X, "max")]).astype(np.float64)


def _medians_and_tables(X, y, n_classes):
    # A column at a time: CuPy's sort is a radix sort in one dimension only.
    n_rows, bins = len(X), choose_bins(None, len(X))
    ranks = xp.arange(1, bins + 1) * (n_rows - 1) // bins
    medians, tables = [], []
    for column in xp.ascontiguousarray(X.T):
        ascending = xp.sort(column)
        medians.append(ascending[(n_rows - 1) // 2 : n_rows // 2 + 1].mean(dtype=np.float64))
        edges, after = ascending[ranks[:-1]], ascending[ranks[1:]]
        edges = xp.where(edges == after, xp.nextafter(edges, xp.full_like(edges, -np.inf)), edges)
        cells = xp.searchsorted(edges, column) * n_classes + y
        tables.append(xp.bincount(cells, minlength=bins * n_classes).reshape(bins, n_classes))
    return xp.stack(medians), xp.stack(tables)


def _dimension(X):
    rows = CompleteRows(len(X), None, None, None)
    return fit_dimension(BoxCurve(box_curve(X), len(X), rows)).dimension


def _entropy(counts):
    shares = counts / counts.sum(axis=-1, keepdims=True)
    return -(shares * xp.log2(xp.where(shares > 0, shares, 1.0))).sum(axis=-1)


def _fisher(groups, mean):
    between = within = 0
    for group in groups:
        class_mean = _mean(group)
        between += len(group) * abs(class_mean - mean)
        within += reduce_columns(abs(group - class_mean))
    return (between / within).max()


def overlap_volume(groups):
    boxes = [_extremes(group) for group in groups]
    total = 0
    for a, b in combinations(boxes, 2):
        inner, outer = xp.maximum(a, b), xp.minimum(a, b)
        total += (xp.maximum(outer[1] - inner[0], 0) / (inner[1] - outer[0])).prod()
    return float(total)


def box_curve(X):
    """S2 at each level until every row is alone, for a table without duplicate rows."""
    low, high = _extremes(X)
    unit = (X - low) / (high - low) * (1 - 2.0**-20)
    salts = xp.asarray(np.random.default_rng(0).integers(2**64, size=X.shape[1], dtype=np.uint64))
    s2 = [len(X) ** 2]
    while s2[-1] > len(X):
        keys = ((unit * math.ldexp(1, len(s2))).astype(np.uint64) * salts).sum(axis=1)
        s2.append(int((xp.unique(keys, return_counts=True)[1] ** 2).sum()))
    return s2


def gaussian_gram(X, sigma):
    """In place, so that there is one matrix and no more passes over it than need be."""
    scaled = X * np.float32(1 / sigma)
    halves = (scaled * scaled).sum(axis=1) / 2
    matrix = scaled @ scaled.T
    matrix -= halves[:, None]
    matrix -= halves
    return xp.exp(matrix, out=matrix)
