"""One large column or cell must not hide the rest of the table."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import pdist

import fastmeta as fm
from fastmeta.decomposition import PCA, KernelPCA, ProbabilisticPCA

SECONDS, NANOSECONDS = 3e7, 3e16


def dated(n_rows, n_columns, unit, n_dates=1):
    """Unit columns with two factors in common, and some dates about a year apart."""
    random = np.random.default_rng(0)
    factors = random.normal(size=(n_rows, 2)) * [2, 1] @ random.normal(size=(2, n_columns))
    X = random.normal(size=(n_rows, n_columns)) + factors
    start = 50 + random.normal(size=(n_rows, 1))
    X[:, 3 : 3 + n_dates] = unit * (start + 1e-4 * random.normal(size=(n_rows, n_dates)))
    return X


def variances_of(X, n_dates=1):
    """The dates' own, and then those of the other columns' part outside the dates."""
    centred = X - X.mean(axis=0)
    is_date = np.isin(np.arange(X.shape[1]), range(3, 3 + n_dates))
    basis, lengths, _ = np.linalg.svd(centred[:, is_date], full_matrices=False)
    others = centred[:, ~is_date] - basis @ (basis.T @ centred[:, ~is_date])
    return np.r_[lengths, np.linalg.svd(others, compute_uv=False)] ** 2 / (len(X) - 1)


ROUTES = {
    "tall": ((300, 8), np.asarray, None),
    "wide": ((100, 300), np.asarray, None),
    "sparse": ((280, 300), sparse.csr_array, None),
    "over the budget": ((280, 300), np.asarray, "2MB"),
}


@pytest.mark.parametrize(("unit", "n_dates"), [(SECONDS, 1), (SECONDS, 2), (NANOSECONDS, 1)])
@pytest.mark.parametrize("route", ROUTES)
def test_pca_beside_dates(backend, route, unit, n_dates):
    shape, convert, memory = ROUTES[route]
    X = dated(*shape, unit, n_dates)
    expected = variances_of(X, n_dates)
    with fm.config_context(**({"memory": memory} if memory else {})):
        pca = PCA(4).fit(convert(X))
    assert_allclose(pca.explained_variance_, expected[:4], rtol=1e-5)
    assert pca.noise_variance_ == pytest.approx(expected[4:].sum() / (min(shape) - 4), rel=1e-5)
    assert_allclose(pca.components_ @ pca.components_.T, np.eye(4), atol=1e-9)
    assert_allclose(pca.transform(X).var(axis=0, ddof=1), expected[:4], rtol=1e-5)


@pytest.mark.parametrize("route", ROUTES)
def test_the_rank_is_still_found(backend, route):
    shape, convert, memory = ROUTES[route]
    X = dated(*shape, SECONDS)[:, 3 + np.arange(shape[1]) % 3]
    with fm.config_context(**({"memory": memory} if memory else {})):
        pca = PCA(5).fit(convert(X))
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)
    assert_allclose(pca.singular_values_, [*expected[:3], 0, 0], rtol=1e-6)
    assert_allclose(pca.components_ @ pca.components_.T, np.eye(5), atol=1e-9)


def test_all_components_of_a_wide_table(backend):
    X = dated(40, 300, SECONDS)
    pca = PCA().fit(X)
    assert_allclose(pca.explained_variance_, [*variances_of(X)[:39], 0], rtol=1e-7)
    assert_allclose(pca.inverse_transform(pca.transform(X)), X, atol=1e-6)


@pytest.mark.parametrize("unit", [SECONDS, NANOSECONDS])
@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("shape", [(2000, 8), (100, 300)])
def test_probabilistic_pca_beside_dates(backend, shape, count, unit):
    X = dated(*shape, unit)
    expected = variances_of(X) * (1 - 1 / len(X))
    model = ProbabilisticPCA(count).fit(X)
    assert_allclose(model.explained_variance_, expected[:count], rtol=1e-6)
    noise = expected[count:].sum() / (shape[1] - count)
    assert model.noise_variance_ == pytest.approx(noise, rel=1e-6)


@pytest.mark.parametrize("unit", [SECONDS, 1000 * SECONDS])
def test_probabilistic_pca_beside_dates_with_gaps(backend, unit):
    gaps = np.where(np.random.default_rng(1).random((400, 8)) < 0.1, np.nan, 0)
    found, mild = (ProbabilisticPCA(3).fit(dated(400, 8, size) + gaps) for size in (unit, 1e3))
    assert found.noise_variance_ == pytest.approx(mild.noise_variance_, rel=1e-3)
    assert_allclose(found.explained_variance_[1:], mild.explained_variance_[1:], rtol=1e-3)


def test_kernel_pca_says_what_rounding_has_cost_it():
    with pytest.warns(UserWarning, match="Only 1 of the 3 components.*scale X"):
        KernelPCA(3, kernel="linear").fit(dated(100, 8, SECONDS))


@pytest.mark.parametrize(
    ("dtype", "cell", "unit"),
    [("f8", 1e200, 1), ("f8", -1e300, 1), ("f8", 1e100, 1e-200), ("f4", 1e37, 1)],
)
def test_one_huge_cell_leaves_the_default_width(backend, dtype, cell, unit):
    X = np.random.default_rng(0).normal(size=(120, 5))
    X[7, 2] = 1e10
    huge = (X * unit).astype(dtype)
    huge[7, 2] = cell
    sigma = np.median(pdist(X))
    for kernel in "gaussian", "matern":
        expected = fm.ops.gram(X, kernel=kernel, sigma=sigma)
        assert_allclose(fm.ops.gram(huge, kernel=kernel), expected, atol=1e-5)
    model = KernelPCA().fit(huge)
    assert model.sigma_ == pytest.approx(sigma * unit, rel=1e-6, abs=0)
    assert_allclose(model.eigenvalues_, KernelPCA().fit(X).eigenvalues_, rtol=1e-5)
