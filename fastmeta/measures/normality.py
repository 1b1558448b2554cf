"""Which attributes a test takes for Gaussian."""

import numpy as np
from numpy.typing import NDArray

from fastmeta.options import check_choice, check_number
from fastmeta.summaries.moments import Floats


def _shapiro_wilk(ascending: Floats) -> Floats:
    """By Royston's (1992) approximations. SciPy's takes one column at a time."""
    from scipy.special import ndtr, ndtri

    n = ascending.shape[1]
    if n == 3:
        w = (ascending[:, 2] - ascending[:, 0]) ** 2 / 4
        return np.asarray(6 / np.pi * np.arcsin(np.sqrt(np.minimum(w, 1))) - 2)
    scores = ndtri((np.arange(1, n + 1) - 3 / 8) / (n + 1 / 4))
    corrections = [
        np.polyval([-3.582633, 5.682633, -1.752461, -0.293762, 0.042981, 0], n**-0.5),
        np.polyval([-2.706056, 4.434685, -2.071190, -0.147981, 0.221157, 0], n**-0.5),
    ][n <= 5 :]
    k = len(corrections)
    ends = scores[-k:] / np.linalg.norm(scores) + corrections
    inner = scores[k:-k] * np.sqrt(1 - 2 * ends @ ends) / np.linalg.norm(scores[k:-k])
    w = (ascending @ np.concatenate([-ends[::-1], inner, ends])) ** 2 / (n - 1)
    statistic = np.log(np.maximum(1 - w, 1e-300))
    if n <= 11:
        statistic = -np.log(np.maximum(0.459 * n - 2.273 - statistic, 1e-300))
        mean = np.polyval([-0.0006714, 0.025054, -0.39978, 0.5440], n)
        log_sd = np.polyval([-0.0020322, 0.062767, -0.77857, 1.3822], n)
    else:
        mean = np.polyval([0.0038915, -0.083751, -0.31082, -1.5861], np.log(n))
        log_sd = np.polyval([0.0030302, -0.082676, -0.4803], np.log(n))
    return np.asarray(ndtr((mean - statistic) / np.exp(log_sd)))


def _dagostino_pearson(ascending: Floats) -> Floats:
    from scipy.stats import normaltest

    if ascending.shape[1] < 8:
        return np.zeros(len(ascending))
    return np.asarray(normaltest(ascending, axis=1).pvalue)


def _anderson_darling(ascending: Floats) -> Floats:
    """With D'Agostino and Stephens's (1986) approximation of the tail."""
    from scipy.special import log_ndtr

    n = ascending.shape[1]
    tails = log_ndtr(ascending) + log_ndtr(-ascending[:, ::-1])
    a = np.minimum((-n - tails @ np.arange(1, 2 * n, 2) / n) * (1 + 0.75 / n + 2.25 / n**2), 100)
    pieces = [
        1 - np.exp(-13.436 + 101.14 * a - 223.73 * a**2),
        1 - np.exp(-8.318 + 42.796 * a - 59.938 * a**2),
        np.exp(0.9177 - 4.279 * a - 1.38 * a**2),
    ]
    tail = np.exp(1.2937 - 5.709 * a + 0.0186 * a**2)
    return np.asarray(np.select([a < 0.2, a < 0.34, a < 0.6], pieces, tail))


TESTS = {
    "shapiro-wilk": _shapiro_wilk,
    "dagostino-pearson": _dagostino_pearson,
    "anderson-darling": _anderson_darling,
}
"""Each gives the p-values of standardised, sorted lines."""


def looks_normal(columns: Floats, method: str, threshold: float, failure: str) -> NDArray[np.bool_]:
    """Under "all" tests, one pass is enough unless ``failure`` is "hard". A constant fails."""
    names = TESTS if check_choice("method", method, [*TESTS, "all"]) == "all" else [method]
    combine = np.all if check_choice("failure", failure, ("soft", "hard")) == "hard" else np.any
    check_number("threshold", threshold, least=0, most=1)
    ascending = np.sort(np.where(np.isfinite(columns), columns, np.nan), axis=1)
    counts = np.count_nonzero(ascending == ascending, axis=1)
    passed = np.zeros(len(columns), bool)
    for n in np.unique(counts[counts >= 3]).tolist():
        lines = np.flatnonzero((counts == n) & (ascending[:, 0] < ascending[:, n - 1]))
        own = ascending[lines, :n] / 2 - ascending[lines, :1] / 2
        own /= own[:, -1:]
        own = (own - own.mean(axis=1, keepdims=True)) / own.std(axis=1, ddof=1, keepdims=True)
        passed[lines] = combine([TESTS[name](own) > threshold for name in names], axis=0)
    return passed
