import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from sklearn.exceptions import ConvergenceWarning

from fastmeta.decomposition import ProbabilisticPCA
from tests.reduce import references
from tests.reduce.references import correlated, with_gaps

X = correlated(90, 4)
GAPPY = with_gaps(X, 0.15)


def likelihoods(table, mean, covariance):
    found = np.zeros(len(table))
    for seen in np.unique(~np.isnan(table), axis=0):
        rows = (~np.isnan(table) == seen).all(axis=1)
        if seen.any():
            own = table[rows][:, seen], mean[seen], covariance[seen][:, seen]
            found[rows] = multivariate_normal.logpdf(*own)
    return found


def test_the_closed_form(backend):
    model = ProbabilisticPCA(2).fit(X)
    variances, axes = references.pca(X, 4)
    variances *= 89 / 90
    noise = variances[2:].mean()
    W = axes[:2].T * np.sqrt(variances[:2] - noise)
    assert_allclose(model.noise_variance_, noise)
    assert_allclose(model.loadings_, W)
    posterior = np.linalg.solve(W.T @ W + noise * np.eye(2), W.T @ (X - X.mean(axis=0)).T).T
    assert_allclose(model.transform(X), posterior)
    assert_allclose(model.score(X), likelihoods(X, X.mean(0), W @ W.T + noise * np.eye(4)).mean())


def test_rows_with_gaps_are_conditioned_on_what_they_have(backend, tiny_blocks):
    model, table = ProbabilisticPCA(2).fit(X), np.r_[GAPPY, [[np.nan] * 4]]
    C = model.get_covariance()
    assert_allclose(model.score_samples(table), likelihoods(table, model.mean_, C), atol=1e-12)
    for row, found in zip(table, model.transform(table), strict=True):
        seen = ~np.isnan(row)
        weights = np.linalg.solve(C[seen][:, seen], (row - model.mean_)[seen])
        assert_allclose(found, model.loadings_[seen].T @ weights, atol=1e-12)


def test_em_reaches_a_maximum_of_the_likelihood(backend, tiny_blocks):
    model = ProbabilisticPCA(2, tol=1e-10).fit(GAPPY)

    def loss(p):
        W = p[:8].reshape(4, 2)
        return -likelihoods(GAPPY, p[8:12], W @ W.T + np.exp(p[12]) * np.eye(4)).mean()

    fitted = np.r_[model.loadings_.ravel(), model.mean_, np.log(model.noise_variance_)]
    assert minimize(loss, fitted, options={"maxiter": 3}).fun > -model.score(GAPPY) - 1e-8
    assert_allclose(model.components_ @ model.components_.T, np.eye(2), atol=1e-12)


@pytest.mark.parametrize("shape", [(200, 12), (30, 300)])
def test_the_gaps_of_a_low_rank_table_are_filled(shape):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(shape[0], 2)) @ rng.normal(size=(2, shape[1])) + 100
    model = ProbabilisticPCA(2)
    assert_allclose(
        model.inverse_transform(model.fit_transform(with_gaps(table))), table, atol=1e-4
    )
    assert np.isfinite(ProbabilisticPCA(3).fit(table).score(table))


def test_bad_input():
    with pytest.raises(ValueError, match="at most 3"):
        ProbabilisticPCA(4).fit(X)
    with pytest.raises(ValueError, match="'x1' has no value"):
        ProbabilisticPCA(1).fit(X * [1, np.nan, 1, 1])
    with pytest.raises(ValueError, match="infinity"):
        ProbabilisticPCA(1).fit(X * [1, np.inf, 1, 1])
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        ProbabilisticPCA(2, max_iter=2).fit(GAPPY)
