"""Measures a call's memory, and keeps the price of fresh pages out of its time."""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # From glibc's malloc.h.
ARROW_KEEPS_FREED_MS = "MIMALLOC_PURGE_DELAY"  # Read once, when pyarrow is loaded.


def keep_freed_memory() -> None:
    """Make glibc reuse what is freed, large arrays too.

    A virtual machine may hand free pages back to its host, and take a second to regain 400 MB.
    Peers allocate more than we do, so that would flatter us.
    """
    with suppress(OSError, AttributeError):
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, -1)


def resident(field: str = "VmRSS:") -> int:
    """In bytes; 0 where the system does not say."""
    try:
        words = Path("/proc/self/status").read_text().split()
    except OSError:
        return 0
    return 1024 * int(words[words.index(field) + 1])


def extra_memory(function: Callable[[], Any]) -> int | None:
    """How far resident memory rises during the call. Linux only."""
    with suppress(OSError, AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
    try:
        Path("/proc/self/clear_refs").write_text("5")
        before = resident()
    except OSError:
        return None
    function()
    return max(resident("VmHWM:") - before, 0)
