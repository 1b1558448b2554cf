"""Slow, obvious versions, and the tables that the tests share."""

import numpy as np
from scipy.spatial.distance import cdist


def correlated(n_rows, n_columns, seed=0):
    """Well separated variances along random axes, away from the origin."""
    rng, rank = np.random.default_rng(seed), min(n_rows, n_columns)
    axes = np.linalg.qr(rng.normal(size=(n_columns, rank)))[0].T
    scores = rng.normal(size=(n_rows, rank)) * 10 / (1 + np.arange(rank))
    return scores @ axes + rng.normal(size=n_columns) * 5


def with_gaps(X, share=0.1):
    return np.where(np.random.default_rng(1).random(X.shape) < share, np.nan, X)


def signed(vectors):
    largest = vectors[np.arange(len(vectors)), abs(vectors).argmax(axis=1)]
    return vectors * np.sign(largest)[:, None]


def pca(X, count, correlation=False):
    """Variances and components, by the SVD."""
    centred = (X - X.mean(axis=0)) / (X.std(axis=0, ddof=1) if correlation else 1)
    _, lengths, axes = np.linalg.svd(centred, full_matrices=False)
    return lengths[:count] ** 2 / (len(X) - 1), signed(axes[:count])


def gram(X, Y, kernel="gaussian", sigma=1.0, nu=1.5, degree=3, scale=1.0, offset=0.0):
    d, p = cdist(X, Y) / sigma, X @ Y.T
    r = np.sqrt(2 * nu) * d
    return {
        "gaussian": lambda: np.exp(-(d**2) / 2),
        "exponential": lambda: np.exp(-d),
        "matern": lambda: {0.5: 1, 1.5: 1 + r, 2.5: 1 + r + r**2 / 3}[nu] * np.exp(-r),
        "linear": lambda: p,
        "polynomial": lambda: (scale * p + offset) ** degree,
        "tanh": lambda: np.tanh(scale * p + offset),
        "hellinger": lambda: np.sqrt(X) @ np.sqrt(Y).T,
    }[kernel]()


def kernel_pca(matrix, count):
    """Eigenvalues and training scores."""
    centring = np.eye(len(matrix)) - 1 / len(matrix)
    values, vectors = np.linalg.eigh(centring @ matrix @ centring)
    values, vectors = values[::-1][:count], vectors.T[::-1][:count]
    return values, signed(vectors).T * np.sqrt(values)


KERNELS = [
    {"kernel": "gaussian", "sigma": 0.7},
    {"kernel": "exponential", "sigma": 0.7},
    *({"kernel": "matern", "sigma": 0.7, "nu": nu} for nu in (0.5, 1.5, 2.5)),
    {"kernel": "linear"},
    {"kernel": "polynomial", "degree": 3, "scale": 0.5, "offset": 1.0},
    {"kernel": "tanh", "scale": 0.5, "offset": -0.2},
    {"kernel": "hellinger"},
]
