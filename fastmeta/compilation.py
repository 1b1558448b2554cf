"""Compiling every kernel ahead of its first use."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import product

import numpy as np

from fastmeta.backends import Array, Backend, checks, dispatch
from fastmeta.backends.cuda import compiled
from fastmeta.config import config_context, get_config
from fastmeta.errors import BackendError, BackendFallbackWarning, warn
from fastmeta.measures.characterize import characterize
from fastmeta.ops import box_count, correlation, gram, overlap_volume
from fastmeta.progress import Progress, reporter
from fastmeta.summaries.quantiles.exact import MAX_SORTED_ROWS

Step = Callable[[], object]
Upload = Callable[[Array], Array]

_SHORT, _LONG = 100, MAX_SORTED_ROWS + 1
_BUDGET_OF_SEVERAL_BLOCKS = "4MB"


def warmup(*, backend: str | None = None, progress: Progress = None) -> None:
    """Compile every kernel now and cache it on disk, for instance while building a container.

    Under "auto" this compiles for the CPU, and for the GPU if there is a usable one.
    """
    gpu = dispatch(lambda found: found.device, name="warmup", backend=backend, work=np.inf)
    steps = _cpu_steps() + ([] if gpu is None else _gpu_steps(gpu))
    with reporter(progress, "compiling") as report:
        for done, step in enumerate(steps, 1):
            try:
                step()
            except BackendError as error:
                if (backend or get_config()["backend"]) != "auto":
                    raise
                return warn(f"Only the CPU's kernels are compiled. {error}", BackendFallbackWarning)
            report(done, len(steps))


def _cpu_steps() -> list[Step]:
    run = partial(dispatch, name="warmup", backend="cpu", work=0)
    return [
        *(partial(run, partial(_run_family, name)) for name in checks.families()),
        _run_main_job,
    ]


def _gpu_steps(number: int) -> list[Step]:
    """CuPy compiles a kernel for each operation, dtype and layout, so the main jobs must run."""
    choice = f"cuda:{number}"

    def run_job(job: Callable[[str, Upload], None], dtype: str, backend: Backend) -> None:
        with config_context(backend=choice, memory=None):
            job(dtype, backend.xp.asarray)

    jobs = [partial(_run_family, name) for name in checks.families()]
    jobs += [partial(run_job, *pair) for pair in product(_GPU_JOBS, ("float32", "float64"))]
    steps: list[Step] = [partial(dispatch, j, name="warmup", backend=choice, work=0) for j in jobs]
    return [*steps, partial(compiled.record_warmup, number)]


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


def _table(n_rows: int, n_columns: int, dtype: str) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((n_rows, n_columns)), rng.integers(3, size=n_rows)
    X[:, 0], X[:, 1] = X[:, 0].round(), X[:, 1] + y
    return X.astype(dtype), y


def _measure(dtype: str, upload: Upload) -> None:
    for n_rows, has_gaps in product((_SHORT, _LONG), (False, True)):
        X, y = _table(n_rows, 6, dtype)
        X[0, 1] = np.nan if has_gaps else 0
        with config_context(memory=_BUDGET_OF_SEVERAL_BLOCKS if n_rows == _LONG else None):
            characterize(upload(X), upload(y))
            characterize(X, y, categorical=[0])
            correlation(upload(X)), box_count(upload(X)), overlap_volume(upload(X), upload(y))


def _measure_pairs(dtype: str, upload: Upload) -> None:
    X, y = map(upload, _table(_SHORT, 4, dtype))
    characterize(X, y, measures="complexity")
    gram(X), gram(X[:9], X, sigma=1), gram(X.get(), sigma=1)


def _search(dtype: str, upload: Upload) -> None:
    from fastmeta.selection import GeneticSelector
    from fastmeta.selection.auto import select

    X, y = map(upload, _table(_SHORT, 4, dtype))
    GeneticSelector(population_size=4, n_generations=1, cv=2, random_state=0).fit(X, y)
    select(X, y, cv=2)


def _explain(dtype: str, upload: Upload) -> None:
    from sklearn.ensemble import RandomForestRegressor

    from fastmeta.explain import TreeExplainer

    X, y = _table(_SHORT, 4, dtype)
    model = RandomForestRegressor(2, max_depth=3, random_state=0).fit(X, y)
    for explainer in TreeExplainer(model), TreeExplainer(model, X[:5]):
        for rows in X, upload(X):
            explainer.shap_values(rows), explainer.mean_abs(rows)


_GPU_JOBS = _measure, _measure_pairs, _search, _explain
