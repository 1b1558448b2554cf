"""Settings: which back end runs, on how many threads, in how much memory."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypedDict, cast

from fastmeta.errors import unknown_name
from fastmeta.version import __version__


class Config(TypedDict):
    backend: str
    threads: int | None
    memory: int | None


class _Keep(Enum):
    """Marks a setting that the caller left out; None means "choose for me"."""

    KEEP = "keep"

    def __repr__(self) -> str:
        return "<unchanged>"


_KEEP = _Keep.KEEP
_process_settings: dict[str, Any] = {}
_context_settings: ContextVar[dict[str, Any] | None] = ContextVar("fastmeta", default=None)


def parse_backend(backend: object) -> str:
    if isinstance(backend, str) and re.fullmatch(r"auto|cpu|cuda(:\d+)?", backend):
        return backend
    if str(backend).casefold().startswith("gpu"):
        raise ValueError(f"Unknown back end {backend!r}. Did you mean 'cuda'?")
    raise unknown_name("back end", backend, ["auto", "cpu", "cuda", "cuda:1"])


def _parse_threads(threads: object) -> int | None:
    if threads is None:
        return None
    if isinstance(threads, Integral | str) and str(threads).isdecimal() and int(threads) > 0:
        return int(threads)
    raise ValueError(f"threads must be a whole number from 1 up, or None; got {threads!r}.")


def _parse_memory(memory: object) -> int | None:
    if memory is None:
        return None
    size = 0.0
    if isinstance(memory, Real) and not isinstance(memory, bool):
        size = float(memory)
    elif found := re.fullmatch(r"(\d+\.?\d*(?:e\d+)?) ?(?:([kmgt])(i?))?b?", str(memory).lower()):
        number, prefix, binary = found.groups()
        size = float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " ")
    if not 1 <= size < float("inf"):
        raise ValueError(f'memory must be a number of bytes or a size like "2GB"; got {memory!r}.')
    return int(size)


_PARSERS = {"backend": parse_backend, "threads": _parse_threads, "memory": _parse_memory}


def _parse(**settings: object) -> dict[str, Any]:
    return {name: _PARSERS[name](value) for name, value in settings.items() if value is not _KEEP}


def get_config() -> Config:
    """The settings in force: ``backend``, ``threads`` and ``memory`` (None is automatic)."""
    settings = {**_process_settings, **(_context_settings.get() or {})}
    for name, parse in _PARSERS.items():
        variable = f"FASTMETA_{name.upper()}"
        if name not in settings and (text := os.environ.get(variable)):
            try:
                settings[name] = parse(text.strip())
            except ValueError as error:
                raise ValueError(f"{variable}: {error}") from None
    return cast(Config, {"backend": "auto", "threads": None, "memory": None, **settings})


def set_config(
    backend: str | _Keep = _KEEP,
    threads: int | _Keep | None = _KEEP,
    memory: float | str | _Keep | None = _KEEP,
) -> None:
    """Change settings for the process, or until the enclosing ``config_context`` ends.

    Parameters
    ----------
    backend : "auto", "cpu", "cuda" or "cuda:N"
    threads : int or None
        None uses the cores that this process may run on, at most ``OMP_NUM_THREADS``.
    memory : int, str or None
        The budget for working memory, in bytes or as "2GB". None is half of what is free.
    """
    changes = _parse(backend=backend, threads=threads, memory=memory)
    if (local := _context_settings.get()) is None:
        _process_settings.update(changes)
    else:
        _context_settings.set({**local, **changes})


@contextmanager
def config_context(
    backend: str | _Keep = _KEEP,
    threads: int | _Keep | None = _KEEP,
    memory: float | str | _Keep | None = _KEEP,
) -> Iterator[None]:
    """Like ``set_config``, for this thread and the length of a ``with`` block."""
    changes = _parse(backend=backend, threads=threads, memory=memory)
    token = _context_settings.set({**(_context_settings.get() or {}), **changes})
    try:
        yield
    finally:
        _context_settings.reset(token)


def cache_directory() -> Path:
    """Where compiled kernels are kept."""
    if chosen := os.environ.get("FASTMETA_CACHE_DIR"):
        return Path(chosen)
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    home = os.path.expanduser("~")  # Still "~" for a container's nameless user.
    return Path(base or Path(os.sep if home == "~" else home, ".cache")) / "fastmeta"


def cache_obstacle() -> str | None:
    """Why newly compiled kernels cannot be kept, if so."""
    folder = (cache_directory() / __version__).absolute()
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        return None
    return f"{cache_directory()} cannot be written. Set FASTMETA_CACHE_DIR to keep new kernels"
