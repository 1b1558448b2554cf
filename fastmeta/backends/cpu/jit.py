"""The one decorator that compiles kernels, and their cache on disk."""

import hashlib
import inspect
import logging
import os
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import compiler, serialize
from numba.core.caching import NullCache
from numba.core.runtime import rtsys
from numpy.typing import NDArray

from fastmeta.config import cache_directory
from fastmeta.version import __version__

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger("fastmeta.compile")

_IMPORT = re.compile(r"from fastmeta\.backends\.((?:cpu|protocol)[\w.]*) import (\([^)]*|.*)")


def kernel(function: Function) -> Function:
    """Compile on first use: without the GIL, with NumPy's division, and cached on disk.

    There is no fastmath, which would delete the tests for NaN: ``intrinsics`` has the operations
    that may be reordered. The cache notices edits to the files that a kernel's file imports.
    """
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    compiled._cache = _DiskCache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Like ``kernel``, for a helper that only kernels call. LLVM inlines it into their loops."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A read-only view, so that the caller's arrays need one compiled signature and not two."""
    view = array.view()
    view.flags.writeable = False
    return view


@cache
def _source_digest(path: str) -> str:
    """Covers what a kernel's code depends on: its file, and its imports from the back ends."""
    sources, texts = [Path(path)], []
    for source in sources:
        texts.append(text := source.read_text("utf-8"))
        for module, names in _IMPORT.findall(text):
            place = Path(__file__).parents[1].joinpath(*module.split("."))
            for stem in place, *(place / name for name in re.findall(r"\w+", names)):
                if (imported := stem.with_suffix(".py")).is_file() and imported not in sources:
                    sources.append(imported)
    return hashlib.sha256("".join(texts).encode()).hexdigest()


class _DiskCache(NullCache):  # type: ignore[misc]
    """One file for each compiled signature, replaced atomically.

    Numba's own cache shares an index between signatures, which two processes can corrupt; it
    misses edits to helpers; and it cannot be read from a folder that cannot be written.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name, self.module = function.__name__, function.__module__
        self.source = inspect.getfile(function)

    def _path(self, signature: Any, codegen: Any) -> Path:
        versions = sys.version, numba.__version__, numba.config.BOUNDSCHECK, codegen.magic_tuple()
        # A stored kernel imports its module by name, so a file that moves must compile again.
        key = repr((self.module, _source_digest(self.source), signature, versions))
        digest = hashlib.sha256(key.encode()).hexdigest()[:32]
        return cache_directory() / __version__ / f"{self.name}-{digest}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            stored = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            stored = b""
        checksum, payload = stored[:32], stored[32:]
        if hashlib.sha256(payload).digest() != checksum:
            log.info("compiling %s", self.name)
            return None
        rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # Addresses mean nothing to the next process.
            return
        payload = serialize.dumps(result._reduce())
        path = self._path(signature, result.codegen)
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(hashlib.sha256(payload).digest() + payload)
            os.replace(draft, path)
        except OSError as error:
            log.debug("cannot cache %s: %s", self.name, error)
            with suppress(OSError):
                draft.unlink()
