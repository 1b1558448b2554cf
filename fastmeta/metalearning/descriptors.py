"""What the recommender knows of a table: the 21 measures, and six more from the same passes."""

import math

import numpy as np

from fastmeta.engine.dataset import Dataset, compute, require_classes, schema_of
from fastmeta.engine.scheduler import Summaries
from fastmeta.measures.characterize import characterize
from fastmeta.measures.choice import list_measures
from fastmeta.progress import Progress
from fastmeta.selection.ranking import usual_k
from fastmeta.summaries.information import information
from fastmeta.summaries.quantiles.bins import choose_bins

MEASURES = (
    *(measure.name for measure in list_measures("core")),
    *("share_qualitative", "share_missing", "share_informative"),
    *("best_information", "total_information", "information_in_top"),
)
SIGNIFICANT = 3  # Standard deviations above chance.


def describe(dataset: Dataset, backend: str | None, progress: Progress = None) -> dict[str, float]:
    require_classes(dataset, "Recommending a selector")
    if schema_of(dataset).n_groups < 2:
        raise ValueError("The target has only one class, so no feature can tell anything of it.")
    profile = characterize(dataset, backend=backend, progress=progress)
    return {**profile, **compute(dataset, _spread, name="recommend", backend=backend)}


def _spread(data: Summaries) -> dict[str, float]:
    """How the information is spread over the attributes, which the core measures average away."""
    schema, n_rows = data.schema, data.schema.n_rows
    bits = data[information.given(bins=choose_bins(None, n_rows))]
    # By chance alone, 2 N ln(2) times a mutual information is about chi-squared.
    freedom = (2**bits.attribute_entropy - 1) * (2**bits.class_entropy - 1)
    unit = 2 * n_rows * math.log(2)
    excess = bits.mutual_information * unit - freedom
    shares = np.sort(np.maximum(excess, 0))[::-1] / unit / bits.class_entropy
    total, in_top = float(shares.sum()), float(shares[: usual_k(len(shares))].sum())
    return {
        "share_qualitative": schema.n_qualitative / schema.n_attributes,
        "share_missing": float(bits.missing.mean() / n_rows),
        "share_informative": float(np.mean(excess > SIGNIFICANT * np.sqrt(2 * freedom + 1))),
        "best_information": float(shares[0]),
        "total_information": total,
        "information_in_top": in_top / total if total else math.nan,
    }
