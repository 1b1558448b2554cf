import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition as theirs

import fastmeta as fm
from fastmeta.decomposition import KernelPCA, eigen, sketch
from tests.cuda_harness import on_device, to_device
from tests.reduce import references

X, NEW = np.split(np.random.default_rng(0).random((100, 4)) * [2, 1.5, 1, 0.5], [90])
DIGITS = [372.92279335, 310.50554675, 244.88144786]


@pytest.fixture(params=["whole", "iterated"])
def solver(request, monkeypatch):
    monkeypatch.setattr(eigen, "worth_iterating", lambda *_: request.param == "iterated")


def test_the_elevenfold_eigenvalue(example, solver):
    model = KernelPCA(17, sigma=np.sqrt(2.5)).fit(example("cpu.arff")[:, :6])
    expected = [4.9113104, 2.9765256, 2.7371649, 2.1099805, *[2] * 11, 1.8851369, 1.7963738]
    assert_allclose(model.eigenvalues_, expected, atol=1e-7)
    assert_allclose(model.eigenvectors_.T @ model.eigenvectors_, np.eye(17), atol=1e-10)


def test_pendigits_exactly_and_with_landmarks(example):
    digits = example("pendigits.txt")[:, :16]
    assert_allclose(KernelPCA(3, sigma=45).fit(digits).eigenvalues_, DIGITS, rtol=1e-10)
    model = KernelPCA(3, sigma=45, landmarks=500, random_state=0).fit(digits)
    assert_allclose(model.eigenvalues_, DIGITS, rtol=0.005)


@pytest.mark.parametrize("options", references.KERNELS, ids=str)
def test_every_kernel(tiny_blocks, solver, options):
    values, scores = references.kernel_pca(references.gram(X, X, **options), 3)
    model = KernelPCA(3, **options)
    assert_allclose(model.fit_transform(X), scores, atol=1e-8)
    assert_allclose(model.transform(X), scores, atol=1e-8)
    assert_allclose(model.eigenvalues_, values, rtol=1e-10)


def test_new_rows_equal_scikit_learn(backend, tiny_blocks, solver):
    model, peer = (
        KernelPCA(3, gamma=0.4).fit(X),
        theirs.KernelPCA(3, kernel="rbf", gamma=0.4).fit(X),
    )
    assert_allclose(model.transform(NEW), peer.transform(NEW), atol=1e-8)
    total = len(X) * (1 - references.gram(X, X, sigma=model.sigma_).mean())
    assert_allclose(model.explained_variance_ratio_, peer.eigenvalues_ / total)


def test_precomputed_and_callable_kernels(backend, solver):
    expected = KernelPCA(3, kernel="linear").fit(X).transform(NEW)
    given = KernelPCA(3, kernel="precomputed").fit(X @ X.T)
    assert_allclose(given.transform(NEW @ X.T), expected, atol=1e-8)
    called = KernelPCA(3, kernel=lambda a, b: a["x"] @ b["x"]).fit([{"x": x} for x in X])
    assert_allclose(called.transform([{"x": x} for x in NEW]), expected, atol=1e-8)
    assert len(called.get_feature_names_out()) == 3


def test_a_callable_kernel_checks_the_columns_of_a_table():
    table = pa.table({"a": X[:9, 0], "b": X[:9, 1], "y": range(9)})
    model = KernelPCA(2, kernel=np.dot).fit(table, "y")
    assert_allclose(model.transform(table), KernelPCA(2, kernel="linear").fit_transform(X[:9, :2]))
    with pytest.raises(ValueError, match="same order"):
        model.transform(table.select(["b", "a"]))


def test_a_matrix_past_the_budget_is_computed_again(monkeypatch):
    monkeypatch.setattr(fm.backends.cpu.CpuBackend, "tile_values", 40_000)
    table, model = np.random.default_rng(0).normal(size=(2500, 3)), KernelPCA(2, sigma=2)
    stored = model.fit_transform(table)
    tracemalloc.start()
    with fm.config_context(memory="10MB"):
        recomputed = model.fit_transform(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6  # One triangle takes 25 MB.
    assert_array_equal(recomputed, stored)
    with fm.config_context(memory="1MB"), pytest.raises(fm.MemoryBudgetError, match="landmarks"):
        model.fit(table)


def test_negative_and_zero_eigenvalues_are_dropped(solver):
    options = {"kernel": "tanh", "scale": 0.8, "offset": -1.0}
    model = KernelPCA(60, **options)
    scores = model.fit_transform(X)
    with np.errstate(invalid="ignore"):
        values = references.kernel_pca(references.gram(X, X, **options), 90)[0]
    assert values[-1] < -0.1
    assert_allclose(model.eigenvalues_, values[values > 1e-4 * 90])
    assert_allclose(model.transform(X), scores, atol=1e-8)
    assert KernelPCA(9, kernel="linear", threshold=0).fit(X + 1e6).n_components_ == 4


@pytest.mark.parametrize("kernel", ["gaussian", "polynomial", "hellinger"])
def test_as_many_landmarks_as_rows_are_exact(backend, kernel):
    exact = KernelPCA(3, kernel=kernel).fit(X[:30])
    model = KernelPCA(3, kernel=kernel, landmarks=999, random_state=0).fit(X[:30])
    assert_allclose(model.eigenvalues_, exact.eigenvalues_, rtol=1e-6)
    assert_allclose(model.transform(NEW), exact.transform(NEW), atol=1e-4)


def test_landmarks_give_centred_scores_with_the_stated_variances(tiny_blocks):
    model = KernelPCA(3, landmarks=20, random_state=0)
    scores = model.fit_transform(X)
    assert_allclose(scores.T @ scores, np.diag(model.eigenvalues_), atol=1e-8)
    assert_allclose(scores.mean(axis=0), 0, atol=1e-10)
    assert_allclose(model.eigenvalues_, KernelPCA(3).fit(X).eigenvalues_, rtol=0.02)
    with fm.config_context(threads=1):
        assert_array_equal(model.fit_transform(X), scores)


def test_device_input(gpu):
    scores = KernelPCA(2, sigma=1).fit_transform(to_device(X.astype(np.float32)))
    assert on_device(scores)
    assert scores.dtype == np.float32
    assert_allclose(scores.get(), references.kernel_pca(references.gram(X, X), 2)[1], atol=1e-5)


@pytest.mark.parametrize(
    ("options", "table", "message"),
    [
        ({"sigma": 1e4}, X, "No eigenvalue over N is above threshold"),
        ({}, np.ones((9, 2)), "No eigenvalue"),
        ({"landmarks": 5}, np.ones((9, 2)), "No eigenvalue"),
        ({"n_components": 91}, X, "at most 90"),
        ({"n_components": 9, "landmarks": 5}, X, "number of landmarks"),
        ({"kernel": "precomputed"}, X, "must be square"),
        ({"kernel": "precomputed"}, X[:4], "not symmetric"),
        ({"kernel": "polynomial"}, X * 1e80, "too large"),
    ],
)
def test_bad_input(solver, options, table, message):
    with pytest.raises(ValueError, match=message):
        KernelPCA(**options).fit(table)


@pytest.fixture
def guided(monkeypatch):
    monkeypatch.setattr(eigen, "worth_iterating", lambda *_: True)
    monkeypatch.setattr(sketch, "MIN_ROWS", 0)
    monkeypatch.setattr(sketch, "COLUMNS", 24)


@pytest.mark.parametrize("options", [{"sigma": 0.7}, {"kernel": "tanh"}, {"kernel": "linear"}])
def test_a_sketch_does_not_change_the_answer(backend, guided, options):
    _, scores = references.kernel_pca(references.gram(X, X, **options), 3)
    assert_allclose(KernelPCA(3, **options).fit_transform(X), scores, atol=1e-8)


def test_clusters_that_the_sketch_has_missed_are_found(guided):
    table = np.random.default_rng(0).normal(size=(461, 2)) * 5
    for first in 1, 41, 81:  # Between the sketch's rows, which are every twentieth.
        table[first : first + 19] = table[first + 20 : first + 39] = 1000 * first
    values, _ = references.kernel_pca(references.gram(table, table), 3)
    assert_allclose(values[:2], 38)
    assert_allclose(KernelPCA(3, sigma=1).fit(table).eigenvalues_, values)
