"""The whole library under concurrent callers, in other processes, and in little memory."""

import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import joblib
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastmeta as fm
from fastmeta.cli import main
from fastmeta.config import cache_directory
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


def traced_peak(call):
    tracemalloc.start()
    try:
        with suppress(Enough):
            call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


class Enough(Exception):
    pass


def stop_after_some(done, total):
    if done > 3:
        raise Enough


@pytest.mark.parametrize("shape", [(60_000, 4), (2000, 200), (40, 10_000)], ids=str)
@pytest.mark.parametrize(
    "call",
    [
        fm.selection.information_gain,
        partial(fm.selection.relieff, sample=20),
        fm.selection.CFSSelector().fit,
        fm.selection.MRMRSelector(3).fit,
        fm.selection.ConsistencySelector().fit,
        fm.selection.FractalSelector(progress=stop_after_some).fit,
        fm.selection.GeneticSelector(population_size=4, n_generations=0, random_state=0).fit,
    ],
    ids=["information_gain", "relieff", "cfs", "mrmr", "consistency", "fractal", "genetic"],
)
def test_the_least_budget_that_is_accepted_is_kept(call, shape):
    if call is fm.selection.information_gain and shape[0] > 10_000:
        pytest.skip("tracemalloc counts the room that each part reserves, and never touches")
    X, y = table(*shape)
    with suppress(Enough):
        call(X, y)  # Loading kernels takes memory too.
    for budget in (int(3e6 * 1.1**step) for step in range(100)):
        with fm.config_context(threads=1, memory=budget), suppress(fm.MemoryBudgetError):
            peak = traced_peak(partial(call, X, y))
            break
    assert peak <= budget


def test_the_cells_of_exact_quantiles_count_against_the_budget():
    X, y = table(12_000, 150)
    expected = fm.selection.information_gain(X, y)
    with fm.config_context(memory="4MB"), pytest.raises(fm.MemoryBudgetError, match="ranks"):
        fm.selection.information_gain(X, y)
    with fm.config_context(threads=2, memory="7MB"):
        assert_array_equal(fm.selection.information_gain(X, y), expected)


@pytest.mark.parametrize("writable", [True, False])
def test_the_command_says_whether_kernels_are_kept(tmp_path, monkeypatch, capsys, writable):
    def compile_one(**options):
        logging.getLogger("fastmeta.compile").info("compiling")

    if not writable:
        (tmp_path / "cache").touch()  # A file in the way stops root too.
    monkeypatch.setenv("FASTMETA_CACHE_DIR", str(tmp_path / "cache" / "kernels"))
    monkeypatch.setattr("fastmeta.compilation.warmup", compile_one)
    assert main(["warmup"]) == 0
    for said in capsys.readouterr():
        assert ("cached" in said, "cannot be written" in said) == (writable, not writable)


def test_a_user_without_a_home_has_no_cache_in_the_working_folder(monkeypatch):
    for name in ("FASTMETA_CACHE_DIR", "XDG_CACHE_HOME", "LOCALAPPDATA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("os.path.expanduser", lambda path: path)
    assert cache_directory().root
