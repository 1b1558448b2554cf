"""How hard the table is to learn from (Parmezan, Lee and Wu 2016, Eq. 18 to 25)."""

import math

import numpy as np

from fastmeta.data.source import Schema
from fastmeta.engine.scheduler import schema
from fastmeta.measures.registry import CLASSES, measure
from fastmeta.measures.values import Noted, Value, undefined
from fastmeta.summaries.boxes.curve import box_curve
from fastmeta.summaries.boxes.fit import BoxCurve, describe_fit, fit_dimension
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.separation import fisher_ratios, overlap

GROUP = "core.complexity"
ONE_CLASS = "There is only one class."


@measure(
    GROUP,
    "F1: how well the best single attribute separates the classes.",
    schema,
    fisher_ratios,
    task=CLASSES,
)
def fisher_discriminant(table: Schema, ratios: Floats) -> Value:
    if table.n_groups < 2:
        return undefined(ONE_CLASS)
    if np.isnan(ratios).all():
        return undefined("No quantitative attribute varies and is present in two classes.")
    if (perfect := np.isinf(ratios)).any():
        return Noted(math.inf, f"Constant within every class: {table.list_quantitative(perfect)}.")
    return float(np.fmax.reduce(ratios))


@measure(
    GROUP,
    "F2: the share of their bounding box that two classes have in common, summed over pairs.",
    schema,
    overlap,
    task=CLASSES,
)
def overlap_volume(table: Schema, volume: float) -> Value:
    if math.isnan(volume):
        return undefined(ONE_CLASS if table.n_groups < 2 else "No quantitative attribute varies.")
    return volume


@measure(GROUP, "The correlation dimension D2, by box counting.", schema, box_curve)
def fractal_dimension(table: Schema, curve: BoxCurve) -> Value:
    fit = fit_dimension(curve)
    notes = describe_fit(table, curve, fit)
    return Noted(fit.dimension, " ".join(notes)) if notes else fit.dimension


@measure(GROUP, "Rows for each attribute, N / M.", schema)
def dispersion(table: Schema) -> float:
    return table.n_rows / table.n_attributes
