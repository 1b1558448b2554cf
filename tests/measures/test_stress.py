"""The whole catalogue, hardness and characterize_many, under threads, workers and interruption."""

import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastmeta as fm
from fastmeta.backends.cpu import cart
from fastmeta.backends.dispatch import dispatch
from tests.measures.tables import gaussian


def results(threads):
    X, y = gaussian(500, 6)
    with fm.config_context(threads=threads, backend="cpu"):
        windows = fm.characterize_many(X, y=y, window=250, measures=["n1", "l2", "leaves"])
        return np.r_[
            fm.characterize(X, y, measures="all").to_numpy(),
            fm.characterize(X[:, 1:], X[:, 0], measures="regression").to_numpy(),
            *fm.hardness(X, y).columns,
            *windows.select(["n1", "l2.mean", "leaves"]).columns,
        ]


@pytest.fixture(scope="module")
def serial():
    return results(1)


def test_the_same_bits_from_concurrent_callers_with_any_threads(serial):
    with ThreadPoolExecutor(3) as callers:
        for values in callers.map(results, [2, 8, 8]):
            assert_array_equal(values, serial)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_after_a_fork(serial):
    results(2)
    with multiprocessing.get_context("fork").Pool(1) as children:
        assert_array_equal(children.apply_async(results, [2]).get(timeout=300), serial)


def test_in_a_joblib_worker(serial):
    assert_array_equal(joblib.Parallel(2)([joblib.delayed(results)(2)])[0], serial)


def test_a_small_budget_changes_nothing_or_names_the_way_out(serial):
    with fm.config_context(memory="2MB"):
        assert_allclose(results(8), serial, rtol=1e-9, atol=1e-12)
    with fm.config_context(memory="1MB"), pytest.raises(fm.MemoryBudgetError, match="some of the"):
        fm.hardness(*gaussian(5000, 20), backend="cpu")


def test_pairs_of_many_classes_span_batches():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 1)), np.repeat(np.arange(60), 5)
    shares = [
        np.mean((np.r_[a, b] >= max(a.min(), b.min())) & (np.r_[a, b] <= min(a.max(), b.max())))
        for a, b in combinations(X.reshape(60, 5), 2)
    ]
    profile = fm.characterize(X, y, measures="f3", task="classification")
    assert_allclose(profile.to_numpy(), [np.mean(shares), np.std(shares, ddof=1)])


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer")
def test_ctrl_c_within_a_kernel_is_a_keyboard_interrupt():
    X, y = gaussian(5000, 20)
    table = X.T.copy(), np.argsort(X.T.copy()).astype(np.uint32), y.astype(np.uint32)
    arguments = *table, np.ones(len(y), bool), 100, 1
    cart.grow(*arguments)

    def job(backend):
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
        while True:
            cart.grow(*arguments)

    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            dispatch(job, name="trees", backend="cpu", work=0)
    finally:
        signal.signal(signal.SIGVTALRM, before)
