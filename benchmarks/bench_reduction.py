"""Preprocessing and dimension reduction.

The peers are scikit-learn's.

The harder tables get half a second a side.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import decomposition, preprocessing
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics.pairwise import rbf_kernel

import fastmeta as fm
from benchmarks.memory import extra_memory
from benchmarks.race import Peer, timed
from benchmarks.tables import VARIANTS, gaussian, shape_of, tall, variant
from fastmeta.backends.cpu.pool import run_all
from fastmeta.decomposition import PCA, KernelPCA
from fastmeta.errors import format_bytes
from fastmeta.preprocessing import BagOfWords, RobustStandardizer, Standardizer

SIGMA = 45
GAMMA = 1 / (2 * SIGMA**2)


@pytest.fixture
def pendigits(data_dir, quick):
    table = np.loadtxt(data_dir / "examples" / "pendigits.txt")
    return table[: 1500 if quick else None, :16].copy()


def same(*names, rtol=1e-9):
    def check(ours, theirs):
        for name in names:
            assert_allclose(getattr(ours, name), getattr(theirs, name), rtol, atol=1e-12)

    return check


def same_matrix(ours, theirs):
    assert_allclose(ours[::97], theirs[::97], atol=1e-11)


def test_standardizer(race, quick):
    X, _ = tall(quick)
    theirs = preprocessing.StandardScaler()
    peer = Peer("StandardScaler", lambda: theirs.fit(X), same("mean_", "scale_"), 8, 25)
    race(f"Standardizer.fit, {shape_of(X)}", lambda: Standardizer(ddof=0).fit(X), peer)


def test_standardizer_transform(race, quick):
    X, _ = tall(quick)
    ours, theirs = Standardizer(ddof=0).fit(X[:999]), preprocessing.StandardScaler().fit(X[:999])
    peer = Peer("StandardScaler", lambda: theirs.transform(X), same_matrix)
    race(f"Standardizer.transform, {shape_of(X)}", lambda: ours.transform(X), peer)


def test_robust_standardizer(race, quick):
    X, _ = tall(quick)
    theirs = preprocessing.RobustScaler()
    peer = Peer("RobustScaler", lambda: theirs.fit(X), same("center_", "scale_"), 12, 40)
    race(f"RobustStandardizer.fit, {shape_of(X)}", lambda: RobustStandardizer().fit(X), peer)


def test_pca(race, quick):
    X, _ = tall(quick)
    peer = Peer("PCA", lambda: decomposition.PCA(10).fit(X), same("explained_variance_"), 1.1, 2)
    race(f"PCA(10).fit, {shape_of(X)}", lambda: PCA(10).fit(X), peer)


@pytest.mark.parametrize("shape", ["wide", "sparse"])
def test_pca_of_other_shapes(race, quick, shape):
    size, rng = 1 if quick else 5, np.random.default_rng(0)
    if shape == "wide":
        X = rng.standard_normal((100 * size, 10_000 * size))
    else:
        X = sparse.random_array((10_000 * size, 4000 * size), density=1e-3, format="csr", rng=rng)
    X = X * (1 + np.arange(X.shape[1])) ** -0.5
    X = X if shape == "wide" else X.tocsr()
    solver = "randomized" if shape == "wide" else "arpack"
    theirs = decomposition.PCA(10, svd_solver=solver, random_state=0)

    def no_better(ours, theirs):
        """The randomized solver is approximate, and can only fall short of the variance."""
        assert 0.98 < theirs.explained_variance_.sum() / ours.explained_variance_.sum() < 1 + 1e-9

    check = no_better if shape == "wide" else same("explained_variance_")
    peer = Peer(f"PCA, {solver}", lambda: theirs.fit(X), check)
    race(f"PCA(10).fit, {shape} {shape_of(X)}", lambda: PCA(10).fit(X), peer)


def test_gram(race, pendigits):
    peer = Peer("rbf_kernel", lambda: rbf_kernel(pendigits, gamma=GAMMA), same_matrix, 1.5, 4)

    def fill():
        run_all(lambda band: band.fill(1), np.array_split(np.empty([len(pendigits)] * 2), 16))

    floor = Peer("floor: filling a new matrix", fill)
    race("Gaussian gram, pendigits", lambda: fm.ops.gram(pendigits, sigma=SIGMA), peer, floor)


def test_kernel_pca(race, pendigits):
    theirs = decomposition.KernelPCA(3, kernel="rbf", gamma=GAMMA, eigen_solver="arpack")
    peer = Peer("KernelPCA, arpack", lambda: theirs.fit(pendigits), same("eigenvalues_"), 3, 10)
    race("KernelPCA(3).fit, pendigits", lambda: KernelPCA(3, sigma=SIGMA).fit(pendigits), peer)


def test_landmarks(race, pendigits):
    exact = KernelPCA(3, sigma=SIGMA).fit(pendigits).eigenvalues_
    model = KernelPCA(3, sigma=SIGMA, landmarks=500, random_state=0)
    race("KernelPCA(3).fit, pendigits, 500 landmarks", lambda: model.fit(pendigits))
    error = abs(model.eigenvalues_ / exact - 1).max()
    assert error < 0.02
    race.note(f"With 500 landmarks, pendigits' eigenvalues are within {error:.2%} (bar: 2%).")

    def once(model, n_rows):
        X, seconds = gaussian(n_rows // (10 if race.quick else 1), 16)[0] / np.sqrt(np.r_[1:17]), []
        memory = extra_memory(lambda: seconds.append(timed(lambda: model.fit_transform(X))[0]))
        assert memory is None or memory < 10**9
        cost = f"{seconds[0]:.3g} s and {format_bytes(memory or 0)} more than the input (bar: 1 GB)"
        return X, f"{shape_of(X)} takes {cost}"

    model.set_params(sigma=None)
    race.note(f"With 500 landmarks, `fit_transform` of {once(model, 1_000_000)[1]}.")
    with fm.config_context(memory="1GB"):
        X, cost = once(exactly := KernelPCA(3), 50_000)
    assert_allclose(model.fit(X).eigenvalues_, exactly.eigenvalues_, rtol=0.02)
    race.note(f"Exactly and under a budget of 1 GB, that of {cost}.")


def test_bag_of_words(race, quick):
    words = np.random.default_rng(0).zipf(1.3, (2000 if quick else 20_000, 100)) % 100_000
    documents = [" ".join(f"w{word}" for word in row) for row in words.tolist()]

    def same_totals(ours, theirs):
        assert_allclose(np.sort(ours.sum(axis=0)), np.sort(np.ravel(theirs.sum(axis=0))))

    peer = Peer("CountVectorizer", lambda: CountVectorizer().fit_transform(documents), same_totals)
    race(f"BagOfWords, {words.size:,} words", lambda: BagOfWords().fit_transform(documents), peer)


CALLS = {
    "Standardizer.fit": lambda X: Standardizer().fit(X),
    "RobustStandardizer.fit": lambda X: RobustStandardizer().fit(X),
    "PCA(10).fit": lambda X: PCA(10).fit(X),
    "gram": fm.ops.gram,
    "KernelPCA(3).fit": lambda X: KernelPCA(3).fit(X),
}
HARDER = [
    (call, name)
    for call in CALLS
    for name in VARIANTS
    if name != "Arrow table" and (name != "5% missing" or "Standardizer" in call)
]


@pytest.mark.parametrize(("call", "name"), HARDER)
def test_harder_table(race, quick, request, monkeypatch, call, name):
    monkeypatch.setattr("benchmarks.race.SECONDS_PER_SIDE", 0.5)
    has_kernel = call in ("gram", "KernelPCA(3).fit")
    if quick and name != "heavy tails and ties":
        pytest.skip("a quick run takes one harder table")
    X, run = request.getfixturevalue("pendigits") if has_kernel else tall(quick)[0], CALLS[call]
    harder, plain = variant(X, name), Peer("the plain table", lambda: run(X), bar=1 / 3)
    race(f"{call}, {name}", lambda: run(harder), plain)
