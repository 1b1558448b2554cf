"""Entropies, concentrations (Kalousis and Hilario 2001), and items (Song and others 2012)."""

from functools import partial

import numpy as np

from fastmeta.engine.scheduler import schema
from fastmeta.measures.core import information as core
from fastmeta.measures.model_costs import ITEM_PAIRS
from fastmeta.measures.registry import CLASSES, measure
from fastmeta.measures.values import Value
from fastmeta.summaries.information import Information, Tables, information
from fastmeta.summaries.items import ItemPairs, concentration, item_pairs, item_tables
from fastmeta.summaries.moments import Floats

GROUP = "info-theory"

each = partial(measure, GROUP, vector=True)
of_class = partial(measure, GROUP, task=CLASSES)


@each("Goodman and Kruskal's tau of each attribute given each other.", item_pairs, cost=ITEM_PAIRS)
def attr_conc(pairs: ItemPairs) -> Value:
    return pairs.concentrations


@each("Each attribute's entropy, H(A).", information)
def attr_ent(bits: Information) -> Floats:
    return bits.attribute_entropy


@each("Goodman and Kruskal's tau of each attribute given the class.", item_tables, task=CLASSES)
def class_conc(tables: Tables) -> Floats:
    counts, starts = tables.counts.astype(np.float64), tables.offsets[:-1]
    class_sizes = counts[: tables.offsets[1]].sum(axis=0)
    squares = np.add.reduceat((counts**2 / class_sizes).sum(axis=1), starts)
    own_squares = np.add.reduceat(counts.sum(axis=1) ** 2, starts)
    return concentration(squares, own_squares, int(class_sizes.sum()))


of_class("The class's entropy, H(C).", schema, name="class_ent")(core.class_entropy)
of_class("H(C) over the mean of I(A; C).", information, name="eq_num_attr")(
    core.equivalent_attributes
)


@each("Each attribute's entropy together with the class, H(A, C).", information, task=CLASSES)
def joint_ent(bits: Information) -> Floats:
    return bits.attribute_entropy + bits.conditional_entropy


@each("Each attribute's mutual information with the class, I(A; C).", information, task=CLASSES)
def mut_inf(bits: Information) -> Floats:
    return bits.mutual_information


of_class("The mean of H(A) - I(A; C) over that of I(A; C).", information, name="ns_ratio")(
    core.noise_signal_ratio
)


@measure("itemset", "The share of rows with each item: a bin or level.", item_tables, vector=True)
def one_itemset(tables: Tables) -> Floats:
    return np.asarray(tables.counts.sum(axis=1) / tables.counts[: tables.offsets[1]].sum())


@measure(
    "itemset",
    "For each two items of different attributes, the share of rows with exactly one.",
    item_pairs,
    cost=ITEM_PAIRS,
    vector=True,
)
def two_itemset(pairs: ItemPairs) -> Value:
    return pairs.disagreements
