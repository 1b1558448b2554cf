"""The measures of attributes, items, trees and landmarkers, against slow references."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.tree import DecisionTreeClassifier

import fastmeta as fm
from fastmeta.compat import MFE
from fastmeta.measures.normality import TESTS
from fastmeta.summaries import landmarks
from tests.measures import catalogue_reference as reference
from tests.measures.tables import gaussian, limited, limits, matrices, seeds

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:(numpy|scipy|tests)")


def agrees(profile, values, **tolerance):
    expected = reference.summarised(values)
    found = {key: profile[key] for key in expected}
    assert found == pytest.approx(expected, nan_ok=True, **tolerance or {"rel": 1e-8})


def test_general(backend):
    table = pd.DataFrame(
        {
            "two numbers": [1.5, 4, 4, np.nan],
            "three": [1, 2, 3, 3],
            "constant": 7.0,
            "two levels": pd.Categorical(["a", None, "b", "a"], ["a", "b", "unused"]),
            "three levels": [*"pqrr"],
        }
    )
    profile = fm.characterize(table, [0, 0, 0, 1], measures=["general", "missing", "sparsity"])
    expected = {"attr_to_inst": 5 / 4, "cat_to_num": 2 / 3, "freq_class": [0.75, 0.25]}
    expected |= {"inst_to_attr": 4 / 5, "nr_attr": 5, "nr_bin": 2, "nr_cat": 2, "nr_class": 2}
    expected |= {"nr_inst": 4, "nr_num": 3, "num_to_cat": 3 / 2, "share_missing": 2 / 20}
    expected |= {"share_incomplete_rows": 2 / 4, "share_incomplete_attributes": 2 / 5}
    agrees(profile, expected | {"sparsity": [1 / 4, 1 / 9, 1, 1 / 4, 1 / 9]})


def test_statistical(backend):
    X, y = gaussian(200, 5)
    X[:, 0] = np.exp(X[:, 0] + X[:, 1])
    X[:, 2] += 2 * X[:, 3]
    profile, expected = fm.characterize(X, y, measures="statistical"), reference.statistical(X, y)
    assert set(profile) == set(reference.summarised(expected))
    agrees(profile, expected)


@given(matrices(max_columns=1), limits)
def test_a_column_of_any_shape(X, engine):
    if not len(present := X[~np.isnan(X)]):
        return
    unit = 2.0 ** np.frexp(abs(present).max())[1]
    expected = reference.of_a_column(present / unit)
    with limited(engine):
        profile = fm.characterize(X, measures=list(expected), summary="mean")
    for name, value in expected.items():
        found = profile[f"{name}.mean"] / (1 if name[:2] in ("ku", "sk", "sp") else unit)
        assert found == pytest.approx(value, rel=1e-7, abs=1e-9, nan_ok=True), name


@given(seeds, st.integers(3, 30), st.integers(2, 40), limits)
def test_pairs_and_axes_of_wide_and_narrow_tables(seed, n_rows, n_columns, engine):
    X = np.random.default_rng(seed).normal(size=(n_rows, n_columns)) * np.arange(1, n_columns + 1)
    below = np.tril_indices(n_columns, -1)
    expected = {"cor": abs(np.corrcoef(X.T))[below], "cov": abs(np.cov(X.T))[below]}
    expected["eigenvalues"] = np.linalg.eigvalsh(np.cov(X.T))
    with limited(engine if n_columns < 8 else {}):
        agrees(fm.characterize(X, measures=list(expected)), expected)
        held = fm.characterize(X, measures="cor", summary=["median", "sum"])
    assert [*held.values()] == pytest.approx([np.median(expected["cor"]), expected["cor"].sum()])


@pytest.mark.parametrize("n", [3, 4, 5, 6, 11, 12, 100, 4000])
def test_shapiro_wilk_is_scipys(n):
    lines = np.sort(stats.zscore(np.random.default_rng(n).gamma(n, size=(9, n)), 1, ddof=1))
    expected = [stats.shapiro(line).pvalue for line in lines]
    assert TESTS["shapiro-wilk"](lines) == pytest.approx(expected, abs=1e-5)


def test_anderson_darling_rejects_at_its_level():
    lines = np.sort(stats.zscore(np.random.default_rng(0).normal(size=(8000, 30)), 1, ddof=1))
    p = TESTS["anderson-darling"](lines)
    assert [np.mean(p < level) for level in (0.05, 0.3, 0.7, 0.95)] == pytest.approx(
        [0.05, 0.3, 0.7, 0.95], abs=0.02
    )


@given(seeds, st.integers(1, 40), st.integers(1, 5))
def test_levels_and_items(seed, n_rows, n_columns):
    random = np.random.default_rng(seed)
    C = random.integers(random.integers(1, 7, n_columns), size=(n_rows, n_columns))
    y, nominal = random.integers(3, size=n_rows), random.random(n_columns) < 0.5
    expected = reference.of_levels(C, y)
    gappy = np.where(C == 0, np.nan, C)  # Missing is a value like any other.
    options = {"measures": list(expected), "categorical": nominal.tolist(), "bins": 9}
    for summary in ("mean", "sd"), ("mean", "sd", "median"):
        agrees(fm.characterize(gappy, y, summary=summary, **options), expected, abs=1e-9)


def test_items_on_each_back_end(backend):
    C = np.random.default_rng(0).integers(4, size=(50, 4))
    expected = reference.of_levels(C[:, 1:], C[:, 0])
    agrees(fm.characterize(C, 0, measures=list(expected), bins=4), expected)


@given(seeds, st.integers(2, 150), st.integers(1, 6), st.sampled_from([2, 5, 1000]))
def test_the_tree_is_scikit_learns_even_at_ties(seed, n_rows, n_columns, n_values):
    random = np.random.default_rng(seed)
    X, y = random.integers(n_values, size=(n_rows, n_columns)), random.integers(3, size=n_rows)
    extractor = MFE("model-based", summary=None, random_state=seed, suppress_warnings=True)
    model = DecisionTreeClassifier(random_state=seed).fit(X, y)
    ours, theirs = extractor.fit(X, y).extract()[1], extractor.extract_from_model(model)[1]
    for own, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(own, other, atol=1e-12)


@pytest.mark.parametrize("shape", [(150, 3), (40, 60)])
def test_models(backend, shape):
    X, y = gaussian(*shape)
    X, y = X.astype(np.float32).astype(float), pd.factorize(y)[0]
    expected = reference.landmarking(X, y, 3) | reference.model_based(X, y, 3)
    groups = "landmarking", "model-based", "relative"
    with patch.object(landmarks, "MAX_DIRECT_WORK", 0):
        profile = fm.characterize(X, y, measures=groups, random_state=3)
    names = [f"{name}.mean" for name in list(expected)[:7]]
    if shape[1] > shape[0]:  # Of the many unused columns, NumPy's sort would pick any.
        del expected["worst_node"]
    agrees(profile, expected)
    ranks = stats.rankdata([profile[name] for name in names])
    assert [profile[f"{name}.relative"] for name in names] == list(ranks)
    assert fm.characterize(X, y, measures=groups, random_state=3) == profile


@pytest.mark.parametrize("direct_work", [0, 10**9])
def test_of_equally_near_rows_the_first_wins(direct_work):
    random = np.random.default_rng(0)
    X, y = random.integers(4, size=(60, 2)), np.arange(60) % 2
    folds, squares = np.arange(60) // 6, ((X[:, None] - X) ** 2).sum(axis=2)
    nearest = np.where(folds[:, None] == folds, 99, squares).argmin(axis=1)
    with patch.object(landmarks, "MAX_DIRECT_WORK", direct_work):
        for scale in 1, 0.1, 1e-9:  # Rounding parts the ties of tenths.
            found = fm.characterize((X + 3) * scale, y, measures="one_nn.mean")
            assert found["one_nn.mean"] == pytest.approx(np.mean(y[nearest] == y))


def test_models_take_levels_as_indicators_and_say_what_they_impute():
    X, y = gaussian(90, 2)
    X[5, 0], levels = np.nan, np.array([*"abc"])[y]
    table = pd.DataFrame(X).assign(level=levels)
    profile = fm.characterize(table, y, measures=["var_importance.max", "nodes", "naive_bayes"])
    assert [*profile.values()][:3] == [1, 2, 1]
    assert "median" in profile.notes["nodes"]


def test_how_the_information_is_spread():
    y = np.arange(400) % 2
    table = np.c_[y, y * (np.arange(400) < 200), np.arange(400) // 2 % 2, np.zeros(400)]
    bits = reference.of_levels(table, y)
    chance = (2 ** np.array(bits["attr_ent"]) - 1) / (2 * 400 * np.log(2))
    excess = (bits["mut_inf"] - chance)[:2]
    expected = {"share_qualitative": 0, "share_informative": 0.5, "best_information": excess[0]}
    expected |= {"total_information": excess.sum(), "information_in_top": 1}
    assert dict(fm.characterize(table, y, measures="descriptors")) == pytest.approx(expected)
