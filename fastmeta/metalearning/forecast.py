"""The order of the candidates for a table, from its weights on the known data sets."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.metalearning.choice import TIE, Preference
from fastmeta.metalearning.experience import Experience
from fastmeta.summaries.moments import Floats

EVIDENCE = 1.0  # In standard errors of a predicted lead.
CAUTION = 2.0  # In standard errors of a mean loss.


class Forecast(NamedTuple):
    order: NDArray[np.intp]
    """Places among the known candidates, the best first."""
    accuracy_gains: Floats
    shares: Floats
    is_fallback: bool
    """The measures gave no evidence, so the best single candidate leads."""


def by_average(known: Experience, usable: NDArray[np.intp], wish: Preference) -> NDArray[np.intp]:
    """The order that ignores the table. Its first is the best single candidate.

    It is the advice for tables of which nothing is known, so a loss must be shown to be small.
    """
    changes, shares = known.accuracy_gains[:, usable], known.shares[:, usable].mean(axis=0)
    mean, error = changes.mean(axis=0), changes.std(axis=0) / np.sqrt(len(changes))
    tiers = wish.is_harmful(mean - CAUTION * error), wish.is_harmful(mean)
    return np.take(usable, np.lexsort((-wish.gain(mean, shares), *tiers)))


def forecast(
    known: Experience, weights: Floats, measures: Floats, usable: NDArray[np.intp], wish: Preference
) -> Forecast:
    (accuracy,), (shares,) = known.expect(weights[None], measures[None])
    order = wish.order(usable, accuracy, shares)
    single = next(k for k in by_average(known, usable, wish) if not wish.is_harmful(accuracy[k]))
    if len(order) == 1:
        return Forecast(order, accuracy, shares, False)
    leader, rival = order[0], order[1] if order[0] == single else single
    gains, seen = wish.gain(accuracy, shares), known.gains(wish.compactness)
    noise = _standard_error(seen[:, leader] - seen[:, rival], weights)
    if np.ptp(weights) > TIE and gains[leader] - gains[rival] > EVIDENCE * noise:
        return Forecast(order, accuracy, shares, False)
    return Forecast(np.r_[single, order[order != single]], accuracy, shares, True)


def _standard_error(values: Floats, weights: Floats) -> float:
    """Of their weighted mean, from their scatter among the data sets that have weight."""
    variance = np.average((values - weights @ values) ** 2, weights=abs(weights))
    return float(np.sqrt(variance * (weights @ weights)))
