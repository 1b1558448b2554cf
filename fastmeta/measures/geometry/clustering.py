"""The classes judged as clusters, by Euclidean distances in the attributes' own units."""

import math
from functools import partial

import numpy as np

from fastmeta.data.source import Schema
from fastmeta.engine.scheduler import schema
from fastmeta.measures.geometry.conditions import conditional, two_classes
from fastmeta.measures.geometry.costs import CENTRES, sweeps
from fastmeta.measures.geometry.shape import class_entropy_in_nats
from fastmeta.measures.registry import CLASSES, measure
from fastmeta.measures.values import Noted, Value, ratio, undefined
from fastmeta.summaries.geometry.clusters import ClassDistances, class_distances
from fastmeta.summaries.geometry.scatter import Scatter, scatter
from fastmeta.summaries.rows.points import VaryingTable, varying_table

GROUP = "clustering"
NO_SPREAD = "The rows of each class coincide."
ROUNDING = 1e-12  # Of the widest range.
clustering = partial(conditional, GROUP, needs=two_classes, cost=sweeps(1, 1e-9))


@clustering(
    "Dunn's index as pymfe scales it: the least gap between two classes, over their pairs of rows, "
    "over the widest class's diameter.",
    class_distances,
)
def vdu(rows: ClassDistances) -> Value:
    gap = (rows.least_per_row / rows.class_size).min()
    return ratio(float(gap), float(rows.own_greatest.max()), NO_SPREAD)


@clustering(
    "Davies and Bouldin's index: the mean over classes of the worst ratio of two classes' radii to "
    "the distance between their centres.",
    scatter,
    cost=CENTRES,
)
def vdb(classes: Scatter) -> Value:
    radii = np.array([np.linalg.norm(own, axis=1).mean() for own in classes.deviations])
    worst = np.empty(len(radii))
    for own, centre in enumerate(classes.centres):
        gaps = np.linalg.norm(classes.centres - centre, axis=1)
        gaps[own] = np.inf
        if (gaps <= ROUNDING * (radii + radii[own])).any():
            return Noted(math.inf, "Two classes have the same centre.")
        worst[own] = ((radii + radii[own]) / gaps).max()
    return float(worst.mean())


@clustering(
    "The mean distance between the rows of two classes, averaged over the pairs of classes.",
    class_distances,
    varying_table,
    schema,
    name="int",
)
def interclass(rows: ClassDistances, values: VaryingTable, table: Schema) -> float:
    total = float((rows.sum_of_means / rows.class_size).sum())
    return total / (table.n_groups * (table.n_groups - 1)) * values.widest


@clustering("The mean silhouette of the rows; 0 for a row alone in its class.", class_distances)
def sil(rows: ClassDistances) -> float:
    own, other = rows.own_sum / np.maximum(rows.class_size - 1, 1), rows.least_mean
    larger = np.maximum(own, other)
    defined = (rows.class_size > 1) & (larger > 0)
    return float(((other - own)[defined] / larger[defined]).sum() / len(own))


@clustering(
    "The correlation, over pairs of rows, between their distance and being of the same class.",
    class_distances,
)
def pb(rows: ClassDistances) -> Value:
    n_pairs = len(rows.class_size) * (len(rows.class_size) - 1)
    same, mean = (
        (rows.class_size - 1).sum() / n_pairs,
        (rows.own_sum + rows.others_sum).sum() / n_pairs,
    )
    variance = rows.squares.sum() / n_pairs - mean**2
    if not same:
        return undefined("No class has two rows.")
    if variance <= ROUNDING * mean**2:
        return undefined("All rows are equally far apart.")
    covariance = rows.own_sum.sum() / n_pairs - same * mean
    return float(covariance / math.sqrt(variance * same * (1 - same)))


@clustering(
    "Calinski and Harabasz's index: the variance between classes over that within them.",
    scatter,
    cost=CENTRES,
)
def ch(classes: Scatter) -> Value:
    counts = np.array([len(own) for own in classes.deviations])
    offsets = classes.centres - counts @ classes.centres / counts.sum()
    between = float(counts @ (offsets**2).sum(axis=1))
    within = sum(float(np.vdot(own, own)) for own in classes.deviations)
    return ratio(between * float((counts - 1).sum()), within * (len(counts) - 1), NO_SPREAD)


@measure(GROUP, "The entropy of the classes, in nats.", schema, task=CLASSES)
def nre(table: Schema) -> float:
    return class_entropy_in_nats(table)


@measure(GROUP, "The number of classes with fewer than 15 rows.", schema, task=CLASSES)
def sc(table: Schema, size: int = 15, normalize: bool = False) -> float:
    small = table.target.class_counts < size
    return float(small.mean() if normalize else small.sum())
