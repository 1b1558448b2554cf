"""What ``extract`` takes for single measures and summaries. Each is honoured or refused."""

from collections.abc import Collection, Mapping
from typing import Any

from fastmeta.compat import reductions
from fastmeta.measures.registry import CATALOGUE

Arguments = dict[str, dict[str, Any]]

INTERNAL = frozenset({"as_pymfe", "bins", "whole"})
_ALSO_TAKEN = {"attr_conc": {"max_attr_num", "random_state"}}
_RENAMED = {
    "conceptvar_alpha": "alpha",
    "wg_dist_alpha": "alpha",
    "impconceptvar_alpha": "ring_alpha",
    "cohesiveness_alpha": "ring_alpha",
}
_NEIGHBOURS = "n1", "n2", "n3", "n4", "t1", "lsc", "density", "cls_coef", "hubs"
_CONCEPT = "conceptvar", "wg_dist", "impconceptvar", "cohesiveness"
# pymfe's defaults, which are all that these measures offer.
_FIXED: dict[str, tuple[Any, Collection[str]]] = {
    "metric": ("gower", _NEIGHBOURS),
    "p": (2, _NEIGHBOURS),
    "n_neighbors": (1, ["n4"]),
    "agglomeration_metric": ("mass", ["t1"]),
    "agglomeration_reference": ("center", ["t1"]),
    "dist_metric": ("euclidean", ["vdu", "int", "sil", "pb"]),
    "sample_frac": (None, ["sil"]),
    "concept_dist_metric": ("euclidean", _CONCEPT),
}


def sort_arguments(
    given: Mapping[str, Any], features: Collection[str], summary: Collection[str]
) -> tuple[Arguments, Arguments]:
    """Those of the measures, and those of the summaries. A name such as "sd" may be both."""
    of_measures: Arguments = {}
    of_summaries: Arguments = {}
    for name, arguments in given.items():
        if name not in features and name not in summary:
            raise ValueError(
                f"extract got {name}=, which is none of this MFE's measures or summaries."
            )
        if not isinstance(arguments, Mapping):
            raise TypeError(f"{name} must be a dict of its arguments; got {arguments!r}.")
        by_summary = reductions.parameters(name) if name in summary else []
        by_measure = set[str]()
        if name in features:
            by_measure.update(CATALOGUE[name].parameters - INTERNAL, _ALSO_TAKEN.get(name, ()))
        for key, value in arguments.items():
            own = key if key in by_measure or not key.startswith(name) else _RENAMED.get(key, key)
            if own in by_measure:
                of_measures.setdefault(name, {})[own] = value
            if key in by_summary:
                of_summaries.setdefault(name, {})[key] = value
            elif own not in by_measure:
                _require_default(name, key, value, sorted({*by_measure, *by_summary}))
    return of_measures, of_summaries


def _require_default(name: str, key: str, value: Any, taken: list[str]) -> None:
    default, measures = _FIXED.get(key, (None, ()))
    if name not in measures:
        others = f"It takes {', '.join(taken)}." if taken else "It takes no arguments."
        raise ValueError(f"{name} does not take {key!r}. {others}")
    if value != default:
        raise ValueError(f"{name} supports only {key}={default!r}; got {value!r}.")
