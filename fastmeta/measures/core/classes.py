"""The sizes of the classes (Parmezan, Lee and Wu 2016, Eq. 15 and 16)."""

from fastmeta.data.source import Schema
from fastmeta.engine.scheduler import schema
from fastmeta.measures.registry import CLASSES, measure

GROUP = "core.classes"


@measure(GROUP, "The smallest class over the largest.", schema, task=CLASSES)
def balance(table: Schema) -> float:
    return float(table.target.class_counts.min() / table.target.class_counts.max())


@measure(GROUP, "The error of always guessing the largest class.", schema, task=CLASSES)
def majority_class_error(table: Schema) -> float:
    return float(1 - table.target.class_counts.max() / table.n_rows)
