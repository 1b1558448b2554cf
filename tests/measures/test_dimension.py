"""The intrinsic dimension from neighbours, against whole matrices and shapes of known dimension."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import ortho_group

import fastmeta as fm


def estimates(X, **options):
    return fm.characterize(X, measures="dimension", **options)


def from_matrix(X):
    D = np.sort(cdist(X, X), axis=1)[:, 1:]
    logs = np.sort(np.log(D[:, 1] / D[:, 0]))[: int(0.9 * len(X))]
    survival = -np.log(1 - np.arange(1, len(logs) + 1) / len(X))
    small, large = np.median(D[:, 9]), np.median(D[:, 19])
    pairs = [np.sum(radius * (1 - 1e-12) > D) for radius in (small, large)]
    return {
        "twonn_dimension": np.linalg.lstsq(logs[:, None], survival)[0][0],
        "mle_dimension": 1 / np.mean([np.log(row[19] / row[:19]).sum() / 19 for row in D]),
        "correlation_dimension": np.log(pairs[1] / pairs[0]) / np.log(large / small),
    }


@pytest.mark.parametrize("n_rows", [40, 75])
def test_against_the_whole_matrix(backend, n_rows):
    X = np.random.default_rng(n_rows).normal(size=(n_rows, 4)) * [1, 5, 0.2, 1]
    assert dict(estimates(X)) == pytest.approx(from_matrix(X))
    # Duplicates, levels, incomplete rows and a column that is mostly gaps all change nothing.
    messy = np.c_[np.r_[X, X[:9], X[:5] * [1, np.nan, 2, 2]] * 1e-9, np.ones((n_rows + 14, 2))]
    messy[::2, 4], messy[:, 5], messy[:9, 5] = 0, np.nan, range(9)
    profile = estimates(messy * [1, 1, 1, 1, 1, 1e-9], categorical=[4])
    assert dict(profile) == pytest.approx(from_matrix(X))
    assert profile.notes["mle_dimension"] == "Attributes left out for their gaps: 1."


@pytest.mark.parametrize("dimension", [1, 2, 5, 10])
def test_a_sphere_in_forty_columns(dimension):
    X = np.random.default_rng(0).normal(size=(3000, dimension + 1))
    X = X / np.linalg.norm(X, axis=1)[:, None] @ ortho_group.rvs(40, random_state=0)[: X.shape[1]]
    for estimate in estimates(X).values():
        assert estimate == pytest.approx(dimension, rel=0.15)


def test_a_lattice_says_so():
    profile = estimates(np.indices((30, 30)).reshape(2, -1).T * 0.1)
    assert np.isnan(profile["twonn_dimension"])
    assert "lattice" in profile.notes["twonn_dimension"]
    assert "Unreliable" in profile.notes["mle_dimension"]
