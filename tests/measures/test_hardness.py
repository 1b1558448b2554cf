"""The measures of each row, against whole matrices and scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.preprocessing import minmax_scale

import fastmeta as fm
from fastmeta import hardness
from tests.measures import geometry_reference as slow
from tests.measures.test_geometry import AWKWARD, blobs
from tests.measures.test_regression import problem


def assert_columns(table, expected):
    for name, values in expected.items():
        assert_allclose(table[name], values, atol=1e-6, err_msg=name)


def over_edges(D, differences):
    joined = np.zeros(D.shape)
    joined[tuple(slow.kruskal(D).T)] = 1
    return ((joined + joined.T) * differences).sum(axis=1) / (joined + joined.T).sum(axis=1)


@pytest.mark.parametrize(("digits", "gaps", "k"), [(9, 0, 5), (0, 0.1, 20)])
def test_neighbours_and_local_sets(backend, digits, gaps, k):
    X, y = blobs(0, 50, 4, digits, gaps)
    D, same = slow.tied(slow.gower(X)), y[:, None] == y
    enemies, sizes = np.where(same, np.inf, D), same.sum(axis=1)
    inside = enemies.min(axis=1)[:, None] > D
    expected = {
        "kdn": (y[slow.nearest_first(D)[:, :k]] != y[:, None]).mean(axis=1),
        "n1": over_edges(D, ~same),
        "n2": slow.neighbourhood(slow.gower(X), y)["n2"],
        "lsc": 1 - inside.sum(axis=1) / sizes,
        "lsr": 1 - np.minimum(enemies.min(axis=1) / (D * same).max(axis=1), 1),
        "usefulness": 1 - (inside.sum(axis=0) - inside.diagonal()) / sizes,
        "harmfulness": np.bincount(enemies.argmin(axis=1), minlength=50) / (50 - sizes),
    }
    assert_columns(hardness(X, y, n_neighbors=k), expected)


def test_class_likelihood_is_naive_bayes_with_equal_priors():
    X, y = blobs(0, 100)
    codes = np.digitize(X[:, 3:], [-1, 0, 1])
    logs = GaussianNB(priors=[1 / 3] * 3).fit(X[:, :3], y).predict_log_proba(X[:, :3])
    logs += CategoricalNB(fit_prior=False).fit(codes, y).predict_log_proba(codes)
    chances = np.exp(logs) / np.exp(logs).sum(axis=1)[:, None]
    own, rival = chances[range(100), y], (chances * (y[:, None] != range(3))).max(axis=1)
    table = hardness(np.c_[X[:, :3], codes], y, categorical=[3], measures=["cl", "cld"])
    assert table.column_names == ["cl", "cld"]
    assert_columns(table, {"cl": 1 - own, "cld": (1 - own + rival) / 2})


def test_a_stray_row_by_hand():
    """The tree first cuts off the last five rows, and then takes two cuts to reach the stray."""
    x, y = np.arange(11.0)[:, None], np.array([0, 0, 1, 0, 0, 0, 1, 1, 1, 1, 1])
    expected = {
        "td": np.repeat([3, 2, 1], [3, 3, 5]) / 3,
        "ds": 1 - np.repeat([1, 0, 2, 4], [2, 1, 3, 5]) / 4,
        "dcp": np.repeat([1, 5, 1, 0], [2, 1, 3, 5]) / 6,
        "f1": np.repeat([0, 1, 0], [2, 4, 5]),
        "mv": np.where(y, 0, 1 / 6),
        "cb": np.where(y, 5 / 11, 6 / 11),
    }
    assert_columns(hardness(x, y), expected)


def test_a_continuous_target():
    X, y = problem(0)
    D, unit, ones = slow.euclidean(X), minmax_scale(y), np.c_[X, np.ones(60)]
    expected = {
        "le": abs(unit - ones @ np.linalg.lstsq(ones, unit)[0]),
        "s1": over_edges(D, abs(unit[:, None] - unit)),
        "s3": (unit[slow.nearest_first(D)[:, :5]].mean(axis=1) - unit) ** 2,
    }
    assert_columns(hardness(X, y), expected)


def test_unlabelled_rows_keep_their_place_and_coding_changes_nothing():
    X, y = blobs(0, 90, 3, 0, 0.1)
    labels = [None if row % 10 == 3 else "cab"[label] for row, label in enumerate(y)]
    table, kept = hardness(X * 1e-9, labels), np.arange(90) % 10 != 3
    assert table["kdn"].is_valid().to_pylist() == kept.tolist()
    assert_columns(table.drop_null(), hardness(X[kept], y[kept]).to_pydict())


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("name", AWKWARD)
def test_every_value_is_a_share_or_the_error_says_why(name):
    if name in ("one row", "one class", "constant", "empty", "no target"):
        with pytest.raises(ValueError, match=r"one class|No attribute varies|pass y"):
            hardness(*AWKWARD[name])
        return
    table = hardness(*AWKWARD[name])
    table = table.drop_columns(["f1"] * (name in ("levels only", "identifiers"))).drop_null()
    assert table.num_rows == sum(label is not None for label in AWKWARD[name][1])
    assert all(0 <= value <= 1 for column in table.to_pydict().values() for value in column)


@pytest.mark.parametrize("options", [{"measures": "kDN"}, {"measures": []}, {"n_neighbors": 0}])
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))[:7]):
        hardness(*blobs(0, 9), **options)


def test_a_prepared_table_shares_its_work_with_characterize():
    dataset = fm.prepare(*blobs(0, 90))
    profile = fm.characterize(dataset, measures=["n2", "n3"])
    table = hardness(dataset, n_neighbors=1)
    assert np.mean(table["kdn"]) == profile["n3.mean"]
    assert np.mean(table["n2"]) == pytest.approx(profile["n2.mean"])
