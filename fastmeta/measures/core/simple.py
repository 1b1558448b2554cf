"""Counts."""

from fastmeta.data.source import Schema
from fastmeta.engine.scheduler import schema
from fastmeta.measures.registry import CLASSES, measure

GROUP = "core.simple"


@measure(GROUP, "The number of attributes, M.", schema)
def n_attributes(table: Schema) -> float:
    return table.n_attributes


@measure(GROUP, "The number of boolean, text and categorical attributes.", schema)
def n_qualitative(table: Schema) -> float:
    return table.n_qualitative


@measure(GROUP, "The number of numeric and date attributes.", schema)
def n_quantitative(table: Schema) -> float:
    return table.n_quantitative


@measure(GROUP, "The number of rows, N, without those that lack a label.", schema)
def n_examples(table: Schema) -> float:
    return table.n_rows


@measure(GROUP, "The number of classes that occur.", schema, task=CLASSES)
def n_classes(table: Schema) -> float:
    return len(table.target.classes)
