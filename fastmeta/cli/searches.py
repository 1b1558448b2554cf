"""The methods of ``fastmeta select`` that choose a whole subset."""

from typing import Any

from fastmeta.errors import unknown_name

SEARCHES = {
    "cfs": "CFSSelector",
    "consistency": "ConsistencySelector",
    "fractal": "FractalSelector",
    "mrmr": "MRMRSelector",
}


def find_search(method: str, **limits: float | None) -> Any:
    """The selector with these limits, which it must know; None if the method is a ranker."""
    from fastmeta import selection
    from fastmeta.selection.ranking import RANKERS

    if method in RANKERS:
        return None
    if method not in SEARCHES:
        raise unknown_name("method", method, [*RANKERS, *SEARCHES])
    selector = getattr(selection, SEARCHES[method])()
    given = {name: value for name, value in limits.items() if value is not None}
    for name in given.keys() - selector.get_params().keys():
        raise ValueError(
            f"{method} takes no --{name}. Leave it out, or choose a ranker such as relieff."
        )
    return selector.set_params(**given)


def run_search(selector: Any, dataset: Any, **options: Any) -> tuple[Any, Any]:
    """Fit with those of the options that it takes. Gives the scores, and the mask of the chosen."""
    known = {name: value for name, value in options.items() if name in selector.get_params()}
    selector.set_params(**known).fit(dataset)
    return selector.scores_, selector.support_
