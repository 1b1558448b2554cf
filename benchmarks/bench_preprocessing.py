"""Imputers and encoders.

The peers are scikit-learn's, and each time is that of `fit_transform`.

KNNImputer's floor is two fused multiply-adds for each column of each pair of rows: 3.2 billion, or
0.04 s at the 80 billion a second that two cores reach with AVX-512.
"""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import impute, preprocessing
from sklearn.base import clone
from sklearn.model_selection import KFold

from benchmarks.race import Peer
from benchmarks.tables import VARIANTS, gaussian, shape_of, variant
from fastmeta.preprocessing import Imputer, KNNImputer, OneHotEncoder, TargetEncoder

HARDER = [name for name in VARIANTS if name != "5% missing"]


def with_gaps(X, share=0.1):
    return np.where(np.random.default_rng(2).random(X.shape) < share, np.nan, X)


def fit_transform(estimator, *arguments):
    return partial(clone(estimator).fit_transform, *arguments)


def same(ours, theirs):
    assert_allclose(ours, theirs, atol=1e-9)


def towns(n_rows):
    """Text in columns of 10 to 10,000 levels, some much commoner than others, and a target."""
    pd, random = pytest.importorskip("pandas"), np.random.default_rng(0)
    codes = {n: (random.random(n_rows) ** 3 * n).astype(int) for n in (10, 100, 1000, 10_000)}
    frame = pd.DataFrame({f"of_{n}": np.char.add("t", own.astype(str)) for n, own in codes.items()})
    return frame, np.sin(codes[1000]) + random.standard_normal(n_rows)


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "share", "bar", "aim"),
    [(10_000, 20, 0.1, 10, 30), (5000, 20, 0.5, None, None), (2000, 1000, 0.01, None, None)],
    ids=["usual", "half missing", "wide"],
)
def test_knn_imputer(race, quick, n_rows, n_columns, share, bar, aim):
    X = with_gaps(gaussian(n_rows // (10 if quick else 1), n_columns)[0], share)
    peer = Peer("KNNImputer", fit_transform(impute.KNNImputer(), X), same, bar, aim)
    race(f"KNNImputer, {shape_of(X)}, {share:.0%} missing", fit_transform(KNNImputer(), X), peer)


@pytest.mark.parametrize("kind", HARDER)
def test_knn_imputer_harder(race, quick, kind):
    X = with_gaps(gaussian(1000 if quick else 10_000, 20)[0])
    harder = with_gaps(variant(X, kind)) if kind.startswith("heavy") else variant(X, kind)
    plain = Peer("the plain table", fit_transform(KNNImputer(), X), bar=1 / 3)
    race(f"KNNImputer, {kind}", fit_transform(KNNImputer(), harder), plain)


@pytest.mark.parametrize("strategy", ["median", "mean", "most_frequent"])
def test_imputer(race, quick, strategy):
    X = with_gaps(gaussian(20_000 if quick else 500_000, 20)[0].round(3))
    peer = Peer("SimpleImputer", fit_transform(impute.SimpleImputer(strategy=strategy), X), same)
    race(f"Imputer, {strategy}, {shape_of(X)}", fit_transform(Imputer(strategy), X), peer)


def test_target_encoder(race, quick):
    X, y = towns(20_000 if quick else 500_000)

    def check(ours, theirs):
        """Each side draws its own folds, so both are compared on those of a splitter."""
        cv = KFold(5)
        train, test = next(cv.split(X))
        peer = preprocessing.TargetEncoder().fit(X.iloc[train], y[train])
        same(TargetEncoder(cv=cv).fit_transform(X, y)[test], peer.transform(X.iloc[test]))
        assert ours.shape == theirs.shape

    peer = Peer("TargetEncoder", fit_transform(preprocessing.TargetEncoder(), X, y), check)
    race(f"TargetEncoder, {shape_of(X)} of text", fit_transform(TargetEncoder(), X, y), peer)


def test_one_hot_encoder(race, quick):
    X, options = (
        towns(20_000 if quick else 500_000)[0],
        {"sparse_output": True, "min_frequency": 50},
    )

    def check(ours, theirs):
        assert not (ours != theirs).nnz

    peer = Peer("OneHotEncoder", fit_transform(preprocessing.OneHotEncoder(**options), X), check)
    case = f"OneHotEncoder, rare levels grouped, {shape_of(X)} of text"
    race(case, fit_transform(OneHotEncoder(**options), X), peer)
