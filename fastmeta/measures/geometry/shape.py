"""Rows against dimensions, and the balance of the classes (Lorena and others 2019)."""

import math
from functools import partial

import numpy as np

from fastmeta.data.source import Schema
from fastmeta.engine.scheduler import schema
from fastmeta.measures.geometry.conditions import ONE_CLASS, conditional, variation
from fastmeta.measures.geometry.costs import FACTORING
from fastmeta.measures.registry import CLASSES, measure
from fastmeta.measures.values import Value, undefined
from fastmeta.summaries.geometry.linear import LinearTable, linear_table
from fastmeta.summaries.geometry.scatter import n_components

GROUP = "complexity"
principal = partial(conditional, GROUP, needs=variation, cost=FACTORING, task=None)


def class_entropy_in_nats(table: Schema) -> float:
    counts = np.sort(table.target.class_counts)
    return float(counts @ np.log(table.n_rows / counts)) / table.n_rows


@measure(GROUP, "T2: attributes per row.", schema)
def t2(table: Schema) -> float:
    return table.n_attributes / table.n_rows


@principal(
    "T3: the principal components for 95% of the variance, per row.", linear_table, n_components
)
def t3(table: LinearTable, n_components: int) -> float:
    return n_components / len(table.values)


@principal("T4: those components, per column.", linear_table, n_components)
def t4(table: LinearTable, n_components: int) -> float:
    return n_components / (len(table.proportions) + table.n_constant)


@measure(GROUP, "C1: the entropy of the classes over that of equal ones.", schema, task=CLASSES)
def c1(table: Schema) -> Value:
    if table.n_groups < 2:
        return undefined(ONE_CLASS)
    return class_entropy_in_nats(table) / math.log(table.n_groups)


@measure(GROUP, "C2: 1 - 1 / the imbalance ratio; 0 for equal classes.", schema, task=CLASSES)
def c2(table: Schema) -> Value:
    if table.n_groups < 2:
        return undefined(ONE_CLASS)
    counts = np.sort(table.target.class_counts)
    return float(1 - 1 / ((len(counts) - 1) * np.mean(counts / (table.n_rows - counts))))
