"""The GPU.

The data is on the card already, unless a case says otherwise. Times include waiting for the result.
"""

import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import PredefinedSplit

import fastmeta as fm
from benchmarks import plain_cupy, tables
from benchmarks.race import Peer
from benchmarks.tables import shape_of
from fastmeta.backends.cuda import device
from fastmeta.backends.cuda.library import xp

EMULATED_ROWS = 400


@pytest.fixture
def scaled(quick):
    """Provides the GPU, and gives the function that scales a number of rows to this run."""
    if "cuda-emulated" in os.environ.get("FASTMETA_TEST_BACKENDS", "") and quick:
        from tests.cuda_harness import emulated_gpu

        with emulated_gpu():  # Only to try the cases out: these times mean nothing.
            yield lambda n_rows: min(n_rows, EMULATED_ROWS)
    elif obstacle := device.obstacle(0):
        pytest.skip(obstacle)
    else:
        yield lambda n_rows: n_rows // 10 if quick else n_rows
        xp.get_default_memory_pool().free_all_blocks()


def gaussian(n_rows, n_columns):
    """float32, five classes. Drawn on the host, where CuPy's generators would need cuRAND."""
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((n_rows, n_columns), np.float32), rng.integers(5, size=n_rows)
    X += np.float32(0.1) * y[:, None].astype(np.float32)
    return X, y


def waited(result):
    xp.cuda.get_current_stream().synchronize()
    return result


def same_measures(ours, theirs):
    assert_allclose([ours[name] for name in theirs], list(theirs.values()), rtol=1e-6, atol=1e-9)


def test_characterize(race, scaled):
    host = gaussian(scaled(10_000_000), 100)
    X, y = map(xp.asarray, host)
    race(
        f"characterize, {shape_of(X)} float32",
        lambda: fm.characterize(X, y),
        Peer("plain CuPy", lambda: plain_cupy.characterize(X, y), same_measures),
        Peer("from host memory", lambda: fm.characterize(*host, backend="cuda"), same_measures),
        Peer("the CPU back end", lambda: fm.characterize(*host, backend="cpu"), same_measures),
        memory=False,
    )
    race.note(f"{device.describe(0)}. On an H100, the aim for characterize is 50 ms.")


HARDER = {
    "float64": lambda X: X.astype(np.float64),
    "column-major": lambda X: xp.asfortranarray(X),
    "5% missing": lambda X: xp.where((X * 1e4).astype(np.int64) % 20 == 7, np.float32("nan"), X),
    "heavy tails and ties": lambda X: xp.rint(10 * X / (abs(X[::-1]) + np.float32(1e-6))),
}


@pytest.mark.parametrize("name", HARDER)
def test_harder_table(race, scaled, name):
    X, y = map(xp.asarray, gaussian(scaled(2_000_000), 100))
    harder = HARDER[name](X)
    bar = 1 / 6 if name == "5% missing" else 1 / 3
    plain = Peer("the plain table", lambda: fm.characterize(X, y), bar=bar)
    case = f"characterize, {shape_of(X)}, {name}"
    profile = race(case, lambda: fm.characterize(harder, y), plain, memory=False)
    same_measures(profile, fm.characterize(harder.get(), y.get(), backend="cpu"))


def test_correlation(race, scaled):
    X = xp.asarray(gaussian(scaled(2_000_000), 100)[0])

    def check(ours, theirs):
        assert_allclose(ours.get(), theirs.get(), atol=1e-6)

    peer = Peer("cupy.corrcoef", lambda: waited(xp.corrcoef(X, rowvar=False)), check)
    race(f"correlation, {shape_of(X)}", lambda: fm.ops.correlation(X), peer, memory=False)


def test_overlap(race, scaled):
    X, y = map(xp.asarray, gaussian(scaled(2_000_000), 100))

    def plain():
        return plain_cupy.overlap_volume([X[y == label] for label in range(5)])

    peer = Peer("plain CuPy", plain, assert_allclose)
    race(f"overlap_volume, {shape_of(X)}", lambda: fm.ops.overlap_volume(X, y), peer, memory=False)


def test_box_count(race, scaled):
    X = xp.asarray(gaussian(scaled(10_000_000), 4)[0])

    def check(ours, theirs):
        assert_array_equal(ours.s2, theirs)

    peer = Peer("plain CuPy", lambda: plain_cupy.box_curve(X), check)
    race(f"box_count, {shape_of(X)}", lambda: fm.ops.box_count(X), peer, memory=False)


def test_gram(race, scaled):
    X, sigma = xp.asarray(gaussian(scaled(50_000), 16)[0]), 4.0
    step = max(len(X) // 500, 1)

    def check(ours, theirs):
        assert_allclose(ours[::step].get(), theirs[::step].get(), atol=1e-4)

    peers = [Peer("plain CuPy", lambda: waited(plain_cupy.gaussian_gram(X, sigma)), check)]
    if find_spec("torch") and (torch := pytest.importorskip("torch")).cuda.is_available():
        rows = torch.from_dlpack(X)

        def by_torch():
            matrix = torch.cdist(rows, rows).square_().mul_(-0.5 / sigma**2).exp_()
            torch.cuda.synchronize()
            return xp.from_dlpack(matrix)

        peers.append(Peer("torch.cdist", by_torch, check))
    case = f"Gaussian gram, {len(X):,} x {shape_of(X)} float32"
    race(case, lambda: fm.ops.gram(X, sigma=sigma), *peers, memory=False)
    race.note("On an H100, the aim for gram is 10 ms.")


def digits():
    """USPS if it is at hand. A bare checkout takes a table of its shape: the same work."""
    folder = Path(os.environ.get("FASTMETA_DATA", ""), "examples")
    if (folder / "zip.train.gz").exists():
        parts = [np.loadtxt(folder / f"zip.{part}.gz") for part in ("train", "test")]
        table = np.concatenate(parts)
        return "USPS", table[:, 1:].copy(), table[:, 0].astype(int)
    return "Gaussian", *tables.gaussian(9298, 256, 10)


def test_genetic_selection(race, scaled):
    name, *whole = digits()
    host = [array[: scaled(len(array))] for array in whole]
    size, generations = (100, 20) if len(host[0]) > EMULATED_ROWS else (4, 1)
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

    race(
        f"GeneticSelector, {name} {shape_of(X)}, {size} x {generations}",
        lambda: search(X, y, backend="cuda"),
        Peer("the CPU back end", lambda: search(*host, backend="cpu"), check),
        memory=False,
    )
    race.note("On an H100, the aim for the genetic search on USPS is 0.1 s.")


@pytest.mark.parametrize(("n_rows", "n_background"), [(3_000_000, 0), (200_000, 100)])
def test_treeshap(race, scaled, n_rows, n_background):
    host = gaussian(scaled(n_rows), 127)[0]
    seen = host[:20_000]
    model = HistGradientBoostingRegressor(
        max_iter=min(100, len(host) // 200), max_depth=6, max_leaf_nodes=64, early_stopping=False
    ).fit(seen, np.sin(seen).sum(axis=1))
    explainer = fm.explain.TreeExplainer(model, seen[:n_background] if n_background else None)
    X, step = xp.asarray(host), max(len(host) // 10_000, 1)

    def check(ours, theirs):
        assert_allclose(ours[::step].get(), theirs[::step], atol=1e-9)

    against = f", against {n_background} rows" if n_background else ""
    race(
        f"TreeSHAP, {shape_of(X)}, {model.n_iter_} trees of depth 6{against}",
        lambda: explainer.shap_values(X),
        Peer("the CPU back end", lambda: explainer.shap_values(host, backend="cpu"), check),
        memory=False,
    )
    if not n_background:
        race.note("On an H100, the aim for TreeSHAP without a background is 0.3 s.")
