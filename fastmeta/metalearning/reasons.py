"""Why a candidate leads, and whether the table is like any that are known."""

from typing import NamedTuple

import numpy as np

from fastmeta.metalearning.choice import Preference
from fastmeta.metalearning.experience import Experience
from fastmeta.summaries.moments import Floats

LISTED = 3
SUBSTITUTES = (0.1, 0.3, 0.5, 0.7, 0.9)
MARGIN = 0.25  # How far past the known range a measure may lie, as a share of that range.
MIN_FAMILIES = 5


class Similar(NamedTuple):
    name: str
    weight: float
    """Its part in the prediction."""
    best: str
    """The candidate that did best on it."""


class Driver(NamedTuple):
    measure: str
    value: float
    percentile: float
    """Among the known data sets."""
    effect: float
    """How much of the leader's advantage over the mean candidate goes with this value."""


def similar_sets(
    known: Experience, measures: Floats, weights: Floats, wish: Preference
) -> tuple[Similar, ...]:
    order = np.lexsort((known.distances(measures[None])[0], -weights))[:LISTED]

    def best(k: int) -> str:
        places = np.flatnonzero(known.applied[k])
        order = wish.order(places, known.accuracy_gains[k], known.shares[k])
        return known.candidates[int(order[0])]

    return tuple(Similar(str(known.names[k]), float(weights[k]), best(k)) for k in order)


def variations(known: Experience, measures: Floats) -> Floats:
    """The table's measures, each replaced in turn by a few values that known data sets have."""
    varied = np.tile(measures, (len(known.keys), len(SUBSTITUTES), 1))
    for place, column in enumerate(known.measures.T):
        if len(defined := column[~np.isnan(column)]) and not np.isnan(measures[place]):
            varied[place, :, place] = np.quantile(defined, SUBSTITUTES, method="nearest")
    return varied.reshape(-1, len(known.keys))


def drivers(known: Experience, measures: Floats, leads: Floats) -> tuple[Driver, ...]:
    """``leads`` is the leader's advantage on the table, and then on its ``variations``."""
    effects = leads[0] - leads[1:].reshape(len(known.keys), -1).mean(axis=1)
    percentiles = 100 * known.ranks(measures[None])[0]
    return tuple(
        Driver(known.keys[k], float(measures[k]), float(percentiles[k]), float(effects[k]))
        for k in np.argsort(-effects, kind="stable")[:LISTED]
        if effects[k] > 1e-9
    )


def unfamiliarity(known: Experience, measures: Floats) -> str | None:
    """What sets the table apart from all known data sets, if anything does."""
    if (n_families := len(set(known.families))) < MIN_FAMILIES:
        return f"the knowledge base has only {n_families} of the {MIN_FAMILIES} families it needs"
    far = []
    for name, value, column in zip(known.keys, measures, known.measures.T, strict=True):
        column = column[np.isfinite(column)]
        if np.isfinite(value) and column.any():
            # Logarithmic for large values, since most measures span orders of magnitude.
            unit, low, high = np.median(abs(column[column != 0])), column.min(), column.max()
            at, bottom, top = np.arcsinh(np.array([value, low, high]) / unit)
            if max(bottom - at, at - top) > MARGIN * (top - bottom):
                far.append(f"{name} is {figure(value)} (known: {figure(low)} to {figure(high)})")
    if far:
        return "; ".join(far[:LISTED]) + f"; and {len(far) - LISTED} more" * (len(far) > LISTED)
    unrelated = known.families[:, None] != known.families
    loneliest = np.where(unrelated, known.distances(known.measures), np.inf).min(axis=1).max()
    if known.distances(measures[None]).min() > loneliest:
        return "it is further from every known data set than any of them is from the rest"
    return None


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"
