"""What the recommender knows of a table: the core measures, and a few on a small sample."""

import numpy as np

from fastmeta.backends.host import memory_budget
from fastmeta.engine.dataset import Dataset, schema_of
from fastmeta.errors import without_warnings
from fastmeta.measures.characterize import characterize
from fastmeta.measures.choice import list_measures
from fastmeta.metalearning.rows import Rows
from fastmeta.progress import Progress

MEASURES = (
    *(measure.name for measure in list_measures("core")),
    *("share_qualitative", "share_missing", "share_informative"),
    *("best_information", "total_information", "information_in_top"),
)
"""Of the whole table. Every record has these, as NaN where they need classes."""
SAMPLED = {
    "classification": ("best_node", "naive_bayes", "linear_discr", "one_nn", "n2", "n3"),
    "regression": ("reg_c1", "reg_c2", "reg_l2", "reg_s1", "reg_s3"),
}
"""Landmarkers and neighbour measures, whose cost grows faster than the table."""
SAMPLE_ROWS, SAMPLE_COLUMNS = 500, 100
BYTES_PER_VALUE = 64  # So that the rows of a very wide table take a quarter of the budget.


def describe(dataset: Dataset, backend: str | None, progress: Progress = None) -> dict[str, float]:
    schema = schema_of(dataset)
    if (task := schema.target.task) is None:
        raise ValueError("Recommending a selector needs classes or a response: pass y.")
    if task == "classification" and schema.n_groups < 2:
        raise ValueError("The target has only one class, so no feature can tell anything of it.")
    whole = characterize(dataset, measures=MEASURES, backend=backend, progress=progress)
    affordable = memory_budget() // (BYTES_PER_VALUE * schema.n_attributes)
    rows = Rows.draw(dataset, max(min(SAMPLE_ROWS, affordable), 2), 0, backend)
    if task == "regression" and not np.ptp(rows.outcome.values) and len(rows.y) == schema.n_rows:
        raise ValueError("The target is constant, so no feature can tell anything of it.")
    columns = np.sort(np.random.default_rng(0).permutation(schema.n_attributes)[:SAMPLE_COLUMNS])
    with without_warnings():
        part = rows.dataset(columns=columns)
        return {
            **whole,
            **characterize(part, measures=SAMPLED[task], summary="mean", backend="cpu"),
        }
