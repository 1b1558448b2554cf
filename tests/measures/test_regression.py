"""The complexity of a regression problem, against plain loops."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import minmax_scale

import fastmeta as fm
from tests.measures import geometry_reference as slow
from tests.measures.tables import seeds
from tests.measures.test_geometry import AWKWARD, assert_measures


def problem(seed, n_rows=60, digits=9, noise=0.5):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3)).round(digits)
    return X, (X[:, 0] + np.sin(2 * X[:, 1]) + random.normal(0, noise, n_rows)).round(digits) + 0.5


def correlation(x, y):
    return abs(spearmanr(x, y)[0]) if np.ptp(x) and np.ptp(y) else 0


def misses(x, y):
    return abs(y - LinearRegression().fit(x[:, None], y).predict(x[:, None]))


def left_by_all_columns(X, y):
    n_rows = len(y)
    while X.size:
        best = np.argmax([round(correlation(x, y), 10) for x in X.T])
        far = misses(X[:, best], y).round(10) > 0.1
        X, y = np.delete(X[far], best, axis=1), y[far]
    return len(y) / n_rows


def smoothness(X, y, nominal=()):
    D, y, order = slow.euclidean(X, nominal), minmax_scale(y), np.argsort(y, kind="stable")
    return {
        "reg_s1": sum(abs(y[i] - y[j]) for i, j in slow.kruskal(D)) / len(y),
        "reg_s2": D[order[1:], order[:-1]].sum() / len(y),
        "reg_s3": np.mean((y - y[slow.nearest_first(D)[:, 0]]) ** 2),
    }


@settings(max_examples=10)
@given(seeds, st.sampled_from([1, 9]))
def test_against_plain_loops(seed, digits):
    given_X, given_y = problem(seed, digits=digits)
    X, y = minmax_scale(given_X), minmax_scale(given_y)
    line, correlations = LinearRegression().fit(X, y), [correlation(x, y) for x in X.T]
    order, shares = np.argsort(y, kind="stable"), np.random.default_rng(0).random((59, 1))
    rows = np.c_[X, y][order]
    new = rows[:-1] * (1 - shares) + rows[1:] * shares
    nearest = KNeighborsRegressor(1, algorithm="kd_tree").fit(X, y).predict(new[:, :3])
    expected = {
        **{"reg_c1": max(correlations), "reg_c2": np.mean(correlations), "reg_t2": 20},
        "reg_c4": left_by_all_columns(X, y),
        "reg_l1": abs(y - line.predict(X)).mean(),
        "reg_l2": np.mean((y - line.predict(X)) ** 2),
        "reg_l3": np.mean((new[:, 3] - line.predict(new[:, :3])) ** 2),
        **smoothness(given_X, given_y),
        **({"reg_s4": np.mean((new[:, 3] - nearest) ** 2)} if digits == 9 else {}),
    }
    assert_measures(given_X, given_y, expected, task="regression")


@settings(max_examples=10)
@given(seeds, st.sampled_from([0, 9]), st.sampled_from([0.0, 0.5, 3.0]))
def test_c3_is_where_a_correlation_first_becomes_high(seed, digits, noise):
    X, y = problem(seed, 80, digits, noise)
    removals = [80]
    for x in X.T:
        order = np.argsort(-misses(minmax_scale(x), minmax_scale(y)).round(10), kind="stable")
        high = (k for k in range(80) if round(correlation(x[order[k:]], y[order[k:]]), 10) > 0.9)
        removals.append(next(high, 80))
    assert_measures(X, y, {"reg_c3": min(removals) / 80}, task="regression")


def test_c3_is_not_fooled_by_a_column_that_becomes_constant():
    X, y = problem(0, noise=2.0)
    rare = np.isin(range(60), [y.argmin(), y.argmax()])
    expected = fm.characterize(X, y, measures="reg_c3")["reg_c3"]
    assert fm.characterize(np.c_[X, rare * 1.0], y, measures="reg_c3")["reg_c3"] == expected > 0.2


def test_levels_and_gaps_on_every_back_end(backend):
    X, y = problem(0, digits=1)
    X[:, 2], X[::7, 0], X[3] = X[:, 2].round(), np.nan, np.nan
    assert_measures(X, y, smoothness(X, y, [2]), categorical=[2])
    here, there = (
        dict(fm.characterize(X, y, measures="regression", categorical=[2], backend=name))
        for name in (backend, "cpu")
    )
    assert here == pytest.approx(there)


def test_ties_ignore_units_and_constants():
    X, y = problem(1, 150, digits=0)
    options = {"measures": "regression", "task": "regression"}
    plain = dict(fm.characterize(X, y, **options))
    other = fm.characterize(np.c_[X * [1e-9, 1e12, 0.3], np.ones(150)], y * 0.7 + 5, **options)
    assert dict(other) == pytest.approx(plain | {"reg_t2": 150 / 4}, rel=1e-9)


@pytest.mark.parametrize("name", AWKWARD)
def test_whatever_is_not_finite_has_a_note(name):
    X = [row[:200] for row in AWKWARD[name][0]]
    for y in np.sqrt(np.arange(len(X)) + 0.5), np.full(len(X), 0.5):
        profile = fm.characterize(X, y, measures=["regression", "dimension"])
        for key, value in profile.items():
            assert np.isfinite(value) or "function gave" not in profile.notes[key], key
    assert np.isnan(profile["reg_l1"])
