"""Chooses the back end of a call, and runs the call again on the CPU if the GPU fails."""

import logging
from collections.abc import Callable
from contextlib import nullcontext
from traceback import clear_frames
from typing import TypeVar

from fastmeta.backends import prices
from fastmeta.backends.cpu import CpuBackend
from fastmeta.backends.cpu.pool import serial_blas
from fastmeta.backends.cuda import CudaBackend, compiled
from fastmeta.backends.cuda import device as gpu
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.host import memory_budget, thread_count
from fastmeta.backends.protocol import Backend
from fastmeta.config import get_config, parse_backend
from fastmeta.errors import (
    BackendError,
    BackendFallbackWarning,
    MemoryBudgetError,
    format_bytes,
    warn,
)

Result = TypeVar("Result")

log = logging.getLogger("fastmeta")


def dispatch(
    job: Callable[[Backend], Result],
    *,
    name: str,
    backend: str | None,
    work: float,
    device: int | None = None,
    upload: float = 0,
    download: float = 0,
    adaptive: bool = False,
    copy_on: int | None = None,
    uses_blas: bool = True,
) -> Result:
    """Run ``job`` on one back end. It may be run a second time, so it must change nothing.

    Parameters
    ----------
    name : the public call, for the log.
    backend : the caller's choice; None takes the configured one.
    work : roughly the seconds of one CPU core that the job would take.
    device : the GPU that the input lives on, if any.
    upload, download : the bytes that a GPU would have to be sent, and would send back.
    adaptive : True lets "auto" count what has been started and compiled already. It is for results
        that differ between back ends by rounding alone. A search can part at a tie, so by default
        a job pays for a cold start, and goes to the same back end whatever ran before.
    copy_on : the GPU that holds a copy of host input, if any.
    uses_blas : False saves a short job the cost of limiting BLAS, if only kernels call it.
    """
    choice = get_config()["backend"] if backend is None else parse_backend(backend)
    if device is not None or choice.startswith("cuda"):
        return _insist_on_gpu(job, name, choice, device, copy_on)
    priced = prices.Job(name, work, upload, download, adaptive)
    if choice == "auto" and (prices.repays_gpu(priced) if copy_on is None else prices.has_gpu()):
        try:
            return _run_on_gpu(job, name, copy_on)
        except MemoryBudgetError as error:
            # Refused before it started, and the host may well have more memory than the card.
            log.debug("%s does not fit the GPU: %s", name, error)
        except Exception as error:
            if (remedy := gpu.remedy(error)) is None:
                raise
            if gpu.is_out_of_memory(error):
                clear_frames(error.__traceback__)  # They hold the job's arrays.
                gpu.release_memory(_current_or(copy_on))
            failure = f"{name} failed on the GPU and runs on the CPU instead"
            message = f"{failure} ({gpu.summary(error)}). {remedy}"
            warn(message, BackendFallbackWarning)
    log.debug("%s runs on cpu", name)
    # For the whole call, or its bits would depend on whether another thread held the limit.
    with serial_blas() if uses_blas else nullcontext():
        try:
            return job(CpuBackend())
        except SystemError as error:
            # Numba's answer to Ctrl-C while a kernel runs that returns several arrays.
            cause: BaseException | None = error
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            if isinstance(cause, KeyboardInterrupt):
                raise cause from None
            raise


def explain_choice() -> dict[str, str]:
    """In words: what the configured back end would run on, and the state of each kind."""
    choice = get_config()["backend"]
    cpu = f"threads: {thread_count()}, memory budget: {format_bytes(memory_budget())}"
    if choice == "cpu":
        return {"would run": "cpu", "cpu": cpu, "cuda": 'not tried: the back end is set to "cpu"'}
    number = _number_in(choice) or 0
    if obstacle := gpu.obstacle(number):
        runs = "cpu" if choice == "auto" else f'nothing: the back end is set to "{choice}"'
        return {"would run": runs, "cpu": cpu, "cuda": f"unavailable. {obstacle}"}
    if choice != "auto":
        runs, cpu = f"cuda:{number}", f'not used: the back end is set to "{choice}"'
    else:
        runs = (
            f"cuda:{number} for input on the GPU, and for jobs long enough to repay starting it, "
            "compiling and the copies; cpu for the others"
        )
    return {"would run": runs, "cpu": cpu, "cuda": gpu.describe(number)}


def _number_in(choice: str) -> int | None:
    return int(choice[5:]) if choice.startswith("cuda:") else None


def _insist_on_gpu(
    job: Callable[[Backend], Result],
    name: str,
    choice: str,
    device: int | None,
    copy_on: int | None,
) -> Result:
    asked = _number_in(choice)
    way_out = 'Or pass backend="cpu".'
    if device is not None:
        to_host = "copy it to the host (X.get() in CuPy, X.cpu() in PyTorch)"
        if choice == "cpu" or asked not in (None, device):
            raise BackendError(
                f'The input of {name} is on GPU {device}, but the back end is "{choice}". '
                f'Pass backend="cuda:{device}", or {to_host}.'
            )
        asked, way_out = device, f'Or {to_host} and pass backend="cpu".'
    if obstacle := gpu.obstacle(asked or 0):
        raise BackendError(f"{name} cannot run on CUDA. {obstacle} {way_out}")
    try:
        return _run_on_gpu(job, name, copy_on if asked is None else asked)
    except Exception as error:
        if (remedy := gpu.remedy(error)) is None:
            raise
        raise BackendError(
            f"{name} failed on the GPU ({gpu.summary(error)}). {remedy} {way_out}"
        ) from error


def _current_or(number: int | None) -> int:
    return xp.cuda.runtime.getDevice() if number is None else number


def _run_on_gpu(job: Callable[[Backend], Result], name: str, number: int | None) -> Result:
    backend = CudaBackend(_current_or(number))
    log.debug("%s runs on cuda:%d", name, backend.device)
    with backend.running(), serial_blas():
        result = job(backend)
    compiled.jobs_run.add(name)
    return result
