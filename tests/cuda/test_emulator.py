"""The emulator and the compilation check can fail, and for the right reasons."""

import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

from fastmeta.backends.cuda.library import xp
from tests.cuda.faulty import FAULTY, module_of
from tests.cuda_harness import nvrtc, require
from tests.cuda_harness.build import sanitizing

pytestmark = [
    pytest.mark.usefixtures("card"),
    pytest.mark.skipif(sanitizing(), reason="a sanitizer would end the process at these faults"),
]


def integers(size):
    return xp.arange(size, dtype=np.int32)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_missing_barrier_is_caught_with_its_line(card, reverse):
    card.reverse = reverse
    out = integers(64)
    FAULTY.launch("reverse", 1, 64, integers(64), out, BARRIER=True)
    assert out.tolist() == list(range(63, -1, -1))
    with pytest.raises(AssertionError, match=r"data race in shared memory.*faulty\.cu:6"):
        FAULTY.launch("reverse", 1, 64, integers(64), out, BARRIER=False)


def test_lanes_do_not_run_in_step():
    values = integers(32)
    FAULTY.launch("swap_with_neighbour", 1, 32, values, BARRIER=True)
    assert values.tolist() == [lane ^ 1 for lane in range(32)]
    with pytest.raises(AssertionError, match="data race"):
        FAULTY.launch("swap_with_neighbour", 1, 32, values, BARRIER=False)


@pytest.mark.parametrize(("grid", "block"), [(2, 1), (1, 2), (3, 70)])
def test_a_missing_atomic_is_caught(grid, block):
    total = integers(1)
    FAULTY.launch("count", grid, block, total, ATOMIC=True)
    assert total.item() == grid * block
    with pytest.raises(AssertionError, match="data race on item 0 of argument 0"):
        FAULTY.launch("count", grid, block, total, ATOMIC=False)


@pytest.mark.parametrize(("source", "target"), [(4, 0), (-1, 0), (0, 4), (0, -1), (2**40, 0)])
def test_an_overrun_is_caught_even_inside_a_larger_array(source, target):
    memory = xp.arange(20.0)
    FAULTY.launch("copy", 1, 1, memory[2:6], 3, memory[10:14], 3)
    assert memory[13] == 5
    with pytest.raises(AssertionError, match="out of bounds"):
        FAULTY.launch("copy", 1, 1, memory[2:6], source, memory[10:14], target)


def test_an_overrun_of_shared_memory_is_caught():
    FAULTY.launch("write_dynamic_shared", 1, 1, 3, shared=16)
    with pytest.raises(AssertionError, match="out of bounds"):
        FAULTY.launch("write_dynamic_shared", 1, 1, 4, shared=16)
    with pytest.raises(AssertionError, match="out of bounds"):
        FAULTY.launch("read_static_shared", 1, 1, 4, integers(1))


def test_every_block_finds_garbage_in_shared_memory():
    out = integers(3)
    FAULTY.launch("read_static_shared", 3, 1, 2, out)
    assert out.min() > 10**9


def test_divergence_is_caught():
    with pytest.raises(AssertionError, match="not reached by all threads"):
        FAULTY.launch("split_barrier", 1, 64, 40)
    with pytest.raises(AssertionError, match="not reached by all 32 lanes"):
        FAULTY.launch("split_shuffle", 1, 32, 16, integers(32))


@pytest.mark.parametrize(
    ("grid", "block", "shared"), [((1, 65_536), 1, 4), (1, 1025, 4), (1, 1, 64 * 1024 + 1)]
)
def test_a_launch_past_the_limits_of_a_gpu_is_refused(grid, block, shared):
    with pytest.raises(AssertionError, match="invalid launch configuration"):
        FAULTY.launch("write_dynamic_shared", grid, block, 0, shared=shared)


def test_the_thread_order_reverses(card):
    for card.reverse, step in ((False, 1), (True, -1)):
        tickets = integers(140)
        FAULTY.launch("take_tickets", 2, 70, integers(1), tickets)
        assert tickets.tolist() == list(range(140))[::step]


def test_warp_operations_follow_cuda():
    out = xp.empty((64, 6), np.int32)
    FAULTY.launch("warp_operations", 1, 64, out)
    assert out.tolist() == 2 * [
        [i // 8 * 8 + 3, i + 2 if i < 30 else i, i - 2 if i % 16 > 1 else i, 31, 15, 992]
        for i in range(32)
    ]


def test_a_float_atomic_does_not_build():
    module = module_of("__global__ void add(double* total) { atomicAdd(total, 1.0); }")
    with pytest.raises(RuntimeError, match="atomics are for integers"):
        module.launch("add", 1, 1, xp.zeros(1))


@pytest.mark.parametrize(
    ("call", "report"),
    [
        ("'copy', 1, 1, xp.zeros(4), 4, xp.zeros(4), 0", "heap-buffer-overflow"),
        ("'shift', 1, 1, 40, xp.zeros(1, 'i4')", "shift exponent 40"),
    ],
)
def test_the_sanitizers_catch_faults(tmp_path, call, report):
    test = tmp_path / "test_fault.py"
    test.write_text(
        "from fastmeta.backends.cuda.library import xp\n"
        "from tests.cuda.faulty import FAULTY\n"
        "from tests.cuda_harness import emulated_gpu\n"
        f"def test():\n    with emulated_gpu():\n        FAULTY.launch({call})\n"
    )
    command = [sys.executable, "-m", "tests.cuda_harness.sanitize", str(test)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode
    assert report in done.stderr


def test_the_compilation_check_sees_errors_and_spills():
    require(find_spec("cupy") and nvrtc.is_installed(), "nvidia-cuda-nvrtc")
    with pytest.raises(AssertionError, match="INFINITY"):
        nvrtc.resources(module_of("__global__ void f(double* x) { *x = INFINITY; }"), "sm_75")
    greedy = """__global__ void __launch_bounds__(1024) f(double* x) {
      double held[60];
      for (int k = 0; k < 60; k++) held[k] = x[k * threadIdx.x];
      __syncthreads();
      for (int k = 0; k < 60; k++) x[k + threadIdx.x] = held[k];
    }"""
    assert nvrtc.resources(module_of(greedy), "sm_75")["f"]["spills"] > 0
