"""Chooses the back end of a call."""

import logging
from collections.abc import Callable
from typing import TypeVar

from fastmeta.backends.cpu import CpuBackend
from fastmeta.backends.protocol import Backend
from fastmeta.config import get_config, parse_backend
from fastmeta.errors import BackendError

Result = TypeVar("Result")

log = logging.getLogger("fastmeta")


def dispatch(
    job: Callable[[Backend], Result],
    *,
    name: str,
    backend: str | None,
    work: float,
    device: int | None = None,
) -> Result:
    """Run ``job`` on one back end. It may be run a second time, so it must change nothing.

    Parameters
    ----------
    name : the public call, for the log.
    backend : the caller's choice; None takes the configured one.
    work : roughly the seconds of one CPU core that the job would take.
    device : the GPU that the input lives on, if any.
    """
    choice = get_config()["backend"] if backend is None else parse_backend(backend)
    if choice.startswith("cuda") or device is not None:
        raise BackendError('This build has no CUDA back end. Pass backend="cpu" and host data.')
    log.debug("%s runs on cpu", name)
    return job(CpuBackend())
