"""The jobs that have an aim on an H100, with their data on the card already.

Each is built by a function of ``scaled``, which cuts a number of rows down for a trial run.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.testing import assert_allclose

import fastmeta as fm
from benchmarks import plain_cupy, tables
from benchmarks.race import Peer
from benchmarks.tables import shape_of
from fastmeta.backends.cuda.library import xp

EMULATED_ROWS = 200
CPU = "the CPU back end"
_ROWS_PER_DRAW = 2**17


class Case(NamedTuple):
    title: str
    aim: float | None
    """In seconds."""
    run: Callable[[], Any]
    peers: list[Peer]


def is_emulated():
    return "cuda-emulated" in os.environ.get("FASTMETA_TEST_BACKENDS", "")


@contextmanager
def gpu_for(quick):
    """Provides the GPU, and gives ``scaled``."""
    if is_emulated():  # Only to try the cases out: these times mean nothing.
        from tests.cuda_harness import emulated_gpu
        from tests.cuda_harness.shortcuts import trees_by_the_cpu

        with emulated_gpu(), trees_by_the_cpu():
            yield lambda n_rows: min(n_rows, EMULATED_ROWS)
    else:
        yield lambda n_rows: n_rows // 10 if quick else n_rows
        xp.get_default_memory_pool().free_all_blocks()


def has_torch():
    """It is imported only when a peer runs: that takes seconds."""
    return not is_emulated() and find_spec("torch") is not None


def gaussian(n_rows, n_columns):
    """float32, five classes. Drawn on the host, where CuPy's generators would need cuRAND."""
    X = np.empty((n_rows, n_columns), np.float32)
    y = np.random.default_rng(0).integers(5, size=n_rows)

    def draw(top):
        rows = slice(top, top + _ROWS_PER_DRAW)
        np.random.default_rng([1, top]).standard_normal(dtype=np.float32, out=X[rows])
        X[rows] += np.float32(0.1) * y[rows, None].astype(np.float32)

    with ThreadPoolExecutor() as pool:
        list(pool.map(draw, range(0, n_rows, _ROWS_PER_DRAW)))
    return X, y


def waited(result):
    xp.cuda.get_current_stream().synchronize()
    return result


def same_measures(ours, theirs):
    assert_allclose([ours[name] for name in theirs], list(theirs.values()), rtol=1e-6, atol=1e-9)


def characterize(scaled):
    host = gaussian(scaled(10_000_000), 100)
    X, y = map(xp.asarray, host)
    peers = [
        Peer("plain CuPy", lambda: plain_cupy.characterize(X, y), same_measures),
        Peer("from host memory", lambda: fm.characterize(*host, backend="cuda"), same_measures),
        Peer(CPU, lambda: fm.characterize(*host, backend="cpu"), same_measures),
    ]
    return Case(f"characterize, {shape_of(X)} float32", 0.05, lambda: fm.characterize(X, y), peers)


def gram(scaled):
    X, sigma = xp.asarray(gaussian(scaled(50_000), 16)[0]), 4.0
    step = max(len(X) // 500, 1)

    def check(ours, theirs):
        assert_allclose(ours[::step].get(), theirs[::step].get(), atol=1e-4)

    def by_torch():
        import torch

        rows = torch.from_dlpack(X)
        matrix = torch.cdist(rows, rows).square_().mul_(-0.5 / sigma**2).exp_()
        torch.cuda.synchronize()
        return xp.from_dlpack(matrix)

    peers = [Peer("plain CuPy", lambda: waited(plain_cupy.gaussian_gram(X, sigma)), check)]
    peers += [Peer("torch.cdist", by_torch, check)] if has_torch() else []
    title = f"Gaussian gram, {len(X):,} x {shape_of(X)} float32"
    return Case(title, 0.01, lambda: fm.ops.gram(X, sigma=sigma), peers)


def _digits():
    """USPS if it is at hand. A bare checkout takes a table of its shape: the same work."""
    folder = Path(os.environ.get("FASTMETA_DATA", ""), "examples")
    if (folder / "zip.train.gz").exists():
        parts = [np.loadtxt(folder / f"zip.{part}.gz") for part in ("train", "test")]
        table = np.concatenate(parts)
        return "USPS", table[:, 1:].copy(), table[:, 0].astype(int)
    return "Gaussian", *tables.gaussian(9298, 256, 10)


def genetic(scaled):
    from sklearn.model_selection import PredefinedSplit

    name, *whole = _digits()
    host = [array[: scaled(len(array))] for array in whole]
    size, generations = (4, 1) if is_emulated() else (100, 20)
    folds = PredefinedSplit(np.where(np.arange(len(host[0])) < len(host[0]) * 7291 // 9298, -1, 0))
    X, y = map(xp.asarray, host)
    options = {"population_size": size, "n_generations": generations, "random_state": 0}

    def search(*table, backend):
        return fm.selection.GeneticSelector(cv=folds, backend=backend, **options).fit(*table)

    def check(ours, theirs):
        # The searches may part at a tie, so each one's score is checked instead.
        scorer = fm.ops.SubsetScorer(*host, cv=folds, backend="cpu")
        for found in ours, theirs:
            assert_allclose(scorer.score(found.get_support()), found.best_score_, rtol=1e-9)

    title = f"GeneticSelector, {name} {shape_of(X)}, {size} x {generations}"
    peer = Peer(CPU, lambda: search(*host, backend="cpu"), check)
    return Case(title, 0.1, lambda: search(X, y, backend="cuda"), [peer])


def treeshap(scaled, n_rows=3_000_000, n_background=0):
    from sklearn.ensemble import HistGradientBoostingRegressor

    host = gaussian(scaled(n_rows), 127)[0]
    seen = host[:20_000]
    model = HistGradientBoostingRegressor(
        max_iter=min(100, len(host) // 100), max_depth=6, max_leaf_nodes=64, early_stopping=False
    ).fit(seen, np.sin(seen).sum(axis=1))
    explainer = fm.explain.TreeExplainer(model, seen[:n_background] if n_background else None)
    X, step = xp.asarray(host), max(len(host) // 10_000, 1)

    def check(ours, theirs):
        assert_allclose(ours[::step].get(), theirs[::step], atol=1e-9)

    against = f", against {n_background} rows" if n_background else ""
    title = f"TreeSHAP, {shape_of(X)}, {model.n_iter_} trees of depth 6{against}"
    peer = Peer(CPU, lambda: explainer.shap_values(host, backend="cpu"), check)
    return Case(title, None if n_background else 0.3, lambda: explainer.shap_values(X), [peer])


def select(scaled):
    values = gaussian(scaled(1_000_000), 4 if is_emulated() else 100)[0]
    weights = 0.7 ** np.arange(min(10, values.shape[1]))
    noise = np.random.default_rng(2).normal(size=len(values))
    host = values, (values[:, : len(weights)] @ weights + 0.5 * noise > 0).astype(np.int64)
    X, y = map(xp.asarray, host)
    options = {"cv": 2} if is_emulated() else {}

    def check(ours, theirs):
        assert ours.support_[:2].all()
        assert_allclose(ours.score_, theirs.score_, atol=0.01)  # The searches may part at a tie.

    peer = Peer(CPU, lambda: fm.select(*host, backend="cpu", **options), check)
    return Case(f"select, {shape_of(X)} float32", 1, lambda: fm.select(X, y, **options), [peer])


def complexity(scaled):
    host = gaussian(scaled(100_000), 50)
    X, y = map(xp.asarray, host)

    def measure(*table, **options):
        return fm.characterize(*table, measures="complexity", random_state=0, **options)

    def by_torch():
        """One of the group's measures alone: the error of the nearest neighbour."""
        import torch

        rows, labels = torch.from_dlpack(X), torch.from_dlpack(y)
        rows = (rows - rows.amin(0)) / (rows.amax(0) - rows.amin(0))
        tiles = (torch.cdist(tile, rows, p=1) for tile in rows.split(2048))
        nearest = torch.cat([tile.topk(2, largest=False).indices[:, 1] for tile in tiles])
        return float((labels[nearest] != labels).double().mean())

    def same_error(ours, theirs):
        assert_allclose(ours["n3.mean"], theirs, atol=1e-3)

    peers = [Peer(CPU, lambda: measure(*host, backend="cpu"), same_measures)]
    peers += [Peer("n3 by torch.cdist in tiles", by_torch, same_error)] if has_torch() else []
    return Case(f"the complexity group, {shape_of(X)} float32", 1, lambda: measure(X, y), peers)


AIMS = {
    build.__name__: build for build in (characterize, gram, genetic, treeshap, select, complexity)
}
