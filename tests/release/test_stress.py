"""The whole library under concurrent callers, in other processes, and in little memory."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastmeta as fm
from tests.release.calls import everything, table

ROWS = 2500


def results(threads=2, **settings):
    with fm.config_context(threads=threads, **settings):
        return everything(*table(ROWS))


@pytest.fixture(scope="module")
def serial():
    return results(1)


def assert_same_bits(found, expected):
    for name in expected:
        assert_array_equal(found[name], expected[name], name)


def test_eight_threads_at_once(serial):
    with ThreadPoolExecutor(8) as callers:
        for found in callers.map(results, [1, 2, 2, 2, 3, 3, 4, 8]):
            assert_same_bits(found, serial)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_after_a_fork(serial):
    results()
    with multiprocessing.get_context("fork").Pool(1) as children:
        assert_same_bits(children.apply_async(results).get(timeout=300), serial)


def test_in_joblib_workers(serial):
    for found in joblib.Parallel(2)(joblib.delayed(results)() for _ in range(2)):
        assert_same_bits(found, serial)


def test_a_small_budget_changes_only_the_rounding(serial):
    found = results(memory="8MB")
    for name, expected in serial.items():
        assert_allclose(found[name], expected, rtol=1e-7, atol=1e-7, err_msg=name)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_ends_a_call_and_its_workers():
    # A table of hours, in no memory.
    code = """
import numpy as np, fastmeta as fm
X = np.broadcast_to(np.arange(100_000.0), (100_000_000, 100_000))
fm.characterize(X[:100_000, :50], progress=lambda *_: None)
print(flush=True)
fm.ops.correlation(X[:, :4000])
"""
    command, pipe = [sys.executable, "-c", code], subprocess.PIPE
    with subprocess.Popen(
        command, stdout=pipe, stderr=pipe, cwd=Path(fm.__file__).parents[1]
    ) as child:
        try:
            child.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(1)
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=120)[1]
        finally:
            child.kill()
