"""Which back end runs, and what happens when the GPU fails."""

import os
import subprocess
import sys
import warnings
import weakref

import numpy as np
import pytest

import fastmeta as fm
from fastmeta.backends import dispatch
from fastmeta.backends.cuda import library
from fastmeta.backends.protocol.counting import CountingKernels

LONG = 1e6
ANSWER = [[0, 1, 2]]


def search(backend):
    edges, values = backend.xp.asarray([[1.0, 2.0]]), backend.xp.asarray([[0.5, 1.5, 2.5]])
    places = backend.kernels(CountingKernels).search_rows(edges, values)
    return backend.name, backend.to_host(places).tolist()


def run(job=search, backend="auto", work=LONG, **options):
    return dispatch(job, name="job", backend=backend, work=work, **options)


def where(**options):
    return run(lambda backend: (backend.name, backend.device), **options)


def imitation(name, module, text):
    """For CuPy's errors that cannot be made without a driver or cuBLAS."""
    return type(name, (RuntimeError,), {"__module__": module})(text)


FAILURES = {
    "runtime": (lambda cuda: cuda.runtime.CUDARuntimeError(700), "illegal memory.*info --check"),
    "driver": (
        lambda cuda: imitation(
            cuda.driver.CUDADriverError.__name__, cuda.driver.__name__, "CUDA_ERROR_LAUNCH_FAILED"
        ),
        "LAUNCH_FAILED.*info --check",
    ),
    "compiler": (
        lambda cuda: cuda.compiler.CompileException("bad\n" * 500, "", "f.cu", (), "nvrtc"),
        r"bad bad.*\.\.\..*pip install",
    ),
    "NVRTC": (lambda cuda: cuda.nvrtc.NVRTCError(5), "INVALID_OPTION.*pip install"),
    "no cuBLAS": (
        lambda cuda: ImportError("libcublas.so.13: cannot open shared object file"),
        "libcublas.*pip install",
    ),
    "pool": (lambda cuda: cuda.memory.OutOfMemoryError(8, 2), "Out of memory.*Free some"),
    "allocation": (lambda cuda: cuda.runtime.CUDARuntimeError(2), "out of memory.*Free some"),
    "cuBLAS": (
        lambda cuda: imitation(
            "CUBLASError", "cupy_backends.cuda.libs.cublas", "CUBLAS_STATUS_ALLOC_FAILED"
        ),
        "ALLOC_FAILED.*Free some",
    ),
    "Thrust": (
        lambda cuda: RuntimeError("radix_sort: failed on 2nd step: cudaErrorLaunchFailure"),
        "radix_sort.*info --check",
    ),
}


@pytest.fixture(params=FAILURES)
def failure(request, card):
    """Makes every launch fail, and gives what the user must be told."""
    import cupy

    make, message = FAILURES[request.param]
    card.fault = make(cupy.cuda)
    return message


def test_auto_falls_back_with_one_warning_at_the_callers_line(failure):
    with pytest.warns(fm.BackendFallbackWarning, match=failure) as caught:
        assert run() == ("cpu", ANSWER)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("options", [{"backend": "cuda"}, {"device": 0}])
def test_cuda_and_device_input_never_fall_back(card, failure, options):
    with pytest.raises(fm.BackendError, match=f'{failure}.*backend="cpu"') as raised:
        run(**options)
    assert raised.value.__cause__ is card.fault


@pytest.mark.parametrize("backend", ["auto", "cuda"])
@pytest.mark.parametrize(
    "error",
    [
        ValueError("cudaErrorInvalidValue is a column's name"),
        RuntimeError("a bug"),
        MemoryError("std::bad_alloc"),
        ImportError("No module named 'pandas'"),
        OSError("no such file"),
        np.linalg.LinAlgError("singular"),
        KeyboardInterrupt(),
    ],
)
def test_no_other_exception_is_swallowed(card, error, backend):
    card.fault = error
    with pytest.raises(type(error)) as raised:
        run(backend=backend)
    assert raised.value is error


def test_a_sort_that_runs_out_of_device_memory_falls_back(card):
    def job(backend):
        if backend.name == "cuda":
            exec(compile("raise MemoryError('std::bad_alloc')", "cupy/cuda/thrust.pyx", "exec"))
        return backend.name

    with pytest.warns(fm.BackendFallbackWarning, match="Free some"):
        assert run(job) == "cpu"


def test_a_kernel_cache_that_cannot_be_written_falls_back(card):
    def job(backend):
        if backend.name == "cuda":
            exec(compile("raise PermissionError(13, 'denied')", "cupy/cuda/compiler.py", "exec"))
        return backend.name

    with pytest.warns(fm.BackendFallbackWarning, match="CUPY_CACHE_DIR"):
        assert run(job) == "cpu"


def test_an_error_that_comes_late_is_still_this_calls(card, monkeypatch):
    import cupy

    def fail():
        raise cupy.cuda.runtime.CUDARuntimeError(700)

    monkeypatch.setattr(library.xp.cuda.get_current_stream(), "synchronize", fail)
    with pytest.warns(fm.BackendFallbackWarning):
        assert run() == ("cpu", ANSWER)


def test_a_job_too_large_for_the_card_goes_to_the_cpu_under_auto_only(card):
    card.fault = fm.MemoryBudgetError("too large")
    with warnings.catch_warnings(action="error"):
        assert run() == ("cpu", ANSWER)
    with pytest.raises(fm.MemoryBudgetError):
        run(backend="cuda")


def test_an_out_of_memory_fallback_gives_the_pool_back_without_the_jobs_arrays(card, monkeypatch):
    import cupy

    arrays, alive = [], []

    def job(backend):
        if backend.name == "cuda":
            held = backend.xp.zeros(3)
            arrays.append(weakref.ref(held))
            raise cupy.cuda.memory.OutOfMemoryError(8, 2)

    pool = library.xp.get_default_memory_pool()
    monkeypatch.setattr(pool, "free_all_blocks", lambda: alive.append(arrays[0]() is not None))
    with pytest.warns(fm.BackendFallbackWarning):
        run(job)
    assert alive == [False]


def test_the_argument_overrides_the_configuration(card):
    with fm.config_context(backend="cuda"):
        assert where(backend=None, work=0) == ("cuda", 0)
        assert where(backend="cpu") == ("cpu", None)


def test_the_chosen_gpu_is_current_during_the_call_only(card):
    card.count = 3
    assert run(lambda backend: (backend.device, card.current), backend="cuda:2") == (2, 2)
    assert card.current == 0
    assert where(backend="cuda", device=1) == ("cuda", 1)
    card.current = 1
    assert where() == where(backend="cuda") == ("cuda", 1)


@pytest.mark.parametrize("backend", ["cpu", "cuda:1"])
def test_input_is_not_moved_off_its_gpu(card, backend):
    with pytest.raises(fm.BackendError, match=r'is on GPU 0.*backend="cuda:0".*X\.get'):
        run(backend=backend, device=0)


def without_cupy(card, monkeypatch):
    def load(package):
        raise ModuleNotFoundError(name=package)

    monkeypatch.setattr(library, "load", load)


def without_driver(card, monkeypatch):
    import cupy

    def count():
        raise cupy.cuda.runtime.CUDARuntimeError(35)

    monkeypatch.setattr(library.xp.cuda.runtime, "getDeviceCount", count)


OBSTACLES = {
    "CuPy is not installed.*cuda13": without_cupy,
    "InsufficientDriver.*nvidia-smi": without_driver,
    "no GPU number 0": lambda card, _: setattr(card, "count", 0),
    "capability 7.0.*7.5": lambda card, _: setattr(card, "capability", (7, 0)),
    "CuPy 13.6.0 is older": lambda _, patch: patch.setattr("cupy.__version__", "13.6.0"),
}


@pytest.mark.parametrize("message", OBSTACLES)
def test_without_a_usable_gpu_auto_is_silent_and_cuda_says_why(card, monkeypatch, message):
    OBSTACLES[message](card, monkeypatch)
    with warnings.catch_warnings(action="error"):
        assert run() == ("cpu", ANSWER)
    with pytest.raises(fm.BackendError, match=message):
        run(backend="cuda")
    monkeypatch.undo()  # Before the card's own patches are taken back.


def test_a_child_forked_after_cuda_started_uses_the_cpu(card, monkeypatch):
    assert where() == ("cuda", 0)
    monkeypatch.setattr(os, "getpid", lambda: -1)
    with warnings.catch_warnings(action="error"):
        assert where() == ("cpu", None)
    with pytest.raises(fm.BackendError, match=r'forked.*"spawn"'):
        where(backend="cuda")


def test_cpu_and_small_jobs_never_import_cupy():
    program = """if True:
        import sys
        from fastmeta.backends import dispatch
        dispatch(id, name="job", backend="cpu", work=1e9)
        dispatch(id, name="job", backend="auto", work=0.5)
        dispatch(id, name="job", backend="auto", work=15)
        sys.exit("cupy" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize(
    ("used", "memory", "budget"),
    [
        (0, None, 500),
        (300, None, 500),
        (600, None, 250),
        (0, 700, 700),
        (0, 900, 750),
        (0, 5000, 750),
    ],
)
def test_the_budget_fits_the_card_and_is_steady(card, used, memory, budget):
    card.total_bytes, card.used_bytes = 1000, used
    with fm.config_context(memory=memory):
        assert run(lambda backend: backend.memory_budget()) == budget
