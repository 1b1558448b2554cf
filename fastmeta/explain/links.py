"""From the scale of a model's margins to that of its predictions.

Values that add up to a change of margin are multiplied by the link's mean slope over that change.
Each slope is written with logarithmic means, which do not cancel where the change is small.
"""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array

LINKS: Final = "identity", "exp", "logistic", "softmax", "square"
"""Inverse links, strictly speaking. "square" keeps the sign."""


def predictions(link: str, margins: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of (outputs, rows) margins."""
    if link == "identity":
        return margins
    if link == "square":
        return margins * np.abs(margins)
    with np.errstate(under="ignore"):
        predicted: NDArray[np.float64] = np.exp(_log_predictions(np, link, margins))
    return predicted


def rescale(xp: Any, link: str, start: Array, n_columns: int, values: Array) -> None:
    """Make (rows, terms, outputs) values that lead on from the (outputs, 1) margins ``start`` add
    up to the change in prediction. A term past the columns is a pair, and counts twice.
    """
    terms = values.T
    end = start + terms[:, :n_columns].sum(axis=1)
    if terms.shape[1] > n_columns:
        end += 2 * terms[:, n_columns:].sum(axis=1)
    with np.errstate(under="ignore"):
        if link == "square":
            size = xp.maximum(xp.abs(start) + xp.abs(end), np.finfo(float).tiny)
            slope = size - 2 * xp.maximum(-start * end, 0) / size
        else:
            slope = _mean_prediction(xp, link, start, end)
        if link == "logistic":
            other = _mean_prediction(xp, link, -start, -end)
            slope = slope * other / (slope + other)
        elif link == "softmax":
            # What raises every margin alike changes no probability.
            terms -= (terms * (slope / slope.sum(axis=0))[:, None]).sum(axis=0)
        terms *= slope[:, None]


def _log_predictions(xp: Any, link: str, margins: Array) -> Array:
    if link == "logistic":
        return xp.minimum(margins, 0) - xp.log1p(xp.exp(-xp.abs(margins)))
    if link == "softmax":
        lowered = margins - margins.max(axis=0)
        return lowered - xp.log(xp.exp(lowered).sum(axis=0))
    return margins


def _mean_prediction(xp: Any, link: str, start: Array, end: Array) -> Array:
    """The logarithmic mean of the two predictions: (p - q) / (log p - log q)."""
    first, last = _log_predictions(xp, link, start), _log_predictions(xp, link, end)
    gap = xp.maximum(xp.abs(last - first), 1e-100)
    return xp.exp(xp.maximum(first, last)) * (-xp.expm1(-gap) / gap)
