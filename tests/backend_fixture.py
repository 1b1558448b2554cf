"""The fixture that runs one test on every back end.

FASTMETA_TEST_BACKENDS chooses them, with commas between: the default is "cpu,cuda-emulated", and
"cuda" too where there is a GPU. After "cuda-emulated", "-reversed" runs threads from last to first
and "-global" takes dynamic shared memory away.
"""

import os
import shutil
from contextlib import contextmanager, nullcontext
from importlib import import_module
from unittest.mock import patch

import pytest

import fastmeta as fm
from fastmeta.backends.cpu import CpuBackend
from fastmeta.backends.cuda import CudaBackend, device
from tests.cuda_harness import emulated_gpu

_dispatcher = import_module("fastmeta.backends.dispatch")
_PASSED = pytest.StashKey[bool]()


def _chosen():
    if names := os.environ.get("FASTMETA_TEST_BACKENDS"):
        return names.split(",")
    has_gpu = shutil.which("nvidia-smi") and device.obstacle(0) is None
    return ["cpu", "cuda-emulated", *(["cuda"] if has_gpu else [])]


BACKENDS = _chosen()


def machine(name):
    """The context in which the back end of that name exists."""
    words = name.split("-")
    if "emulated" not in words:
        return nullcontext()
    shared = {"shared_bytes": 4096} if "global" in words else {}
    return emulated_gpu(reverse="reversed" in words, **shared)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.when == "call":
        item.stash[_PASSED] = report.passed
    return report


@contextmanager
def cuda_must_run(request=None):
    """Fails a test that computed, but only on the CPU; not one that then skipped or failed."""
    ran = set()

    def recording(backend_class):
        def create(*arguments):
            ran.add(backend_class.name)
            return backend_class(*arguments)

        return patch.object(_dispatcher, backend_class.__name__, create)

    with recording(CpuBackend), recording(CudaBackend):
        yield
    if request is None or request.node.stash.get(_PASSED, False):
        assert ran != {"cpu"}, "the test asked for CUDA, but every call ran on the CPU"


@pytest.fixture(params=BACKENDS)
def backend(request):
    """Configures the back end for the test, and gives its name: "cpu" or "cuda"."""
    name = request.param.partition("-")[0]
    guard = cuda_must_run(request) if name == "cuda" else nullcontext()
    with machine(request.param), fm.config_context(backend=name), guard:
        yield name


@pytest.fixture(params=[name for name in BACKENDS if name != "cpu"])
def gpu(request):
    """Like ``backend``, for a test of device input: CUDA only. "auto" stays the default."""
    with machine(request.param), cuda_must_run(request):
        yield request.param
