"""What is missing, and how the information about the class is spread over the attributes."""

import math
from functools import partial
from typing import Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.data.source import Schema
from fastmeta.engine.block import Block
from fastmeta.engine.fold import Tally
from fastmeta.engine.scheduler import Plan, Summaries, need_all, schema, summary, tally_of
from fastmeta.measures.core.information import NO_INFORMATION
from fastmeta.measures.multivariate import ONE_CLASS
from fastmeta.measures.registry import CLASSES, measure
from fastmeta.measures.values import Value, undefined
from fastmeta.summaries.information import Information, information, level_tables
from fastmeta.summaries.moments import Floats, moments

GROUP = "descriptors"
SIGNIFICANT = 3  # Standard deviations above chance.

of_information = partial(measure, GROUP, task=CLASSES)


class _IncompleteTally(Tally):
    def __init__(self, backend: Backend, n_levels: Array) -> None:
        super().__init__(backend)
        self.n_levels, self.count = n_levels, 0

    def end_block(self, block: Block) -> None:
        xp = self.backend.xp
        rows = xp.zeros(block.n_rows, bool)
        for tile in block.tiles():
            rows |= ~xp.isfinite(tile.values).all(axis=0)
        for codes, _, columns in block.code_tiles():
            rows |= (codes == self.n_levels[columns, None]).any(axis=0)
        self.count += int(rows.sum())

    def merge(self, later: Self) -> None:
        self.count += later.count


@summary
def incomplete_rows(data: Summaries) -> Plan[int]:
    n_levels = data.backend.xp.asarray(np.array([*map(len, data.schema.levels)], np.int32))
    return (yield from tally_of(_IncompleteTally, n_levels)).count


@summary
def gap_shares(data: Summaries) -> Plan[Floats]:
    """Of each attribute, the quantitative ones first."""
    stats, levels = yield from need_all(moments, level_tables)
    gaps = data.schema.n_rows - stats.count, levels.counts[levels.offsets[1:] - 1].sum(axis=1)
    return np.asarray(np.concatenate(gaps) / data.schema.n_rows)


@measure("missing", "The share of all values that are missing.", gap_shares)
def share_missing(shares: Floats) -> float:
    return float(shares.mean())


@measure("missing", "The share of rows with a missing value.", schema, incomplete_rows)
def share_incomplete_rows(table: Schema, n_incomplete: int) -> float:
    return n_incomplete / table.n_rows


@measure("missing", "The share of attributes with a missing value.", gap_shares)
def share_incomplete_attributes(shares: Floats) -> float:
    return float(np.mean(shares > 0))


@measure(GROUP, "The share of attributes that are qualitative.", schema)
def share_qualitative(table: Schema) -> float:
    return table.n_qualitative / table.n_attributes


def _excess(table: Schema, bits: Information) -> tuple[Floats, Floats]:
    """Each attribute's information beyond chance in bits, and the deviation of chance."""
    # By chance alone, 2 N ln(2) times a mutual information is about chi-squared.
    freedom = (2**bits.attribute_entropy - 1) * (2**bits.class_entropy - 1)
    unit = 2 * table.n_rows * math.log(2)
    return bits.mutual_information - freedom / unit, np.sqrt(2 * freedom + 1) / unit


def _descending_shares(table: Schema, bits: Information) -> Floats:
    return np.sort(np.maximum(_excess(table, bits)[0], 0) / bits.class_entropy)[::-1]


@of_information(
    "The share of attributes whose mutual information is 3 deviations above chance.",
    schema,
    information,
)
def share_informative(table: Schema, bits: Information) -> float:
    excess, deviation = _excess(table, bits)
    return float(np.mean(excess > SIGNIFICANT * deviation))


@of_information("The greatest mutual information beyond chance, over H(C).", schema, information)
def best_information(table: Schema, bits: Information) -> Value:
    return float(_descending_shares(table, bits)[0]) if bits.class_entropy else undefined(ONE_CLASS)


@of_information("The summed mutual information beyond chance, over H(C).", schema, information)
def total_information(table: Schema, bits: Information) -> Value:
    if not bits.class_entropy:
        return undefined(ONE_CLASS)
    return float(_descending_shares(table, bits).sum())


@of_information(
    "The share of total_information in the best min(M / 2, 2 sqrt(M)) attributes.",
    schema,
    information,
)
def information_in_top(table: Schema, bits: Information) -> Value:
    shares = _descending_shares(table, bits)
    if not shares.sum() > 0:
        return undefined(NO_INFORMATION)
    top = math.ceil(min(len(shares) / 2, 2 * math.sqrt(len(shares))))
    return float(shares[:top].sum() / shares.sum())
