"""The cores and memory that this process may use."""

import math
import os
from functools import cache
from pathlib import Path

from fastmeta.config import get_config

_CGROUP = Path("/sys/fs/cgroup")


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _number_after(words: list[str], key: str) -> int | None:
    return int(words[words.index(key) + 1]) if key in words else None


@cache
def _container_cores() -> float:
    quota = _words(_CGROUP / "cpu.max") or [
        *_words(_CGROUP / "cpu/cpu.cfs_quota_us"),
        *_words(_CGROUP / "cpu/cpu.cfs_period_us"),
    ]
    if len(quota) == 2 and quota[0].isdecimal():
        return math.ceil(int(quota[0]) / int(quota[1]))
    return math.inf


def thread_count() -> int:
    """The configured threads, or else the cores left by affinity, quota and OMP_NUM_THREADS."""
    if chosen := get_config()["threads"]:
        return chosen
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    openmp = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    asked = int(openmp) if openmp.isdecimal() and int(openmp) else cores
    return int(min(cores, asked, _container_cores()))


def _container_free() -> float:
    for limit, usage, stat, cache_key in (
        ("memory.max", "memory.current", "memory.stat", "inactive_file"),
        (
            "memory/memory.limit_in_bytes",
            "memory/memory.usage_in_bytes",
            "memory/memory.stat",
            "total_inactive_file",
        ),
    ):
        numbers = _words(_CGROUP / limit) + _words(_CGROUP / usage)
        if len(numbers) == 2 and numbers[0].isdecimal():
            reclaimable = _number_after(_words(_CGROUP / stat), cache_key) or 0
            return int(numbers[0]) - int(numbers[1]) + reclaimable
    return math.inf


def free_memory() -> int:
    """Bytes that could be allocated now, container limits included."""
    if kilobytes := _number_after(_words(Path("/proc/meminfo")), "MemAvailable:"):
        return int(min(kilobytes * 1024, _container_free()))
    import psutil  # Only here, so that Linux needs nothing but NumPy to run on arrays.

    return int(psutil.virtual_memory().available)


def memory_budget() -> int:
    """The configured budget, or else half of the free host memory."""
    return get_config()["memory"] or max(free_memory() // 2, 1)
