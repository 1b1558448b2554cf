"""Inputs that break similar libraries."""

import tracemalloc
from importlib import import_module

import numpy as np
import pyarrow as pa
import pytest

import fastmeta as fm
from tests.measures.tables import gaussian, same

NEED_CLASSES = {info.name for info in fm.list_measures() if info.needs_classes}


def undefined(profile):
    names = {name for name, value in profile.items() if np.isnan(value)}
    assert names <= set(profile.notes)
    return names


def test_a_constant_column_is_left_out(backend):
    X, y = gaussian(777)
    plain, profile = fm.characterize(X, y), fm.characterize(np.c_[X, np.full(777, 3.17)], y)
    names = [info.name for info in fm.list_measures(["core.statistical", "core.complexity"])][:-1]
    assert {name: profile[name] for name in names} == same({name: plain[name] for name in names})
    assert profile.notes["data"] == "Constant, so left out of the statistics: 'x4'."


@pytest.mark.parametrize("gap", [np.nan, np.inf, -np.inf])
def test_one_gap_barely_moves_its_column(backend, gap):
    X, y = gaussian(2000)
    before = fm.characterize(X, y).attributes.to_pylist()[0]
    X[5, 0] = gap
    profile = fm.characterize(X, y)
    after = profile.attributes.to_pylist()[0]
    assert after["missing"] == 1
    for name in "entropy", "mean", "std", "kurtosis":
        assert after[name] == pytest.approx(before[name], rel=0.003)
    assert ("Infinity" in profile.notes.get("data", "")) == np.isinf(gap)


@pytest.mark.parametrize("n_rows", [300, 12_000])
def test_scale_and_offset(backend, n_rows):
    X, y = gaussian(n_rows)
    plain = dict(fm.characterize(X, y))
    for factor in 1e-9, 1e12:
        assert dict(fm.characterize(X * factor, y)) == same(plain)
    shifted = dict(fm.characterize(X + 1e9, y))
    for name in "mean_variation", "fractal_dimension":
        del shifted[name], plain[name]
    assert shifted == same(plain, rel=1e-3)


def test_whole_numbers_can_be_a_continuous_target():
    from sklearn.datasets import load_diabetes

    X, y = load_diabetes(return_X_y=True, scaled=False)
    profile = fm.characterize(X, y)
    assert profile.settings["task"] == "regression"
    assert undefined(profile) == NEED_CLASSES
    assert "214 distinct whole numbers" in profile.notes["data"]
    assert fm.characterize(X, y, task="classification")["n_classes"] == 214


@pytest.mark.parametrize(
    ("y", "task", "noted"),
    [
        (np.arange(100) % 10, "classification", False),
        (np.arange(100) % 50 * 1.0, "classification", True),
        (np.arange(100) % 51, "regression", True),
        (np.arange(3600) % 60, "classification", True),
        (np.arange(100) % 2 + 0.5, "regression", False),
    ],
)
def test_the_task_of_a_numeric_target(y, task, noted):
    profile = fm.characterize(gaussian(len(y))[0], y)
    assert (profile.settings["task"], "data" in profile.notes) == (task, noted)


def identifiers():
    table = pa.table({"id": [f"row {k}" for k in range(50_000)], "x": np.arange(50_000.0)})
    return table, {"mean_attribute_entropy": np.log2(50_000 * 36) / 2, "n_qualitative": 1}


def nominal():
    words = np.array(["a", "b", "c", "d"])[np.arange(2000) % 4]
    return pa.table({f"x{k}": words for k in range(600)}), {"mean_mutual_information": 1}


def wide():
    return gaussian(20, 20_000)[0], {"dispersion": 0.001, "mean_attribute_entropy": 1}


@pytest.mark.parametrize("make", [identifiers, nominal, wide])
def test_memory_follows_the_input(make):
    X, expected = make()
    y = np.arange(len(X)) % 2
    fm.characterize(X, y)
    tracemalloc.start()
    profile = fm.characterize(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * X.nbytes + 20e6
    assert {name: profile[name] for name in expected} == same(expected, rel=1e-6)


CODINGS = {
    "strings": lambda y: np.array(["yes", "no"])[y],
    "booleans": lambda y: y.astype(bool),
    "-1 and +1": lambda y: 2 * y - 1,
    "10 and 20": lambda y: (10.0 * y + 10).tolist(),
    "far apart": lambda y: y * 2**62,
    "of mixed types": lambda y: [["a", 1][k] for k in y],
    "a column vector": lambda y: y[:, None],
    "an unused category": lambda y: pa.DictionaryArray.from_arrays(2 * y, ["b", "unused", "a"]),
}


@pytest.mark.parametrize("code", CODINGS.values(), ids=CODINGS)
def test_the_coding_of_labels_does_not_matter(code):
    X, y = gaussian(n_classes=2)
    assert dict(fm.characterize(X, code(y))) == same(fm.characterize(X, y))


def test_a_class_of_one_row(backend):
    profile = fm.characterize([[1.0], [3.0], [6.0]], ["a", "a", "b"])
    assert profile["fisher_discriminant"] == pytest.approx((2 - 6) ** 2 / 2)
    assert (profile["overlap_volume"], profile["balance"]) == (0, 0.5)


def test_one_class(backend):
    profile = fm.characterize(gaussian()[0], np.zeros(300))
    assert undefined(profile) == {"equivalent_attributes", "fisher_discriminant", "overlap_volume"}
    assert (profile["class_entropy"], profile["noise_signal_ratio"]) == (0, np.inf)


def test_one_row(backend):
    profile = fm.characterize([[1.0, 2.0]], ["a"])
    assert undefined(profile) == {
        *(info.name for info in fm.list_measures("core.statistical")),
        *("noise_signal_ratio", "equivalent_attributes"),
        *("fisher_discriminant", "overlap_volume", "fractal_dimension"),
    }


def test_no_target_keeps_the_keys(backend):
    X, y = gaussian()
    profile, full = fm.characterize(X), fm.characterize(X, y)
    assert dict(profile) == same({k: np.nan if k in NEED_CLASSES else v for k, v in full.items()})
    assert undefined(profile) == NEED_CLASSES


def test_an_attribute_that_is_constant_within_each_class(backend):
    profile = fm.characterize([[0.1], [0.1], [0.1], [0.7], [0.7]], [0, 0, 0, 1, 1])
    assert profile["fisher_discriminant"] == np.inf
    assert "'x0'" in profile.notes["fisher_discriminant"]


@pytest.fixture
def passes(monkeypatch):
    """The names of the tallies of each pass."""
    plans, seen = import_module("fastmeta.engine.scheduler"), []
    fold = plans.fold

    def recording(*arguments):
        tallies = fold(*arguments)
        seen.append({type(tally).__name__ for tally in tallies})
        return tallies

    monkeypatch.setattr(plans, "fold", recording)
    return seen


@pytest.mark.parametrize(
    ("measures", "expected"),
    [
        (["core.simple", "core.classes", "class_entropy", "dispersion"], []),
        ("mean_kurtosis", [{"MomentTally"}]),
        (["overlap_volume", "mean_variation"], [{"MomentTally"}]),
        ("mean_correlation", [{"MomentTally"}, {"RowSumTally"}]),
    ],
)
def test_a_cheap_measure_runs_only_its_own_passes(passes, measures, expected):
    fm.characterize(*gaussian(20_000), measures=measures)
    assert passes == expected


def test_all_measures_share_two_passes_and_a_prepared_table_remembers_them(passes):
    prepared = fm.prepare(*gaussian(20_000))
    first = fm.characterize(prepared)
    assert fm.characterize(prepared) == first
    assert fm.ops.overlap_volume(prepared) == first["overlap_volume"]
    assert len(passes) == 2
