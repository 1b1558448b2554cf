"""The size of the table, and the kinds of its attributes (Michie, Spiegelhalter, Taylor 1994)."""

from typing import Any

import numpy as np

from fastmeta.backends import Array
from fastmeta.data.source import Schema
from fastmeta.engine.scheduler import schema
from fastmeta.measures.core import simple
from fastmeta.measures.registry import CLASSES, measure
from fastmeta.measures.values import Value, undefined
from fastmeta.summaries.columns import column_sums
from fastmeta.summaries.information import Tables, level_tables
from fastmeta.summaries.moments import Floats, Moments, moments

GROUP = "general"


def distinct_levels(tables: Tables) -> tuple[Floats, Floats]:
    """For each qualitative attribute, the levels that occur and the rows that have one."""
    sizes = tables.counts.sum(axis=1)
    sizes[tables.offsets[1:] - 1] = 0
    n_levels, n_present = (np.add.reduceat(x, tables.offsets[:-1]) for x in (sizes > 0, sizes))
    return n_levels, n_present


def _is_inner(xp: Any, values: Array, least: Array, greatest: Array) -> Array:
    return (values > least) & (values < greatest)


@measure(GROUP, "M / N.", schema)
def attr_to_inst(table: Schema) -> float:
    return table.n_attributes / table.n_rows


@measure(GROUP, "The qualitative attributes over the quantitative ones.", schema)
def cat_to_num(table: Schema) -> Value:
    if not table.n_quantitative:
        return undefined("There is no quantitative attribute.")
    return table.n_qualitative / table.n_quantitative


@measure(GROUP, "Each class's share of the rows.", schema, task=CLASSES, vector=True)
def freq_class(table: Schema) -> Floats:
    return table.target.class_counts / table.n_rows


@measure(GROUP, "N / M.", schema)
def inst_to_attr(table: Schema) -> float:
    return table.n_rows / table.n_attributes


@measure(
    GROUP,
    "The number of attributes with two distinct values.",
    moments,
    column_sums.given(term=_is_inner),
    level_tables,
)
def nr_bin(moments: Moments, n_inner: Floats, levels: Tables) -> float:
    return int(np.sum(moments.varies & (n_inner == 0)) + np.sum(distinct_levels(levels)[0] == 2))


measure(GROUP, "The number of attributes, M.", schema, name="nr_attr")(simple.n_attributes)
measure(GROUP, "The number of qualitative attributes.", schema, name="nr_cat")(simple.n_qualitative)
measure(GROUP, "The number of classes.", schema, task=CLASSES, name="nr_class")(simple.n_classes)
measure(GROUP, "The number of rows, N.", schema, name="nr_inst")(simple.n_examples)
measure(GROUP, "The number of quantitative attributes.", schema, name="nr_num")(
    simple.n_quantitative
)


@measure(GROUP, "The quantitative attributes over the qualitative ones.", schema)
def num_to_cat(table: Schema) -> Value:
    if not table.n_qualitative:
        return undefined("There is no qualitative attribute.")
    return table.n_quantitative / table.n_qualitative
