"""What simple models make of each row: naive Bayes, a decision tree, and the ranges of classes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.cpu.class_pairs import ranges_of
from fastmeta.backends.protocol.surroundings import SurroundingKernels
from fastmeta.engine.scheduler import Plan, Summaries, need, summary
from fastmeta.summaries.distances import Consumer, points
from fastmeta.summaries.geometry.classes import members_of
from fastmeta.summaries.geometry.linear import linear_table
from fastmeta.summaries.geometry.overlaps import numbers_and_classes
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.points import varying_table

VARIANCE_FLOOR = 1e-9  # Of an attribute's variance over all classes.
PRUNED_LEAF = 5  # The fewest rows.


class _Memberships(Consumer):
    def __init__(self, backend: Backend, labels: NDArray[np.int32]) -> None:
        super().__init__(backend)
        self.labels, self.total = backend.xp.asarray(labels), backend.xp.zeros(len(labels))

    def read(self, queries: Array, distances: Array) -> Array:
        sets = self.backend.kernels(SurroundingKernels).local_sets(distances, queries, self.labels)
        inside = distances.astype(np.float32) < sets[:, 2:3].astype(np.float32)
        inside[self.backend.xp.arange(len(queries)), queries] = False
        return inside.sum(axis=0, dtype=np.int32)

    def add(self, piece: Array) -> None:
        self.total += piece


@summary
def memberships(data: Summaries) -> Plan[Floats]:
    """For each row, the other rows whose local sets hold it."""
    rows = yield from need(points)
    return data.backend.to_host((yield from rows.all_pairs.feed(_Memberships, rows.labels)).total)


def _log_normal(numbers: Floats, own: Floats, overall: tuple[Floats, Floats]) -> Floats:
    """A class with under two values of an attribute takes what it lacks from all rows."""
    counts = (~np.isnan(own)).sum(axis=0)
    mean = np.where(counts > 0, np.nansum(own, axis=0) / counts.clip(1), overall[0])
    variance = np.nansum((own - mean) ** 2, axis=0) / counts.clip(1)
    variance = np.where(counts > 1, variance, overall[1]) + VARIANCE_FLOOR * overall[1]
    return np.asarray(-np.nansum((numbers - mean) ** 2 / variance + np.log(variance), axis=1) / 2)


def _log_shares(codes: Floats, members: NDArray[np.intp]) -> Floats:
    """With Laplace's one more of each level that occurs."""
    present, logs = ~np.isnan(codes), np.zeros(len(codes))
    levels = np.where(present, codes, 0).astype(np.intp)
    occurs = np.bincount(levels, present) > 0
    counts = np.bincount(levels[members], present[members], len(occurs)) + occurs
    return np.asarray(np.log(counts[levels] / counts.sum(), out=logs, where=present))


@summary
def likelihoods(data: Summaries) -> Plan[tuple[Floats, Floats]]:
    """Naive Bayes with equal priors: the chance of each row's class, and of the best other."""
    table = yield from need(varying_table)
    values = data.backend.to_host(table.values)
    numbers, levels = values[:, ~table.is_qualitative], values.T[table.is_qualitative]
    overall = np.nanmean(numbers, axis=0), np.nanvar(numbers, axis=0)
    own, rival, total = np.full((3, len(values)), -np.inf)
    for members in members_of(table.labels):
        logs = _log_normal(numbers, numbers[members], overall)
        logs += sum(_log_shares(codes, members) for codes in levels)
        total, own[members] = np.logaddexp(total, logs), logs[members]
        logs[members] = -np.inf
        rival = np.maximum(rival, logs)
    return np.exp(own - total), np.exp(rival - total)


@summary
def overlapping_shares(data: Summaries) -> Plan[Floats]:
    """The share of each row's numbers that another class reaches too, averaged over those."""
    numbers, classes = yield from need(numbers_and_classes)
    if not numbers.size:
        return np.full(len(numbers), np.nan)
    outside, advance = np.zeros(len(numbers)), data.begin_work(len(classes) * numbers.size * 1e-9)
    for done, members in enumerate(classes, 1):
        low, high = ranges_of(numbers, members)
        outside += ((numbers < low) | (numbers > high)).mean(axis=1)
        advance(done / len(classes))
    return 1 - outside / (len(classes) - 1)


class Leaves(NamedTuple):
    """Of each row's leaf."""

    size: Floats
    depth: Floats
    purity: Floats
    """The share of its rows that are of the row's class."""


@summary
def leaves(data: Summaries, pruned: bool, random_state: int) -> Plan[Leaves]:
    """Of a CART tree."""
    from sklearn.tree import DecisionTreeClassifier

    values, labels, *_ = yield from need(linear_table)
    # Classes in the order of their first rows, so that their coding cannot tip equal splits.
    labels = np.unique(labels, return_index=True)[1].argsort().argsort().astype(np.int32)[labels]
    least = PRUNED_LEAF if pruned else 1
    model = DecisionTreeClassifier(min_samples_leaf=least, random_state=random_state % 2**32)
    leaf, tree = model.fit(values, labels).apply(values), model.tree_
    size, depth = tree.n_node_samples[leaf], tree.compute_node_depths()[leaf] - 1
    return Leaves(size.astype(float), depth.astype(float), tree.value[leaf, 0, labels])
