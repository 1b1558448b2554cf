"""Runs the CUDA back end without a GPU. docs/kernels.md says what each check can see."""

import os
import shutil
from contextlib import contextmanager
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest

from fastmeta.backends.cuda import compiled, device, library
from tests.cuda_harness.card import Card, card


def require(is_there, what):
    """Skip a test for want of a tool; in CI, where a skip would go unseen, fail it."""
    if not is_there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@contextmanager
def emulated_gpu(**properties):
    """Put the stand-in and the emulator in CuPy's place. Gives the Card, with fresh counters."""
    require(shutil.which("g++") and find_spec("cupy"), "g++ and cupy-cuda13x")
    from tests.cuda_harness import standin

    with (
        # A new function each time: the dispatcher remembers what it found behind each.
        patch.object(library, "load", lambda package: standin.load(package)),
        patch.object(device, "_started_in", None),
        patch.object(compiled, "jobs_run", set()),
        TemporaryDirectory() as cache,
        patch.dict(os.environ, CUPY_CACHE_DIR=cache),
        patch.dict(vars(card), vars(Card(**properties))),
    ):
        yield card


def to_device(array):
    """A CuPy array on a real GPU, and the stand-in's on the emulated one."""
    return library.xp.asarray(array)


def on_device(array):
    return library.on_device(array)
