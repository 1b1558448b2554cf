"""The methods of ``fastmeta select`` that choose a whole subset."""

from itertools import compress
from typing import Any

from fastmeta.cli.output import complain
from fastmeta.cli.wording import flag_of, in_flags
from fastmeta.errors import unknown_name

SEARCHES = {
    "auto": "AutoSelector",
    "boruta": "BorutaSelector",
    "cfs": "CFSSelector",
    "consistency": "ConsistencySelector",
    "fractal": "FractalSelector",
    "genetic": "GeneticSelector",
    "mrmr": "MRMRSelector",
    "sequential": "SequentialSelector",
}
WITH_CURVE = "auto", "sequential"
_OF_FIT = "groups", "sample_weight"


def find_search(method: str, **options: Any) -> Any:
    """The selector with these options, which it must know; None if the method is a ranker."""
    from fastmeta.selection.ranking import RANKERS

    if method not in (methods := [*RANKERS, *SEARCHES]):
        raise unknown_name("method", method, methods)
    given = {name: value for name, value in options.items() if value is not None}
    for name in sorted(given.keys() - _options_of(method)):
        takers = (f"--method {other}" for other in methods if name in _options_of(other))
        is_of_rankers = all(name in _options_of(ranker) for ranker in RANKERS)
        other = "a ranker such as relieff" if is_of_rankers else " or ".join(takers)
        raise ValueError(f"{method} takes no {flag_of(name)}. Leave it out, or choose {other}.")
    if method in RANKERS:
        return None
    if method == "genetic":
        given["max_features"] = given.pop("k", None)
    return _class_of(method)(**{name: given[name] for name in given if name not in _OF_FIT})


def _class_of(method: str) -> Any:
    from fastmeta import selection

    return getattr(selection, SEARCHES[method])


def _options_of(method: str) -> set[str]:
    from inspect import signature

    from fastmeta.selection.ranking import RANKERS

    if method in RANKERS:
        return {"k", "threshold", *signature(RANKERS[method]).parameters}
    kind = _class_of(method)
    names = {*signature(kind).parameters, *signature(kind.fit).parameters}
    return names | {"k"} if "max_features" in names else names


def run_search(selector: Any, dataset: Any, of_fit: dict[str, Any], **options: Any) -> Any:
    """Fit with those of the options that it takes. Gives the scores, the mask and the order."""
    known = {name: value for name, value in options.items() if name in selector.get_params()}
    try:
        given = {name: value for name, value in of_fit.items() if value is not None}
        selector.set_params(**known).fit(dataset, **given)
    except KeyboardInterrupt:
        if hasattr(selector, "support_"):
            names = compress(dataset.feature_names, selector.support_)
            complain(f"interrupted; the best subset so far: {', '.join(names)}")
        raise
    scores, order, remarks = selector._listing()
    for remark in remarks:
        complain(in_flags(remark))
    return scores, selector.support_, order
