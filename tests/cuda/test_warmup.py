"""After ``warmup`` on a GPU the main jobs compile nothing, on other tables than its own."""

import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

import fastmeta as fm
from fastmeta import compilation
from fastmeta.backends.cuda import compiled
from fastmeta.engine import fold
from tests.cuda_harness import to_device
from tests.cuda_harness.counts import counting
from tests.cuda_harness.shortcuts import trees_by_the_cpu


def run_main_jobs():
    rng = np.random.default_rng(1)
    y = rng.integers(5, size=11_000)
    host = (rng.normal(size=(len(y), 9)) + 0.5 * y[:, None]).astype(np.float32)
    X, labels = to_device(host), to_device(y)
    fm.characterize(X, labels)
    fm.characterize(host[:700].astype(np.float64), y[:700], backend="cuda")
    X, labels = X[:150], labels[:150]
    fm.characterize(X, labels, measures="complexity")
    fm.ops.gram(X, sigma=4)
    fm.selection.GeneticSelector(population_size=6, n_generations=2, cv=3).fit(X, labels)
    fm.select(X, labels, cv=3)
    model = HistGradientBoostingRegressor(max_iter=3, max_depth=6).fit(host[:500], y[:500])
    fm.explain.TreeExplainer(model).shap_values(X)


def test_the_stand_in_sees_no_new_kernel(card, monkeypatch):
    monkeypatch.setattr(compilation, "_cpu_steps", list)
    monkeypatch.setattr(compilation.checks, "families", dict)  # The jobs alone must be enough.
    with trees_by_the_cpu():
        with counting() as warming:
            fm.warmup(backend="cuda")
        assert compiled.is_compiled("any job")
        monkeypatch.setattr(fold, "MAX_BLOCK_ROWS", 5000)
        with counting() as later:
            run_main_jobs()
    known = warming.variants
    assert len(later.kernels) > 10
    new = {f"{e.line}: {v}" for e in later.events for v in e.cost.variants if v not in known}
    assert not new, "\n".join(sorted(new))


def test_a_real_cache_does_not_grow(gpu, tmp_path):
    if "emulated" in gpu:
        pytest.skip("needs a real GPU")
    sizes = []
    for code in (
        "from fastmeta.compilation import _gpu_steps; [step() for step in _gpu_steps(0)]",
        "from tests.cuda.test_warmup import run_main_jobs; run_main_jobs()",
    ):
        environment = {**os.environ, "CUPY_CACHE_DIR": str(tmp_path)}
        subprocess.run([sys.executable, "-c", code], env=environment, check=True)
        sizes.append(len(list(tmp_path.glob("*.cubin"))))
    assert 0 < sizes[0] == sizes[1]


@pytest.mark.parametrize(
    ("backend", "told", "kind"),
    [("auto", pytest.warns, fm.BackendFallbackWarning), ("cuda", pytest.raises, fm.BackendError)],
)
def test_a_failing_gpu_is_not_recorded_as_warm(card, monkeypatch, backend, told, kind):
    import cupy

    monkeypatch.setattr(compilation, "_cpu_steps", list)
    card.fault = cupy.cuda.runtime.CUDARuntimeError(700)
    with told(kind, match="illegal memory"):
        fm.warmup(backend=backend)
    assert not compiled.is_compiled("any job")
