"""The statistics of each attribute, from whichever summaries the measures needed."""

from typing import Any

import numpy as np

from fastmeta.data.source import Schema
from fastmeta.engine.scheduler import Summary
from fastmeta.measures.core.statistical import asymmetry, kurtosis, variation
from fastmeta.summaries.information import information
from fastmeta.summaries.moments import Floats, moments
from fastmeta.summaries.quantiles.bins import binned
from fastmeta.summaries.separation import fisher_ratios

STATISTICS = (
    "minimum",
    "maximum",
    "mean",
    "median",
    "std",
    "asymmetry",
    "kurtosis",
    "variation",
    "entropy",
    "mutual_information",
    "fisher_ratio",
)


def attribute_columns(
    schema: Schema, known: dict[Summary[Any], Any], bins: int
) -> dict[str, list[Any]]:
    """Plain lists, with None where a statistic is undefined or was not computed."""
    stats, bins_found, bits, ratios = (
        known.get(summary.given(bins=bins))
        for summary in (moments, binned, information, fisher_ratios)
    )
    numeric: dict[str, Floats] = {}
    if stats is not None:
        some, spread = (np.where(stats.count > k, 1.0, np.nan) for k in (0, 1))
        numeric["missing"] = schema.n_rows - stats.count
        numeric["minimum"], numeric["maximum"] = stats.minimum * some, stats.maximum * some
        with np.errstate(over="ignore"):
            numeric["mean"] = stats.mean / stats.scale * some
            numeric["std"] = stats.std / stats.scale * spread
        numeric["kurtosis"], numeric["variation"] = kurtosis(stats), variation(schema, stats)
    if bins_found is not None:
        numeric["median"] = bins_found.median
        if stats is not None:
            numeric["asymmetry"] = asymmetry(stats, bins_found)
    if ratios is not None:
        numeric["fisher_ratio"] = ratios

    qualitative = schema.roles.is_qualitative
    arrays = {name: np.full(len(qualitative), np.nan) for name in ("missing", *STATISTICS)}
    for name, values in numeric.items():
        arrays[name][~qualitative] = values
    if bits is not None:
        arrays["missing"], arrays["entropy"] = bits.missing, bits.attribute_entropy
        if schema.target.classes:
            arrays["mutual_information"] = bits.mutual_information
    columns = {
        name: [None if value != value else value for value in array.tolist()]
        for name, array in arrays.items()
    }
    columns["missing"] = [None if count is None else int(count) for count in columns["missing"]]
    return {
        "name": schema.names(schema.roles.attributes),
        "kind": ["qualitative" if nominal else "quantitative" for nominal in qualitative],
        **columns,
    }
