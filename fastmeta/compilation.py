"""Compiling every kernel ahead of its first use."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

import numpy as np

from fastmeta.backends import Backend, checks, dispatch
from fastmeta.measures.characterize import characterize
from fastmeta.ops import correlation
from fastmeta.progress import Progress, reporter
from fastmeta.summaries.quantiles.exact import MAX_SORTED_ROWS


def warmup(*, backend: str | None = None, progress: Progress = None) -> None:
    """Compile every kernel now and cache it on disk, for instance while building a container.

    Under "auto" this compiles for the CPU, and for the GPU if there is a usable one.
    """
    chosen = dispatch(lambda found: found.name, name="warmup", backend=backend, work=np.inf)
    steps: list[Callable[[], object]] = []
    for name in ["cpu"] if chosen == "cpu" else ["cpu", backend]:
        for family in checks.families():
            job = partial(_run_family, family)
            steps.append(partial(dispatch, job, name="warmup", backend=name, work=np.inf))
    steps.append(_run_main_job)
    with reporter(progress, "compiling") as report:
        for done, step in enumerate(steps, 1):
            step()
            report(done, len(steps))


def _run_family(family: str, backend: Backend) -> None:
    for _ in import_module(f"{checks.__name__}.{family}").results(backend):
        pass


def _run_main_job() -> None:
    """Numba compiles for the exact types it is given, so go the way that real calls go."""
    rng = np.random.default_rng(0)
    for n_rows in (100, MAX_SORTED_ROWS + 1):
        X, y = rng.standard_normal((n_rows, 40)), rng.integers(3, size=n_rows)
        X[0, 0] = np.nan
        characterize(X, y, backend="cpu")
        characterize(X[:, :4], y, categorical=[3], backend="cpu")
        correlation(X, backend="cpu")
    for target in y, X[:, -1]:  # Some measures have kernels that only the CPU has.
        characterize(X[:100, :4], target[:100], measures="all", backend="cpu")
