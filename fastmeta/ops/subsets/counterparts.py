"""The built-in models as scikit-learn's estimators, for a score that the kernels do not compute.

Its LDA and nearest neighbours take no weights, and its LDA and naive Bayes fail on constant
columns. In those cases alone these follow the kernels' rules.
"""

from typing import Any, Self

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.validation import validate_data

from fastmeta.ops.subsets.models import SEPARATOR
from fastmeta.ops.subsets.predictors import Voters
from fastmeta.ops.weights import ScaledWeights
from fastmeta.summaries.moments import Floats


class Discriminant(LinearDiscriminantAnalysis):  # type: ignore[misc]
    def fit(self, X: Any, y: Any, sample_weight: Floats | None = None) -> Self:
        values, y = validate_data(self, X, y, dtype=np.float64)
        self.classes_, firsts, labels = np.unique(y, return_index=True, return_inverse=True)
        # Measured from one of its class's own values, a constant comes out as exactly 0.
        residuals = values - values[firsts][labels]
        if sample_weight is None and residuals.any():
            return super().fit(X, y)  # type: ignore[no-any-return]
        shares = np.ones(len(y)) if sample_weight is None else sample_weight / sample_weight.max()
        members = (labels == np.arange(len(firsts))[:, None]) * (shares := shares / shares.sum())
        shifts = members @ residuals / (priors := members.sum(axis=1))[:, None]
        residuals = (residuals - shifts[labels]) * np.sqrt(shares)[:, None]
        means = values[firsts] - values[0] + shifts
        offsets = means - (centre := priors @ means)
        within, between = np.square(residuals).sum(axis=0), priors @ np.square(offsets)
        stand_in = np.where(within > 0, 0, np.where(between > 0, SEPARATOR * between, 1))
        scale = np.sqrt(within + stand_in)
        covariance = (residuals / scale).T @ (residuals / scale) + np.diag(within == 0)
        coef = (offsets / scale) @ np.linalg.pinv(covariance, self.tol**2, hermitian=True) / scale
        intercept = np.log(priors) - (coef * (offsets / 2 + centre + values[0])).sum(axis=1)
        if len(priors) == 2:
            coef, intercept = np.diff(coef, axis=0), np.diff(intercept)
        self.coef_, self.intercept_ = coef, intercept
        return self


class NaiveBayes(GaussianNB):  # type: ignore[misc]
    def fit(self, X: Any, y: Any, sample_weight: Floats | None = None) -> Self:
        if not super().fit(X, y, sample_weight).epsilon_:  # All constant: the priors decide.
            self.var_ += 1
        return self


class Neighbours(KNeighborsClassifier):  # type: ignore[misc]
    def fit(self, X: Any, y: Any, sample_weight: Floats | None = None) -> Self:
        super().fit(X, y)
        self.voters_ = None
        if sample_weight is not None:
            labels = np.searchsorted(self.classes_, y)
            copies = ScaledWeights.of(sample_weight).copies(...)
            self.voters_ = Voters(labels, copies, len(self.classes_), self.n_neighbors)
        return self

    def predict_proba(self, X: Any) -> Any:
        if self.voters_ is None:
            return super().predict_proba(X)
        return self.voters_.shares(np, lambda k: self.kneighbors(X, k, False).T[None])[0].T

    def predict(self, X: Any) -> Any:
        if self.voters_ is None:
            return super().predict(X)
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def counterpart(name: str, n_neighbors: int, alpha: float) -> Any:
    return {
        "lda": Discriminant(),
        "naive_bayes": NaiveBayes(),
        "knn": Neighbours(n_neighbors),
        "ridge": Ridge(alpha),
    }[name]
