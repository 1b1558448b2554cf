"""The searches and the weighted filters among threads, in other processes, and in little memory."""

import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastmeta as fm
from fastmeta.ops.boosting.booster import Booster
from fastmeta.ops.subsets import trees
from fastmeta.selection import (
    BorutaSelector,
    CFSSelector,
    MRMRSelector,
    SequentialSelector,
    boruta,
    information_gain,
    sequential,
)
from fastmeta.selection.elimination import judges, ranking
from tests.release.test_stress import traced_peak

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def table(n_rows, n_columns, n_classes=2):
    """Column 0 alone decides the class."""
    X = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    return X, X[:, 0].argsort().argsort() * n_classes // n_rows


@pytest.fixture
def few_trees(monkeypatch):
    for module in judges, ranking, boruta, trees:
        monkeypatch.setattr(module, "TREES", replace(module.TREES, n_trees=module.TREES.n_stages))


def results(threads):
    (X, y), weights = table(120, 4), np.linspace(0.1, 2, 120)
    fit = {"X": X, "y": y, "sample_weight": weights}
    with fm.config_context(threads=threads):
        return np.r_[
            fm.select(**fit, cv=2).curve_["score"].to_numpy(),
            BorutaSelector(alpha=0.5).fit(**fit).scores_,
            SequentialSelector(k=1, cv=2).fit(**fit).score_,
            MRMRSelector(2, adjusted=True).fit(**fit).scores_,
            information_gain(**fit, adjusted=True),
        ]


def in_threads():
    with ThreadPoolExecutor(8) as callers:
        return list(callers.map(results, [1, 2, 2, 3, 3, 4, 8, 8]))


def in_a_fork():
    if not hasattr(os, "fork"):
        pytest.skip("needs fork")
    results(2)
    with multiprocessing.get_context("fork").Pool(1) as children:
        return [children.apply_async(results, [2]).get(timeout=300)]


def in_joblib():
    return joblib.Parallel(2)([joblib.delayed(results)(2)])


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("elsewhere", [in_threads, in_a_fork, in_joblib])
def test_the_same_bits_anywhere(elsewhere):
    expected = results(1)
    for found in elsewhere():
        assert_array_equal(found, expected)


CALLS = {
    "auto": partial(fm.select, cv=2),
    "boruta": BorutaSelector(alpha=0.25).fit,
    "cfs": lambda X, y: CFSSelector(adjusted=True).fit(X, y, np.linspace(0.1, 2, len(y))),
}


@pytest.mark.usefixtures("few_trees")
@pytest.mark.parametrize("shape", [(40, 3000, 2), (5000, 4, 2), (300, 4, 100)], ids=str)
@pytest.mark.parametrize("name", CALLS)
def test_the_least_budget_that_is_accepted_is_kept_by_eight_threads(name, shape):
    call = partial(CALLS[name], *table(*shape))
    CALLS[name](*table(40, 4, min(shape[2], 10)))  # Loading kernels takes memory too.
    for budget in (int(4e6 * 1.1**step) for step in range(100)):
        with fm.config_context(threads=8, memory=budget), suppress(fm.MemoryBudgetError):
            peak = traced_peak(call)
            break
    assert peak <= budget


@pytest.mark.usefixtures("few_trees")
def test_the_indicators_of_many_levels_count_against_the_budget():
    X = np.random.default_rng(0).integers(1000, size=(8000, 6))
    call = partial(fm.select, X, X[:, 0] % 2, categorical=range(6))
    fm.select(X[:50] % 3, X[:50, 0] % 2, categorical=range(6))
    with fm.config_context(threads=8, memory=20_000_000):
        assert traced_peak(call) <= 20_000_000


def test_a_step_among_many_columns_forms_no_table_of_all_pairs(monkeypatch):
    X, y = table(100, 3000)
    selector = SequentialSelector("naive_bayes", k=1, cv=2)
    expected = selector.fit(X[:, ::-1], y).ranking_
    monkeypatch.setattr(sequential, "MASK_BYTES", 2**18)
    assert traced_peak(partial(selector.fit, X[:, ::-1], y)) < 3000**2
    assert_array_equal(selector.ranking_, expected)
    assert expected[-1] == 1


@pytest.mark.parametrize(
    "selector", [fm.selection.AutoSelector, BorutaSelector, SequentialSelector]
)
def test_ctrl_c_stops_the_trees_of_other_threads(monkeypatch, selector):
    """The first fit is interrupted, and every other waits to be told."""
    lock, events, fit = threading.Lock(), [], Booster.fit

    def interrupted(self, subsets, settings, stop):
        if stop.is_set():  # Told already. It may be the last thread of an earlier test.
            return fit(self, subsets, settings, stop)
        with lock:
            events.append(stop)
            is_first = len(events) == 1
        if is_first:
            raise KeyboardInterrupt
        stop.wait(0.2)
        return fit(self, subsets, settings, stop)

    monkeypatch.setattr(Booster, "fit", interrupted)
    with fm.config_context(threads=2), pytest.raises(KeyboardInterrupt):
        selector().fit(*table(100, 2))
    assert all(event.is_set() for event in events)
