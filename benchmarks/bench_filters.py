"""ReliefF, CFS, mRMR, consistency and fractal selection.

skrebate runs on all cores. The other selectors have no peer that is kept up, so their times stand
alone.

ReliefF's floor is a subtraction and an addition for each pair of rows and each column: 5 billion
operations, or 0.08 s at the 60 billion a second that two cores reach unfused. CFS takes a pass for
each feature that it keeps. The heavy-tailed table is pure noise, of which it keeps 100 features,
against 11 of the plain table.
"""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastmeta as fm
from benchmarks.race import Peer
from benchmarks.tables import VARIANTS, shape_of, variant

SEARCHES = ["CFSSelector", "MRMRSelector", "ConsistencySelector", "FractalSelector"]
HARDER = [name for name in VARIANTS if name != "Arrow table"]
PLANTED = 10


def planted(n_rows, n_columns):
    """Unit Gaussians, the first ten shifted by 1 between two classes."""
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((n_rows, n_columns)), rng.integers(2, size=n_rows)
    X[:, :PLANTED] += y[:, None]
    return X, y


def fit(name, X, y):
    return getattr(fm.selection, name)().fit(X, y)


def test_relieff(race, quick):
    skrebate = pytest.importorskip("skrebate")
    X, y = planted(200 if quick else 5000, 100)

    def theirs():
        return skrebate.ReliefF(n_neighbors=10, n_jobs=1 if quick else -1).fit(X.copy(), y)

    def check(scores, peer):
        assert_allclose(scores, peer.feature_importances_, atol=1e-12)

    peer = Peer("skrebate", theirs, check, bar=30)
    race(f"relieff, {shape_of(X)}", partial(fm.selection.relieff, X, y), peer)


@pytest.mark.parametrize("kind", HARDER)
def test_relieff_harder(race, quick, kind):
    if quick and kind != "5% missing":
        pytest.skip("only in the full run")
    X, y = planted(500 if quick else 5000, 100)
    plain = Peer("the plain table", partial(fm.selection.relieff, X, y), bar=1 / 3)
    race(f"relieff, {kind}", partial(fm.selection.relieff, variant(X, kind), y), plain)


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("shape", [(200, 10_000), (100_000, 20)], ids=["wide", "tall"])
def test_search(race, quick, name, shape):
    X, y = planted(*(size // 10 if quick and size > 200 else size for size in shape))
    selector = race(f"{name}, {shape_of(X)}", partial(fit, name, X, y))
    if name in ("CFSSelector", "MRMRSelector"):
        assert selector.order_[:5].max() < PLANTED


@pytest.mark.parametrize("name", ["CFSSelector", "ConsistencySelector"])
@pytest.mark.parametrize("kind", HARDER)
def test_search_harder(race, quick, name, kind):
    if quick:
        pytest.skip("only in the full run")
    X, y = planted(200, 10_000)
    plain = Peer("the plain table", partial(fit, name, X, y), bar=1 / 3)
    race(f"{name}, {shape_of(X)}, {kind}", partial(fit, name, variant(X, kind), y), plain)


@pytest.mark.filterwarnings("ignore:This table is unlike")
@pytest.mark.parametrize("racing", [False, True])
def test_recommend(race, quick, racing):
    X, y = planted(200 if quick else 50_000, 12 if quick else 50)
    case = f"recommend{', race' * racing}, {shape_of(X)}"
    assert race(case, partial(fm.recommend, X, y, race=racing)).ranking[0] != "all"
