"""Whether a GPU can be used, and which exceptions mean that it has failed."""

import gc
import os
import re
from functools import cache
from pathlib import Path
from traceback import walk_tb
from typing import Any

from fastmeta.backends.cuda import library
from fastmeta.backends.cuda.library import xp

OLDEST_CAPABILITY = (7, 5)

_OLDEST_CUPY = (14, 2)
_FAST_FLOAT64 = ((8, 0), (9, 0), (10, 0))
_INSTALL = (
    'In the fastmeta checkout, run: pip install ".[cuda13]" (or ".[cuda12]" if nvidia-smi shows '
    "CUDA 12)."
)
_CACHE = "Set CUPY_CACHE_DIR to a folder that can be written."
_OUT_OF_MEMORY = re.compile(r"out of memory|ALLOC_FAILED|bad_alloc", re.IGNORECASE)
# By name, because importing the cuBLAS and cuSOLVER classes loads their libraries.
_CUPY_ERRORS = re.compile(r"(CUDARuntime|CUDADriver|CU[A-Z]+|OutOfMemory)Error")
_COMPILER_ERRORS = ("CompileException", "NVRTCError")
_MISSING_LIBRARY = re.compile(
    r"CuPy failed to load|Failure finding|Failed to find CUDA headers|Failed to auto-detect CUDA"
    r"|\blib(cu(da|blas|solver|sparse|rand)|nvrtc|nvJitLink)\w*\.so"
)
_THRUST_ERROR = re.compile(r"\bcudaError[A-Z]")

_started_in: int | None = None


def obstacle(number: int) -> str | None:
    """Why that GPU cannot be used, and what to do about it; None if it can."""
    global _started_in
    if _started_in not in (None, os.getpid()):
        return (
            "This process was forked after CUDA had started, and CUDA does not survive a fork. "
            'Start worker processes with the "spawn" method.'
        )
    reason = _probe(library.load, number)
    if reason is None:
        _started_in = os.getpid()
    return reason


def started() -> bool:
    """Whether this process has paid for starting CUDA already."""
    return _started_in == os.getpid()


@cache
def _probe(load: Any, number: int) -> str | None:
    try:
        cupy = load("cupy")
    except ImportError as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            return f"CuPy is not installed. {_INSTALL}"
        return f"CuPy cannot be imported ({summary(error)}). {_INSTALL}"
    except Exception as error:  # Importing it makes a cache folder, and looks for libraries.
        fix = _CACHE if isinstance(error, OSError) and error.filename else _INSTALL
        return f"CuPy cannot be imported ({summary(error)}). {fix}"
    if tuple(map(int, re.findall(r"\d+", cupy.__version__)[:2])) < _OLDEST_CUPY:
        return f"CuPy {cupy.__version__} is older than 14.2. {_INSTALL}"
    try:
        count = cupy.cuda.runtime.getDeviceCount()
        if number >= count:
            return (
                f"There is no GPU number {number}: CUDA sees {count}, numbered from 0. "
                "Check the number, and CUDA_VISIBLE_DEVICES."
            )
        properties = cupy.cuda.runtime.getDeviceProperties(number)
    except RuntimeError as error:
        return (
            f"CUDA finds no usable GPU ({summary(error)}). Check that nvidia-smi lists one, that "
            "its driver is as new as CuPy's CUDA, and that this process was not forked from one "
            "that uses CUDA."
        )
    if (capability := (properties["major"], properties["minor"])) < OLDEST_CAPABILITY:
        return (
            f"GPU {number} has compute capability {capability[0]}.{capability[1]}, and fastmeta "
            "needs 7.5 or later. Use a newer GPU."
        )
    return None


def describe(number: int) -> str:
    """The name, compute capability and memory of a GPU that has no obstacle."""
    properties = xp.cuda.runtime.getDeviceProperties(number)
    return (
        f"{properties['name'].decode(errors='replace')}, compute capability "
        f"{properties['major']}.{properties['minor']}, {properties['totalGlobalMem'] / 1e9:.0f} GB"
        f" (CuPy {library.load('cupy').__version__})"
    )


def has_fast_float64(number: int) -> bool:
    """Data-centre cards compute it at half their float32 rate, and the others at 1/32 or less."""
    properties = xp.cuda.runtime.getDeviceProperties(number)
    return (properties["major"], properties["minor"]) in _FAST_FLOAT64


def is_out_of_memory(error: BaseException) -> bool:
    return bool(_OUT_OF_MEMORY.search(str(error)))


def release_memory(number: int) -> None:
    """Give back what CuPy's pool keeps, which no other library or process could use."""
    gc.collect()  # An abandoned job's generators hold their arrays in cycles.
    with xp.cuda.Device(number):
        xp.get_default_memory_pool().free_all_blocks()


def remedy(error: BaseException) -> str | None:
    """What to do about a driver, compiler or device-memory error; None for any other."""
    kind, text = type(error), str(error)
    from_cupy = kind.__module__.startswith("cupy")
    # Thrust's errors and those of a missing library have built-in classes.
    built_in = kind in (RuntimeError, ImportError, OSError, MemoryError)
    if from_cupy and kind.__name__ in _COMPILER_ERRORS:
        return f"The CUDA compiler may not match this GPU. {_INSTALL}"
    if (built_in or kind.__module__.startswith("cuda.")) and _MISSING_LIBRARY.search(text):
        return f"A CUDA library is missing. {_INSTALL}"
    if isinstance(error, OSError) and _raised_under_cupy(error):
        return _CACHE
    from_thrust = _THRUST_ERROR.search(text) or ("bad_alloc" in text and _raised_under_cupy(error))
    if (from_cupy and _CUPY_ERRORS.fullmatch(kind.__name__)) or (built_in and from_thrust):
        if is_out_of_memory(error):
            return "Free some GPU memory, or set a smaller memory budget with fm.set_config."
        return "Run `fastmeta info --check` in a new process to test the GPU and its driver."
    return None


def _raised_under_cupy(error: BaseException) -> bool:
    """Its cache of kernels, and a sort that runs out of device memory, raise built-in errors."""
    files = [frame.f_code.co_filename for frame, _ in walk_tb(error.__traceback__)]
    return any("cupy" in Path(file).parts for file in files)


def summary(error: BaseException) -> str:
    """An exception in one line. Compiler logs run to pages."""
    text = " ".join(str(error).split())
    return f"{type(error).__name__}: {text[:300]}{'...' * (len(text) > 300)}"
