"""The selectors that can be recommended, with their settings and what each needs of a table."""

from functools import partial
from typing import Any

import numpy as np

from fastmeta import selection
from fastmeta.backends.host import memory_budget
from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.scheduler import Summaries
from fastmeta.metalearning.restricted import RestrictedSelector
from fastmeta.ops.subsets.design import MAX_LEVELS
from fastmeta.ops.subsets.splits import SPLITTING_BYTES
from fastmeta.selection.ranking import RANKERS, usual_k
from fastmeta.summaries.discrete import NESTED_GROUPINGS, ONE_GROUPING, bytes_needed
from fastmeta.summaries.information import level_tables
from fastmeta.summaries.moments import moments
from fastmeta.summaries.quantiles.bins import choose_bins
from fastmeta.summaries.rows.points import unit_table_bytes

ALL = "all"
CANDIDATES = (
    *(ALL, "information_gain", "sum_squares_ratio", "signal_noise_ratio", "relieff", "mrmr"),
    *("cfs", "consistency", "fractal", "genetic"),
)
SHORTLIST = 200
RELIEF_ROWS = 2000
GENETIC_MIN_ROWS = 10


def known_share(name: str, n_features: int) -> float | None:
    """The share of the features that it keeps, where that follows from their number."""
    if name in RANKERS or name == "mrmr":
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
) -> Any:
    """The candidate, unfitted, for a table of that shape."""
    shortlist = SHORTLIST if name in ("fractal", "genetic") and shape[1] > SHORTLIST else None
    selector = None if name == ALL else _selector(name, shape, random_state)
    if selector is None or shortlist:
        selector = RestrictedSelector(selector, shortlist=shortlist)
    options = {"task": task, "categorical": categorical, "ignore": ignore, "backend": backend}
    known = selector.get_params()
    return selector.set_params(**{key: value for key, value in options.items() if key in known})


def _selector(name: str, shape: tuple[int, int], random_state: Any) -> Any:
    k = usual_k(shape[1])
    if name == "relieff" and shape[0] > RELIEF_ROWS:
        ranker = partial(selection.relieff, sample=RELIEF_ROWS, random_state=random_state)
        return selection.RankSelector(ranker, k=k)
    if name in RANKERS:
        return selection.RankSelector(name, k=k)
    makers: dict[str, Any] = {
        "mrmr": partial(selection.MRMRSelector, k),
        "cfs": selection.CFSSelector,
        "consistency": selection.ConsistencySelector,
        "fractal": selection.FractalSelector,
        "genetic": partial(selection.GeneticSelector, random_state=random_state),
    }
    return makers[name]()


def obstacles(data: Summaries) -> dict[str, str]:
    """The candidates that cannot run on this table, each with the reason."""
    schema = data.schema
    found: dict[str, str] = {}
    data.compute([moments, level_tables])
    counts, offsets = data[level_tables]
    occurs = np.asarray(counts.any(axis=1))
    occurs[offsets[1:] - 1] = False  # The lines of the missing.
    n_levels = np.diff(np.r_[0, occurs.cumsum()][offsets])

    if (n_levels > 2).any():
        why = "it needs numbers, and a qualitative column has more than two levels"
        found |= dict.fromkeys(("sum_squares_ratio", "signal_noise_ratio"), why)
    if schema.n_groups > 2:
        found["signal_noise_ratio"] = "it compares two classes only"
    if (data[moments].count < schema.n_rows).any():
        found["genetic"] = "its LDA cannot take missing numbers"
    elif schema.n_rows < GENETIC_MIN_ROWS:
        found["genetic"] = "there are too few rows for its cross-validation"
    elif (most := max(map(len, schema.levels), default=0)) > MAX_LEVELS:
        found["genetic"] = f"its LDA would need a column for each of {most:,} levels"

    bins = choose_bins(None, schema.n_rows)
    n_values = (schema.n_rows + schema.target.n_unlabelled) * schema.n_attributes
    needs = dict.fromkeys(("relieff", "fractal"), unit_table_bytes(schema))
    needs["genetic"] = max(16 * n_values, SPLITTING_BYTES * schema.n_rows)
    needs |= dict.fromkeys(("mrmr", "cfs"), bytes_needed(schema, bins, ONE_GROUPING))
    needs["consistency"] = bytes_needed(schema, bins, NESTED_GROUPINGS)
    budget, why = memory_budget(), "it holds the table in memory, which the budget does not allow"
    return found | {name: why for name, size in needs.items() if size > budget}
