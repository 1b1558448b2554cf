"""A continuous target, the correction for chance, and weights.

Weighted bins come from a sort of each column, where plain ones come from a histogram.
"""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import feature_selection
from sklearn.preprocessing import StandardScaler

import fastmeta as fm
from benchmarks.race import Peer
from benchmarks.tables import shape_of

pytestmark = pytest.mark.filterwarnings("ignore:.*no better than chance")


def linear(quick, n_rows=1_000_000, n_columns=50):
    """Unit Gaussians, a target that follows the first five, and relative weights."""
    rng, n_rows = np.random.default_rng(0), n_rows // 50 if quick else n_rows
    X = rng.standard_normal((n_rows, n_columns))
    return X, X[:, :5].sum(axis=1) + rng.standard_normal(n_rows), rng.random(n_rows)


def test_f_regression(race, quick):
    X, y, _ = linear(quick)

    def check(scores, peer):
        assert_allclose(scores, peer[0], rtol=1e-6)

    peer = Peer("scikit-learn", partial(feature_selection.f_regression, X, y), check, bar=1)
    race(f"f_regression, {shape_of(X)}", partial(fm.selection.f_regression, X, y), peer)


@pytest.mark.parametrize(("name", "n_rows"), [("information_gain", 1_000_000), ("relieff", 10_000)])
def test_continuous_target(race, quick, name, n_rows):
    (X, y, _), ranker = linear(quick, n_rows), getattr(fm.selection, name)
    plain = Peer("two classes", partial(ranker, X, y > 0), bar=1 / 3)
    race(f"{name}, continuous target, {shape_of(X)}", partial(ranker, X, y), plain)


def test_adjusted(race, quick):
    rng, n_rows = np.random.default_rng(0), 20_000 if quick else 1_000_000
    # Zipf's law gives the most different sizes of level, which is the hardest case.
    X = np.minimum(rng.zipf(1.2, (n_rows, 20)), 5000)
    data = fm.prepare(X, X[:, 3] % 2 ^ (rng.random(n_rows) < 0.2), categorical=range(20))

    def fit(adjusted):
        return fm.selection.MRMRSelector(adjusted=adjusted).fit(data)

    plain = Peer("not adjusted", partial(fit, False), bar=1 / 3)
    case = f"MRMRSelector, adjusted, 5,000 levels, {shape_of(X)}"
    assert race(case, partial(fit, True), plain).order_[0] == 3


def test_weighted_information_gain(race, quick):
    X, y, weights = linear(quick, n_columns=20)
    call = partial(fm.selection.information_gain, X, y > 0)
    scores = race(
        f"information_gain, weighted, {shape_of(X)}", partial(call, sample_weight=weights)
    )
    assert scores[:5].min() > scores[5:].max()


def test_weighted_standardizer(race, quick):
    X, _, weights = linear(quick)

    def check(ours, theirs):
        assert_allclose(ours.var_, theirs.var_, rtol=1e-9)

    peer = Peer(
        "scikit-learn", lambda: StandardScaler().fit(X, sample_weight=weights), check, bar=2
    )
    ours = partial(fm.preprocessing.Standardizer(ddof=0).fit, X, sample_weight=weights)
    race(f"Standardizer.fit, weighted, {shape_of(X)}", ours, peer)
