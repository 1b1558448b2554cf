"""The groups complexity, clustering and concept, against slow references and scikit-learn."""

import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC

import fastmeta as fm
from fastmeta.summaries.geometry.interpolation import within_classes
from tests.measures import geometry_reference as slow
from tests.measures.tables import seeds

GROUPS = ["complexity", "clustering", "concept"]


def blobs(seed, n_rows, n_columns=4, digits=9, gaps=0.0, spread=1.0):
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(n_rows) % 3)
    X = random.normal(size=(3, n_columns))[y] + random.normal(0, spread, (n_rows, n_columns))
    X = X.round(digits)
    X[3:][random.random((n_rows - 3, n_columns)) < gaps] = np.nan
    return X, y


def assert_measures(X, y, expected, rtol=1e-8, **options):
    profile = fm.characterize(X, y, measures=list(expected), summary=("mean", "max"), **options)
    for name, value in expected.items():
        if np.ndim(value) == 0:
            assert profile[name] == pytest.approx(value, rel=rtol, abs=1e-9), name
        elif np.isnan(value).all():
            assert np.isnan(profile[f"{name}.mean"])
        else:
            found = profile[f"{name}.mean"], profile[f"{name}.max"]
            wanted = np.nanmean(value), np.nanmax(value)
            assert found == pytest.approx(wanted, rel=rtol, abs=1e-8), name


def over_pairs(X, y, nominal):
    D, n_columns = slow.gower(X, nominal), slow.varying(X)[0].shape[1]
    return {
        **slow.neighbourhood(D, y),
        **slow.network(D, y),
        **slow.clustering(slow.euclidean(X, nominal, own_units=True), y),
        **slow.concept(slow.euclidean(X, nominal), y, n_columns),
    }


@settings(max_examples=20)
@given(
    seeds,
    st.sampled_from([7, 16, 70, 130]),
    st.sampled_from([0, 1, 9]),
    st.sampled_from([0, 0.1]),
    st.sampled_from([0.2, 1.0]),
    st.booleans(),
)
def test_measures_over_pairs_of_rows(seed, n_rows, digits, gaps, spread, has_levels):
    X, y = blobs(seed, n_rows, 5, digits, gaps, spread)
    X[:, 0] = X[:, 0].round() if has_levels else X[:, 0]
    nominal = [0] * has_levels
    assert_measures(X, y, over_pairs(X, y, nominal), categorical=nominal)


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_on_every_back_end(backend, gaps):
    X, y = blobs(1, 66, 3, 1, gaps, spread=0.3)
    X[:, 0], nominal = X[:, 0].round(), [0] * bool(gaps)
    assert_measures(X, y, over_pairs(X, y, nominal), categorical=nominal)
    rest = ["f1", "f1v", "f2", "f3", "f4", "l1", "l3", "n4", "t3", "vdb", "ch"]
    here, there = (
        fm.characterize(X, y, measures=rest, categorical=nominal, backend=name)
        for name in (backend, "cpu")
    )
    assert dict(here) == pytest.approx(dict(there), rel=1e-7)


def test_more_columns_than_one_band():
    X, y = blobs(0, 37, 300)
    assert_measures(X, y, over_pairs(X, y, []))


@given(seeds, st.sampled_from([(60, 3), (90, 8), (12, 20)]), st.sampled_from([1, 9]))
def test_overlap(seed, shape, digits):
    X, y = blobs(seed, *shape, digits)
    assert_measures(X, y, slow.overlap(X, y), rtol=1e-7)


def test_f1v_sees_a_direction_in_tiny_units():
    X, y = blobs(0, 90)
    assert_measures(X * [1e-12, 1, 1e9, 1], y, {"f1v": slow.overlap(X, y)["f1v"]})


def test_against_scikit_learn():
    X, y = load_wine(return_X_y=True)
    X = X / np.sqrt(X.std(axis=0)) ** 1.5
    n_components = PCA(0.95).fit(X).n_components_
    expected = {
        "sil": metrics.silhouette_score(X, y),
        "vdb": metrics.davies_bouldin_score(X, y),
        "ch": metrics.calinski_harabasz_score(X, y),
        **{"t2": 13 / 178, "t3": n_components / 178, "t4": n_components / 13},
    }
    assert 1 < n_components < 13
    assert_measures(X, y, expected)


def test_balance():
    y = np.repeat([0, 1, 2], [10, 10, 20])
    expected = {"nre": 1.5 * np.log(2), "c1": 1.5 / np.log2(3), "c2": 1 - 9 / 10, "sc": 2}
    assert_measures(np.arange(40.0)[:, None], y, expected)


@settings(max_examples=10)
@given(seeds, st.sampled_from([(90, 2), (150, 6), (15, 40)]))
def test_the_planes_are_those_of_a_converged_svm(seed, shape):
    X, y = blobs(seed, *shape, spread=2.0)
    a, b, shares = within_classes(y.astype(np.int32), shape[1], 0)
    new, expected = X[a] + shares * (X[b] - X[a]), {"l1": [], "l2": [], "l3": []}
    for pair in combinations(range(3), 2):
        rows = np.isin(y, pair)
        own, sign = X[rows], np.where(y[rows] == pair[0], 1, -1)
        svm = LinearSVC(loss="hinge", C=2, tol=1e-9, max_iter=10**7).fit(scale(own), sign)
        margins = sign * svm.decision_function(scale(own))
        expected["l1"].append(1 - 1 / (1 - margins.clip(max=0).mean()))
        expected["l2"].append(np.mean(margins < 0))
        expected["l3"].append(1 - svm.score((new[rows] - own.mean(0)) / own.std(0), sign))
    assert_measures(X, y, {name: np.array(own) for name, own in expected.items()}, rtol=1e-4)


def test_n4_asks_the_nearest_row_about_points_within_a_class():
    X, y = blobs(0, 200, spread=2.0)
    a, b, shares = within_classes(y.astype(np.int32), 4, 5)
    assert (y[a] == y).all() and (y[b] == y).all()  # noqa: PT018
    D = slow.gower(np.r_[X[a] + shares * (X[b] - X[a]), X])[:200, 200:]
    assert_measures(X, y, {"n4": (y[D.argmin(axis=1)] != y) * 1.0}, random_state=5)


def test_levels_are_indicators_and_gaps_are_means():
    X, y = blobs(0, 120, 2)
    X, codes = X / np.ptp(X, axis=0), (y + (X[:, 0] > 0)) % 3
    given_, filled = np.c_[X, codes], np.c_[X, np.eye(3)[codes] / np.sqrt(2)]
    given_[5, 1], filled[5, 1] = np.nan, np.delete(X[:, 1], 5).mean()
    names = ["f1v", "l1", "l2", "t3", "vdb", "ch"]
    found = fm.characterize(given_, y, measures=names, categorical=[2])
    assert dict(found) == pytest.approx(dict(fm.characterize(filled, y, measures=names)), rel=1e-5)


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_ties_and_duplicates_ignore_units_labels_threads_and_constants(gaps):
    X, y = blobs(3, 240, 4, 0, gaps)
    assert len(np.unique(X, axis=0)) < 240
    with fm.config_context(threads=1):
        plain = dict(fm.characterize(X, y, measures=GROUPS))
    with fm.config_context(threads=3):
        assert dict(fm.characterize(X, y, measures=GROUPS)) == plain
    for table, labels, changed in (
        (X, np.array([*"cab"])[y], {}),
        (X * 1e-9, y, {"int": plain["int"] * 1e-9}),
        (X * 1e12, y, {"int": plain["int"] * 1e12}),
        (X + 1e9, y, {}),
        (np.c_[X, np.full(240, 3.17)], y, {"t2": 5 / 240, "t4": plain["t4"] * 4 / 5}),
    ):
        found = dict(fm.characterize(table, labels, measures=GROUPS))
        assert found == pytest.approx(plain | changed, rel=1e-6 if table[0, 0] > 1e8 else 1e-9)


AWKWARD = {
    "one row": ([[1.0, 2.0]], [0]),
    "two rows": ([[1.0, 2.0], [2.0, 3.0]], [0, 1]),
    "one class": (blobs(0, 30)[0], [1] * 30),
    "a class of one row": (blobs(0, 30)[0], [0] * 15 + [1] * 14 + [2]),
    "a class for each row": (blobs(0, 6)[0], [*"abcdef"]),
    "constant": (np.ones((9, 2)), [0, 1, 2] * 3),
    "empty": (np.full((9, 2), np.nan), [0, 1, 2] * 3),
    "rows of gaps": blobs(0, 30, 2, gaps=0.7),
    "levels only": ([["a", "x"], ["b", "x"], ["c", None], ["a", "y"]] * 3, [0, 1, 1] * 4),
    "identifiers": ([[f"id{k}"] for k in range(90)], [0, 1] * 45),
    "classes that coincide": ([[0.0], [1.0]] * 4, [0, 0, 1, 1] * 2),
    "classes that are points": ([[0.1, 5], [0.7, 5]] * 4, [0, 1] * 4),
    "huge": (blobs(0, 30)[0] * 3e307, blobs(0, 30)[1]),
    "infinite": ([[np.inf, 1], [1, 2], [2, -np.inf], [0, 3]], [0, 1, 0, 1]),
    "unlabelled": (blobs(0, 30)[0], ["a", "b", None] * 10),
    "wide": blobs(0, 20, 20_000),
    "no target": (blobs(0, 30)[0], None),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_whatever_is_not_finite_has_a_note(name):
    profile = fm.characterize(*AWKWARD[name], measures=GROUPS)
    for key, value in profile.items():
        assert np.isfinite(value) or "function gave" not in profile.notes[key], key


def test_undefined_measures_say_why():
    profile = fm.characterize(*AWKWARD["one class"], measures=GROUPS)
    assert (profile["n1"], profile.notes["lsc"]) == (0, "There is only one class.")
    profile = fm.characterize(*AWKWARD["constant"], measures=GROUPS)
    assert profile.notes["n1"] == "No attribute varies."
    profile = fm.characterize(*AWKWARD["classes that coincide"], measures=GROUPS)
    assert (profile["l2.mean"], profile["n2.mean"], profile["vdb"]) == (0.5, 0.5, np.inf)


def test_only_the_graph_of_bits_needs_quadratic_memory():
    X, y = np.random.default_rng(0).random((4000, 1)), np.arange(4000) < 10
    with fm.config_context(memory=2_000_000):
        assert 0.8 < fm.characterize(X, y, measures="density")["density"] < 0.85
        with pytest.raises(fm.MemoryBudgetError, match="sample="):
            fm.characterize(X, y, measures="hubs")


def test_the_catalogue_imports_neither_scipy_nor_scikit_learn():
    code = "import sys, fastmeta.measures; assert not {'scipy.sparse', 'sklearn'} & {*sys.modules}"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
