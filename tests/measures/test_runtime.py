"""Settings, threads, forks, Ctrl-C and the cache of compiled kernels."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info

import fastmeta as fm
from fastmeta.backends.cpu.pool import serial_blas
from tests.measures.tables import gaussian


def results(threads):
    X, y = gaussian(70_000, 20)
    with fm.config_context(threads=threads):
        complete = fm.characterize(X, y).to_numpy()
        X[::50, 3] = np.nan
        return np.r_[complete, fm.characterize(X, y).to_numpy(), fm.ops.correlation(X).ravel()]


@pytest.fixture(scope="module")
def serial():
    return results(1)


def test_the_same_bits_from_concurrent_callers_with_any_threads(serial):
    blas = threadpool_info()
    with ThreadPoolExecutor(4) as callers:
        for found in callers.map(results, [2, 2, 3, 7]):
            assert_array_equal(found, serial)
    assert threadpool_info() == blas


def test_any_thread_may_take_the_blas_limit_and_any_may_end_it():
    def blas_threads():
        return {lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"}

    before = blas_threads()
    with ThreadPoolExecutor(1) as other:
        first, second = serial_blas(), serial_blas()
        with serial_blas():
            pass
        other.submit(first.__enter__).result()
        assert other.submit(blas_threads).result() <= {1}
        with second:
            other.submit(first.__exit__, None, None, None).result()
            assert blas_threads() <= {1}
        assert blas_threads() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_pool_works_after_a_fork(serial):
    results(2)
    with multiprocessing.get_context("fork").Pool(1) as children:
        assert_array_equal(children.apply_async(results, [2]).get(timeout=300), serial)


def test_an_interrupted_call_spoils_nothing():
    X, y = gaussian(70_000, 20)
    prepared = fm.prepare(X, y)

    def interrupt(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fm.characterize(prepared, progress=interrupt)
    assert fm.characterize(prepared) == fm.characterize(X, y)


def test_settings_nest_and_stay_in_their_thread(monkeypatch):
    monkeypatch.setenv("FASTMETA_MEMORY", "2GB")
    monkeypatch.setenv("FASTMETA_THREADS", "3")
    with fm.config_context(threads=1, backend="cpu"):
        with fm.config_context(memory="1 MiB"):
            fm.set_config(threads=None)
            assert fm.get_config() == {"backend": "cpu", "threads": None, "memory": 2**20}
        assert fm.get_config() == {"backend": "cpu", "threads": 1, "memory": 2 * 10**9}
        seen = []
        other = threading.Thread(target=lambda: seen.append(fm.get_config()["threads"]))
        other.start(), other.join()
    assert seen == [3] == [fm.get_config()["threads"]]


@pytest.mark.parametrize("setting", [{"threads": 0}, {"threads": 1.5}, {"memory": "a lot"}])
def test_a_wrong_setting_is_named(monkeypatch, setting):
    ((name, value),) = setting.items()
    with pytest.raises(ValueError, match=f"{name} must be"):
        fm.set_config(**setting)
    monkeypatch.setenv(f"FASTMETA_{name.upper()}", str(value))
    with pytest.raises(ValueError, match=f"FASTMETA_{name.upper()}"):
        fm.get_config()


def python(code, **environment):
    """Starts a process that logs what it compiles."""
    logged = "import logging; logging.basicConfig(level='INFO', format='%(message)s')\n" + code
    return subprocess.Popen(
        [sys.executable, "-c", logged],
        env=os.environ | environment,
        cwd=Path(fm.__file__).parents[1],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_importing_loads_no_numerics():
    code = "import sys, fastmeta; print({'numpy', 'numba', 'pyarrow'} & set(sys.modules))"
    assert python(code).communicate() == ("set()\n", "")


def test_the_cache_survives_a_race_damage_and_a_folder_that_cannot_be_made(tmp_path):
    code = (
        "import numpy as np; from fastmeta.backends.cpu.counting import search_rows\n"
        "print(search_rows(np.array([[1.0, 2.0]]), np.array([[1.5]])))"
    )

    def start(folder=tmp_path):
        return python(code, FASTMETA_CACHE_DIR=str(folder))

    assert [racer.communicate()[0] for racer in [start(), start()]] == ["[[1]]\n"] * 2
    assert start().communicate() == ("[[1]]\n", "")
    (stored,) = tmp_path.glob("*/*")
    stored.write_bytes(stored.read_bytes()[:-9])
    for folder in tmp_path, stored:
        assert start(folder).communicate() == ("[[1]]\n", "compiling _compare_rows\n")


def test_nothing_is_left_to_compile_after_warmup():
    fm.warmup(backend="cpu")
    code = """
import numpy as np, fastmeta as fm
for rows, dtype, order in (50, "f8", "C"), (30_000, "f4", "F"):
    X = np.random.default_rng(0).normal(size=(rows, 9)).astype(dtype, order=order)
    X[1, 1], y = np.nan, np.arange(rows) % 3
    fm.characterize(X, y, categorical=[0]), fm.ops.correlation(X), fm.ops.box_count(X)
"""
    assert python(code).communicate() == ("", "")


def test_a_kernel_whose_file_was_renamed_is_compiled_again(tmp_path):
    source = "from fastmeta.backends.cpu.jit import kernel\n@kernel\ndef ones(n): return [1] * n"
    (path := tmp_path / "before.py").write_text(source)
    for name in "before", "after":
        path = path.replace(tmp_path / f"{name}.py")
        code = (
            f"import sys; sys.path.append({str(tmp_path)!r}); import {name}; print({name}.ones(1))"
        )
        run = python(code, FASTMETA_CACHE_DIR=str(tmp_path / "cache"))
        assert run.communicate() == ("[1]\n", "compiling ones\n")
