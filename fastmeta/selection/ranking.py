"""From a method to scores, and from scores to the features that are kept."""

import inspect
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.devices import to_host
from fastmeta.data.roles import ColumnKeys, find_columns
from fastmeta.engine.dataset import Dataset, compute, schema_of
from fastmeta.errors import first_few, warn
from fastmeta.options import check_count, check_number
from fastmeta.selection.gains import Gains, gains
from fastmeta.selection.rankers import (
    f_regression,
    information_gain,
    information_value,
    signal_noise_ratio,
    sum_squares_ratio,
)
from fastmeta.selection.relief import relieff
from fastmeta.selection.trees import tree_importance, tree_shap
from fastmeta.selection.weighing import require_target
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.numeric import InputColumns

Ranker: TypeAlias = Callable[..., Any]

RANKERS: dict[str, Ranker] = {
    "f_regression": f_regression,
    "importance": tree_importance,
    "information_gain": information_gain,
    "information_value": information_value,
    "relieff": relieff,
    "shap": tree_shap,
    "signal_noise_ratio": signal_noise_ratio,
    "sum_squares_ratio": sum_squares_ratio,
}
"""The methods that RankSelector and the command line know by name. Each takes a Dataset."""


def run_ranker(ranker: Ranker, dataset: Dataset, **options: Any) -> Floats:
    """One of ``RANKERS``, with those of the options that it takes."""
    accepted = inspect.signature(ranker).parameters
    given = {key: value for key, value in options.items() if key in accepted and value is not None}
    return to_host(ranker(dataset, **given))


def rank_and_choose(
    ranker: Ranker, dataset: Dataset, k: int | None, threshold: float | None, **options: Any
) -> tuple[Floats, NDArray[np.bool_]]:
    """``run_ranker`` and then ``choose``, with a warning if chance may have made the choice."""
    adjusted = options.pop("adjusted", False)
    if ranker is information_gain and not adjusted:
        found = _gains(dataset, "information_gain", **options)
        chosen = choose(found.information, k, threshold)
        warn_of_chance(dataset, np.flatnonzero(chosen & ~found.beat_chance))
        return found.information, chosen
    scores = run_ranker(ranker, dataset, adjusted=adjusted or None, **options)
    chosen = choose(scores, k, threshold)
    if ranker is information_value:
        found = _gains(dataset, "information_value", **options | {"progress": None})
        remedy = "rank by information_gain with adjusted=True"
        warn_of_chance(dataset, np.flatnonzero(chosen & ~found.beat_chance), remedy)
    return scores, chosen


def _gains(dataset: Dataset, name: str, **options: Any) -> Gains:
    require_target(dataset, name)
    weights, bins = options.get("sample_weight"), options.get("bins")
    return compute(
        dataset,
        lambda data: gains(data, weights, bins, with_chance=True),
        name=name,
        backend=options.get("backend"),
        progress=options.get("progress"),
        rereads=True,
    )


def best_first(scores: Floats) -> NDArray[np.intp]:
    """Of equals the earlier comes first, and NaN comes last."""
    return np.argsort(-scores, kind="stable")


def usual_k(n_features: int) -> int:
    """A number of features to keep: half, and at most twice the square root."""
    return math.ceil(min(n_features / 2, 2 * math.sqrt(n_features)))


def check_limits(k: Any, threshold: Any = None) -> None:
    if k is not None:
        check_count("k", k)
    if threshold is not None and threshold not in (-np.inf, np.inf):
        check_number("threshold", threshold)


def warn_of_large_k(k: int | None, n_features: int) -> None:
    if k is not None and k > n_features:
        warn(f"k={k} is more than the {n_features:,} features that there are.")


def choose(scores: Floats, k: int | None, threshold: float | None) -> NDArray[np.bool_]:
    """The best ``k`` of those that reach ``threshold``; with neither, those that reach the mean."""
    if k is None and threshold is None:
        finite = scores[np.isfinite(scores)]
        # Rounding can lift the mean of equal scores above them all.
        threshold = min(finite.mean(), finite.max()) if len(finite) else 0.0
    warn_of_large_k(k, len(scores))
    chosen = np.zeros(len(scores), bool)
    chosen[best_first(scores)[:k]] = True
    if threshold is not None:
        chosen &= scores >= threshold
    if not chosen.any():
        best = scores[best_first(scores)[0]]
        warn(f"No feature reaches the threshold of {threshold:g}: the best scores {best:g}.")
    return chosen


def features_named(dataset: Dataset, keep: ColumnKeys, k: int | None) -> NDArray[np.bool_]:
    """The features that ``keep=`` names among the input's columns, of which ``k`` are wanted."""
    schema, columns = schema_of(dataset), InputColumns.of(dataset)
    header: Any = SimpleNamespace(names=columns.names, n_columns=columns.n_columns)
    named = np.array(find_columns(header, keep, "keep"), np.intp)
    for name in schema.names(np.setdiff1d(named, schema.roles.attributes)):
        raise ValueError(f"keep: column {name!r} is the target or is left out, so is no feature.")
    kept = np.isin(schema.roles.attributes, named)
    if k is not None and k < kept.sum():
        raise ValueError(f"k={k} is fewer than the {kept.sum():,} columns of keep.")
    warn_of_large_k(k, len(kept))
    return kept


def warn_of_identifiers(dataset: Dataset, chosen: NDArray[np.bool_]) -> None:
    """A level for each row tells the class of the known rows perfectly, and of no others."""
    schema = schema_of(dataset)
    for name in schema.names(np.intersect1d(schema.identifiers, schema.roles.attributes[chosen])):
        warn(
            f"Column {name!r} was kept, but has a level for each row. "
            "If it is an identifier, leave it out with ignore=."
        )


def warn_of_chance(
    dataset: Dataset, kept: NDArray[np.intp], remedy: str = "pass adjusted=True"
) -> None:
    """These features were kept, and are no better than chance. Identifiers have another warning."""
    schema = schema_of(dataset)
    positions = np.setdiff1d(schema.roles.attributes[kept], schema.identifiers)
    if len(positions):
        names = first_few(schema.names(positions))
        many, one = f"Columns {names} were kept, but are", f"Column {names} was kept, but is"
        warn(
            f"{many if len(positions) > 1 else one} no better than chance. Keep fewer columns, or "
            f"{remedy}, which takes off what chance gives a column with many levels."
        )
