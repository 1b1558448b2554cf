"""Vectors, groups, options and users' own measures."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy import stats

import fastmeta as fm
from fastmeta.cli import main
from fastmeta.engine.scheduler import summary
from fastmeta.measures import registry
from fastmeta.measures.aggregates import AGGREGATES
from tests.measures.tables import limited, limits, matrices

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.exponential(size=(200, 4)) * [1, 2, 3, 5], RANDOM.integers(3, size=200)


@fm.measure
def column_means(X, y):
    """The mean of each column."""
    return np.nanmean(X, axis=0)


def test_vectors_agree_with_scipy(backend):
    profile = fm.characterize(X, Y, measures=["iq_range", "skewness"])
    ranges, skews = stats.iqr(X, axis=0), stats.moment(X, 3) / X.std(axis=0, ddof=1) ** 3
    assert dict(profile) == pytest.approx(
        {
            "iq_range.mean": ranges.mean(),
            "iq_range.sd": ranges.std(ddof=1),
            "skewness.mean": skews.mean(),
            "skewness.sd": skews.std(ddof=1),
        }
    )
    assert fm.Profile.from_json(profile.to_json()) == profile


@given(matrices(max_columns=1), limits)
def test_one_column_of_any_shape(table, engine):
    present = table[~np.isnan(table)]
    with limited(engine):
        labels = np.arange(len(table)) % 3
        profile = fm.characterize(table, labels, measures=["iq_range.mean", "skewness.mean"])
    expected = stats.iqr(present) if len(present) else np.nan
    assert profile["iq_range.mean"] == pytest.approx(expected, rel=1e-9, abs=0, nan_ok=True)
    if len(set(present)) > 1:
        z = stats.zscore(present / abs(present).max(), ddof=1)
        assert profile["skewness.mean"] == pytest.approx(np.mean(z**3), abs=1e-7)
    else:
        assert np.isnan(profile["skewness.mean"])
        assert profile.notes["skewness.mean"]


@pytest.mark.parametrize("scale", [1, 1e-120, 1e120])
def test_every_aggregate(scale):
    v = np.array([1.0, 2, 2, 4, 11])
    own = fm.measure(lambda X, y: [*v * scale, np.nan], name="v")
    found = fm.characterize(X, measures=own, summary=AGGREGATES).to_numpy()
    sd = 16.5**0.5
    expected = [4 * scale, sd * scale, 16.5 * scale**2, *np.array([1, 11, 2, 10, 2, 20]) * scale, 5]
    expected += [stats.moment(v, 3) / sd**3, stats.moment(v, 4) / sd**4 - 3, *v * scale]
    found, skipping_nan = np.split(found, 2)
    np.testing.assert_array_equal(found, skipping_nan)
    np.testing.assert_allclose(found[:-12], expected)
    np.testing.assert_allclose(found[-2:], [146 * scale**2, 146**0.5 * scale])
    if scale == 1:
        np.testing.assert_allclose(found[-12:-2], np.histogram(v)[0] / 5)


@pytest.mark.parametrize("values", [[], [np.nan], [3.0], [3.0, 3.0], [1.0, np.inf], np.nan])
def test_whatever_is_undefined_has_a_note(values):
    profile = fm.characterize(X, measures=fm.measure(lambda X, y: values), summary=AGGREGATES)
    assert {key for key, value in profile.items() if not np.isfinite(value)} == set(profile.notes)
    assert profile.notes


def test_all_is_the_core_and_what_applies():
    core = list(fm.characterize(X, Y))
    with_classes, without = (list(fm.characterize(X, y, measures="all")) for y in (Y, None))
    assert len(core) == 21
    assert with_classes[:21] == without[:21] == core
    assert "n1" in set(with_classes) - set(without)
    assert "Needs classes" in fm.characterize(X, measures=["all", "n1"]).notes["n1"]


def test_a_users_measure_beside_the_core():
    profile = fm.characterize(X, Y, measures=["core", column_means, column_means], summary="max")
    assert dict(profile) == {
        **fm.characterize(X, Y),
        "column_means.max": pytest.approx(X.mean(0).max()),
    }
    assert fm.list_measures(column_means)[0].definition == "The mean of each column."
    assert pickle.loads(pickle.dumps(column_means)) is column_means
    assert "column_means" not in [info.name for info in fm.list_measures("all")]


def test_what_a_users_function_gets(backend):
    table = pd.DataFrame({"x": [1, np.inf, 3, 4], "c": ["b", None, "b", "a"], "y": [*"pqq", None]})
    seen = []

    def spy(X, y, random_state, bins):
        seen.append((X, y, random_state, bins))
        return 0

    profile = fm.characterize(table, "y", measures=[spy], random_state=7, bins=3)
    ((matrix, labels, *options),) = seen
    np.testing.assert_array_equal(np.isnan(matrix), [[0, 0], [1, 1], [0, 0]])
    assert (matrix[2, 0], matrix[0, 1], list(labels)) == (3, matrix[2, 1], [*"pqq"])
    assert (options, profile.settings["random_state"]) == ([7, 3], 7)
    assert not matrix.flags.writeable
    fm.characterize(X, measures=[partial(spy, bins=9)])
    assert seen[1][1:] == (None, 0, 9)


def test_a_users_measure_for_another_task_is_not_called():
    own = fm.measure(lambda X, y: 1 / 0, name="own", task="regression")
    assert "continuous target" in fm.characterize(X, Y, measures=own).notes["own"]
    with pytest.raises(ZeroDivisionError, match="In the measure 'own'"):
        fm.characterize(X, X[:, 0], measures=own)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"measures": ["core", fm.measure(lambda X, y: 1, name="balance")]}, ValueError, "Two"),
        ({"measures": [lambda X, y: 1, lambda X, y: 2]}, ValueError, "Two measures"),
        (
            {"measures": ["skewness", fm.measure(lambda X, y: 1, name="skewness.sd")]},
            ValueError,
            "Two measures",
        ),
        ({"measures": [lambda X, y: X]}, TypeError, r"shape \(200, 4\)"),
        ({"measures": [lambda X, y: None]}, TypeError, "got None"),
        ({"measures": [lambda X: 1]}, TypeError, r"arguments \(X, y\)"),
        ({"measures": "skewnes"}, ValueError, "Did you mean 'skewness'"),
        ({"summary": "men"}, ValueError, "Did you mean 'mean'"),
        ({"summary": []}, ValueError, "summary is empty"),
        ({"random_state": -1}, ValueError, "random_state"),
    ],
)
def test_refusals(options, error, message):
    with pytest.raises(error, match=message):
        fm.characterize(X, Y, **options)


@pytest.mark.parametrize(("name", "group"), [("n1", "new"), ("core", "new"), ("new", "n1.more")])
def test_the_catalogue_refuses_a_name_that_it_has(name, group):
    with pytest.raises(ValueError, match="already"):
        registry.add(registry.Measure(name, group, "", len, ()))


def test_given_keeps_the_options_that_are_bound():
    plan = summary(lambda data, a, b: None)
    assert plan.given(b=2).given(a=1, b=5, c=0) == plan.given(a=1, b=2)


def test_many_tables_have_a_column_for_each_key():
    wanted = ["skewness", column_means, "n1"]
    table = fm.characterize_many([(X, Y), X], measures=iter(wanted), summary="min")
    assert table.column_names[1:-2] == ["skewness.min", "column_means.min", "n1"]


def test_the_command(capsys, tmp_path):
    pd.DataFrame(X).add_prefix("x").assign(y=Y).to_csv(path := tmp_path / "a.csv", index=False)
    options = ["--target", "y", "--measures", "n1,skewness", "--summary", "max", "--format", "csv"]
    assert main(["characterize", str(path), *options]) == 0
    header, row = (line.split(",")[1:3] for line in capsys.readouterr().out.splitlines())
    expected = fm.characterize(X, Y, measures=["n1", "skewness.max"])
    assert dict(zip(header, map(float, row), strict=True)) == pytest.approx(dict(expected))
