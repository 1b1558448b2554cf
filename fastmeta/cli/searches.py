"""The methods of ``fastmeta select`` that choose a whole subset."""

from itertools import compress
from typing import Any

from fastmeta.cli.output import complain
from fastmeta.errors import unknown_name

SEARCHES = {
    "cfs": "CFSSelector",
    "consistency": "ConsistencySelector",
    "fractal": "FractalSelector",
    "genetic": "GeneticSelector",
    "mrmr": "MRMRSelector",
}


def find_search(method: str, **options: Any) -> Any:
    """The selector with these options, which it must know; None if the method is a ranker."""
    from fastmeta import selection
    from fastmeta.selection.ranking import RANKERS

    given = {name: value for name, value in options.items() if value is not None}
    if method in RANKERS:
        _refuse(method, given.keys() - {"k", "threshold"})
        return None
    if method not in SEARCHES:
        raise unknown_name("method", method, [*RANKERS, *SEARCHES])
    if method == "genetic":
        given.pop("groups", None)  # They go to fit.
        given["max_features"] = given.pop("k", None)
    selector = getattr(selection, SEARCHES[method])()
    _refuse(method, given.keys() - selector.get_params().keys())
    return selector.set_params(**given)


def _refuse(method: str, names: set[str]) -> None:
    for name in sorted(names):
        other = "a ranker such as relieff" if name in ("k", "threshold") else "--method genetic"
        raise ValueError(
            f"{method} takes no --{name.replace('_', '-')}. Leave it out, or choose {other}."
        )


def run_search(selector: Any, dataset: Any, groups: Any, **options: Any) -> tuple[Any, Any]:
    """Fit with those of the options that it takes. Gives the scores, and the mask of the chosen."""
    from fastmeta.ops.subsets.fitness import score_name

    known = {name: value for name, value in options.items() if name in selector.get_params()}
    selector.set_params(**known)
    if type(selector).__name__ != SEARCHES["genetic"]:
        return selector.fit(dataset).scores_, selector.support_
    try:
        selector.fit(dataset, groups=groups)
    except KeyboardInterrupt:
        if hasattr(selector, "support_"):
            names = compress(dataset.feature_names, selector.support_)
            complain(f"interrupted; the best subset so far: {', '.join(names)}")
        raise
    name = score_name(selector.estimator, selector.scoring)
    complain(
        f"the cross-validated {name} is {selector.best_score_:.4g}, which is "
        "optimistic; a column's score is its share of the last population"
    )
    return selector.frequencies_, selector.support_
