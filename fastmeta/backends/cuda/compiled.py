"""Whether a job's kernels are known to be compiled. CuPy's cache cannot be asked."""

import os
from contextlib import suppress
from pathlib import Path

from fastmeta.backends.cuda import device
from fastmeta.backends.cuda.library import xp
from fastmeta.version import __version__

jobs_run: set[str] = set()
"""The public calls that this process has finished on a GPU."""


def is_compiled(job: str) -> bool:
    """It imports CuPy only where ``warmup`` has run on a GPU."""
    if job in jobs_run:
        return True
    if not (cards := _warmed_cards()) or device.obstacle(0):
        return False
    return device.describe(xp.cuda.runtime.getDevice()) in cards


def record_warmup(number: int) -> None:
    if os.environ.get("CUPY_CACHE_IN_MEMORY", "0") in ("", "0"):
        with suppress(OSError):  # Then "auto" only stays as careful as before.
            cards = sorted({*_warmed_cards(), device.describe(number)})
            _record().write_text("\n".join(cards), "utf-8")


def _warmed_cards() -> list[str]:
    try:
        return _record().read_text("utf-8", "replace").splitlines()
    except OSError:
        return []


def _record() -> Path:
    """It lies in CuPy's cache, so that it is copied and deleted with the kernels."""
    folder = os.environ.get("CUPY_CACHE_DIR") or os.path.expanduser("~/.cupy/kernel_cache")
    return Path(folder, f"fastmeta-{__version__}.warm")
