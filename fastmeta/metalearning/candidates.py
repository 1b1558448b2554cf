"""The selectors that can be recommended, with their settings and what each needs of a table."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from sklearn.base import clone

from fastmeta import selection
from fastmeta.backends.host import memory_budget
from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.scheduler import Summaries
from fastmeta.metalearning.restricted import RestrictedSelector
from fastmeta.ops.subsets.design import MAX_LEVELS
from fastmeta.ops.subsets.splits import SPLITTING_BYTES
from fastmeta.selection.base import Selector
from fastmeta.selection.elimination import sample
from fastmeta.selection.ranking import RANKERS, usual_k
from fastmeta.selection.variance_ratios import occurring_levels
from fastmeta.summaries.discrete import NESTED_GROUPINGS, ONE_GROUPING, bytes_needed
from fastmeta.summaries.information import level_tables
from fastmeta.summaries.moments import moments
from fastmeta.summaries.quantiles.bins import choose_bins
from fastmeta.summaries.rows.points import unit_table_bytes

ALL = "all"
CANDIDATES = (
    *(ALL, "auto", "information_gain", "sum_squares_ratio", "signal_noise_ratio", "f_regression"),
    *("relieff", "mrmr", "cfs", "consistency", "fractal", "genetic"),
)
ONLY_FOR = {
    "sum_squares_ratio": "classification",
    "signal_noise_ratio": "classification",
    "f_regression": "regression",
}
ADJUSTABLE = "information_gain", "mrmr", "cfs", "consistency"
SHORTLIST = 200
RELIEF_ROWS = 2000
SEARCH_MIN_ROWS = 10


def candidates_for(task: str | None) -> list[str]:
    return [name for name in CANDIDATES if ONLY_FOR.get(name, task) == task]


def known_share(name: str, n_features: int) -> float | None:
    """The share of the features that it keeps, where that follows from their number."""
    if name in CANDIDATES and (name in RANKERS or name == "mrmr"):
        return usual_k(n_features) / n_features
    return 1.0 if name == ALL else None


def build(
    name: str,
    shape: tuple[int, int],
    *,
    random_state: Any,
    task: str = "auto",
    categorical: ColumnKeys = None,
    ignore: ColumnKeys = None,
    backend: str | None = None,
    adjusted: bool = False,
    own: Mapping[str, Any] | None = None,
) -> Any:
    """The candidate, unfitted, for a table of that shape. Pickled recommendations call this."""
    options = {"task": task, "categorical": categorical, "ignore": ignore, "backend": backend}
    if own and name in own:
        selector = clone(own[name], safe=False)
        if not isinstance(selector, Selector):
            return selector
        options = {key: value for key, value in options.items() if value is not None}
    else:
        shortlist = SHORTLIST if name in ("fractal", "genetic") and shape[1] > SHORTLIST else None
        selector = None if name == ALL else _selector(name, shape, task, random_state)
        if selector is None or shortlist:
            selector = RestrictedSelector(selector, shortlist=shortlist)
        if adjusted and name in ADJUSTABLE:
            selector.set_params(adjusted=True)
    known = selector.get_params()
    return selector.set_params(**{key: value for key, value in options.items() if key in known})


def _selector(name: str, shape: tuple[int, int], task: str, random_state: Any) -> Any:
    k = usual_k(shape[1])
    if name == "relieff" and shape[0] > RELIEF_ROWS:
        ranker = partial(selection.relieff, sample=RELIEF_ROWS, random_state=random_state)
        return selection.RankSelector(ranker, k=k)
    if name in RANKERS:
        return selection.RankSelector(name, k=k)
    fitness = "ridge" if task == "regression" else "lda"
    makers: dict[str, Any] = {
        "auto": partial(selection.AutoSelector, random_state=random_state),
        "mrmr": partial(selection.MRMRSelector, k),
        "cfs": selection.CFSSelector,
        "consistency": selection.ConsistencySelector,
        "fractal": selection.FractalSelector,
        "genetic": partial(selection.GeneticSelector, fitness, random_state=random_state),
    }
    return makers[name]()


def obstacles(data: Summaries) -> dict[str, str]:
    """The candidates that cannot run on this table, each with the reason."""
    schema = data.schema
    found: dict[str, str] = {}
    data.compute([moments, level_tables])
    if (occurring_levels(data)[1] > 2).any():
        why = "it needs numbers, and a qualitative column has more than two levels"
        found |= dict.fromkeys(("sum_squares_ratio", "signal_noise_ratio"), why)
    if schema.n_groups > 2:
        found["signal_noise_ratio"] = "it compares two classes only"
    if schema.n_rows < SEARCH_MIN_ROWS:
        found |= dict.fromkeys(("auto", "genetic"), "there are too few rows for its folds")
    elif (data[moments].count < schema.n_rows).any():
        found["genetic"] = "its linear model cannot take missing numbers"
    elif (most := max(map(len, schema.levels), default=0)) > MAX_LEVELS:
        found["genetic"] = f"its linear model would need a column for each of {most:,} levels"

    bins = choose_bins(None, schema.n_rows)
    n_values = (schema.n_rows + schema.target.n_unlabelled) * schema.n_attributes
    needs = dict.fromkeys(("relieff", "fractal"), unit_table_bytes(schema))
    needs["genetic"] = max(16 * n_values, SPLITTING_BYTES * schema.n_rows)
    needs |= dict.fromkeys(("mrmr", "cfs"), bytes_needed(schema, bins, ONE_GROUPING))
    needs["consistency"] = bytes_needed(schema, bins, NESTED_GROUPINGS)
    per_row = sample.BYTES_PER_VALUE * schema.n_attributes
    per_row += sample.BYTES_PER_OUTPUT * schema.n_groups
    needs["auto"] = min(schema.n_rows, sample.MIN_SAMPLE_ROWS) * per_row
    budget, why = memory_budget(), "it holds the table in memory, which the budget does not allow"
    found |= {name: why for name, size in needs.items() if size > budget}
    return {name: found[name] for name in candidates_for(schema.target.task) if name in found}
