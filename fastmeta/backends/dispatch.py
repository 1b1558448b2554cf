"""Chooses the back end of a call, and runs the call again on the CPU if the GPU fails."""

import logging
from collections.abc import Callable
from contextlib import nullcontext
from typing import TypeVar

from fastmeta.backends.cpu import CpuBackend
from fastmeta.backends.cpu.pool import serial_blas
from fastmeta.backends.cuda import CudaBackend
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

# What a GPU must repay. Estimates, not measurements: importing CuPy and starting CUDA take about a
# second, once; after that a call pays only for its launches and its uploads.
SECONDS_TO_START = 1.0
SECONDS_ONCE_STARTED = 0.05
UPLOAD_BYTES_PER_SECOND = 10e9


def dispatch(
    job: Callable[[Backend], Result],
    *,
    name: str,
    backend: str | None,
    work: float,
    device: int | None = None,
    upload: float = 0,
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
    upload : the bytes that a GPU would have to be sent.
    copy_on : the GPU that holds a copy of host input, if any.
    uses_blas : False saves a short job the cost of limiting BLAS, if only kernels call it.
    """
    choice = get_config()["backend"] if backend is None else parse_backend(backend)
    if device is not None or choice.startswith("cuda"):
        return _insist_on_gpu(job, name, choice, device, copy_on)
    if choice == "auto" and (copy_on is not None or _repays_gpu(work, upload)) and _has_gpu():
        try:
            return _run_on_gpu(job, name, copy_on)
        except MemoryBudgetError as error:
            # Refused before it started, and the host may well have more memory than the card.
            log.debug("%s does not fit the GPU: %s", name, error)
        except Exception as error:
            if (remedy := gpu.remedy(error)) is None:
                raise
            failure = f"{name} failed on the GPU and runs on the CPU instead"
            message = f"{failure} ({gpu.summary(error)}). {remedy}"
            warn(message, BackendFallbackWarning)
    log.debug("%s runs on cpu", name)
    # For the whole call, or its bits would depend on whether another thread held the limit.
    with serial_blas() if uses_blas else nullcontext():
        return job(CpuBackend())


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
            f"cuda:{number} for input on the GPU, and for jobs that would take the CPU "
            f"{SECONDS_TO_START:g} s longer than their upload; cpu for the others"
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


def _repays_gpu(work: float, upload: float) -> bool:
    if work < SECONDS_ONCE_STARTED:
        return False
    overhead = SECONDS_ONCE_STARTED if gpu.started() else SECONDS_TO_START
    return work / thread_count() >= overhead + upload / UPLOAD_BYTES_PER_SECOND


def _has_gpu() -> bool:
    if obstacle := gpu.obstacle(0):
        log.debug("no GPU: %s", obstacle)
    return obstacle is None


def _run_on_gpu(job: Callable[[Backend], Result], name: str, number: int | None) -> Result:
    backend = CudaBackend(xp.cuda.runtime.getDevice() if number is None else number)
    log.debug("%s runs on cuda:%d", name, backend.device)
    with backend.running(), serial_blas():
        return job(backend)
