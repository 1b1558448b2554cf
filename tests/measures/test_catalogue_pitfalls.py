"""Awkward tables, for every measure of the catalogue."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from sklearn.datasets import load_diabetes

import fastmeta as fm
from fastmeta.data.manifest import read_manifest
from tests.measures.tables import gaussian, matrices, seeds

X, Y = gaussian(120, 4)
X = X + 3
IN_UNITS = {"g_mean", "h_mean", "iq_range", "mad", "max", "mean", "median", "min", "range", "sd"}
IN_UNITS |= {"t_mean", "gravity", "int"}
IN_SQUARED_UNITS = {"var", "cov", "eigenvalues"}
FOLLOW_THE_ORIGIN = {"g_mean", "h_mean", "max", "mean", "median", "min", "t_mean"}
FOLLOW_THE_ORIGIN |= {"mean_variation", "fractal_dimension"}


def everything(X, y=None, **options):
    """Checks that whatever is undefined says why."""
    profile = fm.characterize(X, y, measures="all", **options)
    notes = profile.notes
    unexplained = [k for k, v in profile.items() if not np.isfinite(v) and k not in notes]
    assert unexplained + [k for k, note in notes.items() if "function gave" in note] == []
    return profile


def name_of(key):
    return key.partition(".")[0]


def finite(profile):
    return {key for key, value in profile.items() if np.isfinite(value)}


@pytest.fixture(scope="module")
def plain():
    return everything(X, Y)


def test_a_constant_column(plain):
    profile = everything(np.c_[X, np.full(len(X), 3.17)], Y)
    assert finite(profile) == finite(plain)
    assert "Constant" in profile.notes["data"]
    same = "cor", "kurtosis", "skewness", "can_cor", "sd_ratio", "gravity", "nr_norm", "class_conc"
    for key in plain:
        if name_of(key) in (*same, "naive_bayes", "linear_discr"):
            assert profile[key] == pytest.approx(plain[key], rel=1e-9) or "relative" in key, key


def test_one_missing_value(plain):
    gappy = X.copy()
    gappy[7, 1] = np.nan
    profile = everything(gappy, Y)
    assert finite(profile) == finite(plain)
    for name in "attr_ent", "mean", "sd", "mad", "g_mean", "eigenvalues", "can_cor", "joint_ent":
        assert profile[f"{name}.mean"] == pytest.approx(plain[f"{name}.mean"], rel=0.05)


@pytest.mark.parametrize("scale", [1e-9, 1e12])
def test_another_unit(plain, scale):
    degrees = dict.fromkeys(IN_UNITS, 1) | dict.fromkeys(IN_SQUARED_UNITS, 2)
    found = {
        k: v / scale ** degrees.get(name_of(k), 0) for k, v in everything(X * scale, Y).items()
    }
    assert found == pytest.approx(dict(plain), rel=1e-9, abs=1e-9, nan_ok=True)


def test_a_far_origin(plain):
    keys = [key for key in plain if name_of(key) not in FOLLOW_THE_ORIGIN]
    found = everything(X + 1e9, Y)
    expected = {key: plain[key] for key in keys}
    assert {key: found[key] for key in keys} == pytest.approx(expected, abs=1e-3, nan_ok=True)


def test_whole_numbers_can_be_a_continuous_target():
    profile = everything(*load_diabetes(return_X_y=True))
    assert profile.settings["task"] == "regression"
    assert {"nr_class", "best_node.mean"}.isdisjoint(profile)


@pytest.mark.parametrize(
    "coding", [["z", "a"], [True, False], [1, -1], [20, 10], pd.Categorical([*"za"], [*"auz"])]
)
def test_the_coding_of_labels_has_no_say(coding):
    table, y = X[:60].round(), np.arange(60) % 2  # Equal classes, and many ties.
    recoded = coding[y] if isinstance(coding, pd.Categorical) else np.array(coding)[y]
    expected = dict(everything(table, y))
    assert dict(everything(table, recoded)) == pytest.approx(expected, abs=1e-9, nan_ok=True)


@pytest.mark.parametrize(
    ("table", "y"),
    [
        (X, np.r_[Y[:-1], 9]),
        (X, np.zeros(len(X), int)),
        (X[:1], [0]),
        (X[:2], [0, 1]),
        (X[:9], [*"abcdefghi"]),
        (np.ones((20, 2)), np.arange(20) % 2),
        (np.full((20, 2), np.nan), np.arange(20) % 2),
        (np.tile(X[:5], (6, 1)), np.arange(30) % 2),
        (pd.DataFrame({"a": [*"aab", None] * 5}), [0, 1, None, 1] * 5),
    ],
)
def test_degenerate_tables(table, y):
    profile = everything(table, y, summary=["mean", "sd", "quantiles"])
    assert profile["nr_inst"] == pd.notna(y).sum()
    assert np.isnan(profile["best_node.mean"]) == (profile["nr_class"] in (1, profile["nr_inst"]))


@settings(max_examples=15)
@given(matrices(max_rows=40), seeds)
def test_tables_of_any_shape(table, seed):
    assert everything(table, np.random.default_rng(seed).integers(3, size=len(table)))


def awkward_shapes():
    random = np.random.default_rng(0)
    yield pd.DataFrame({"id": [f"r{k}" for k in range(50_000)], "x": random.random(50_000)})
    yield pd.DataFrame(random.choice([*"abc"], (40, 600)))
    yield random.normal(size=(20, 3_000))


@pytest.mark.parametrize("table", [*awkward_shapes()], ids=["identifier", "nominal", "wide"])
def test_memory_follows_the_input(table):
    y, options = np.arange(len(table)) % 2, {"sample": 300}
    everything(table[:20] if len(table) > 40 else X, None)  # Loads kernels.
    tracemalloc.start()
    try:
        with fm.config_context(memory="32MB"):
            assert finite(everything(table, y, **options)) > {"two_itemset.sd", "one_nn.mean"}
        assert tracemalloc.get_traced_memory()[1] < 32e6  # One M x M matrix would take 72 MB.
    finally:
        tracemalloc.stop()


def test_a_cheap_measure_runs_alone():
    dataset = fm.prepare(X, Y, backend="cpu")
    fm.characterize(dataset, measures=["nr_inst", "sd"], backend="cpu")
    assert {summary.plan.__name__ for summary in dataset._known[None]} == {"schema", "moments"}


def test_a_stream_gives_the_same(plain, tmp_path):
    table = pd.DataFrame(X).add_prefix("x").assign(y=Y)
    table.to_parquet(tmp_path / "table.parquet", row_group_size=50)
    found = everything(fm.read(tmp_path / "table.parquet", stream=True), "y")
    assert dict(found) == pytest.approx(dict(plain), rel=1e-9, abs=1e-12, nan_ok=True)


@pytest.mark.parametrize("corpus", ["corpus", "regression"])
def test_small_public_tables(data_dir, corpus):
    entries = sorted(read_manifest(data_dir / f"{corpus}.csv"), key=lambda e: e.path.stat().st_size)
    task = "regression" if corpus == "regression" else "classification"
    for entry in entries[:8]:
        assert everything(entry.path, entry.target, ignore=entry.ignore, task=task)


def test_dask_gives_the_same():
    array = pytest.importorskip("dask.array")
    options = {"measures": ["general", "statistical", "itemset", "missing", "leaves"], "sample": 50}
    expected = dict(fm.characterize(X, Y, **options))
    found = fm.characterize(array.from_array(X, (50, 4)), array.from_array(Y, 50), **options)
    assert dict(found) == pytest.approx(expected, rel=1e-9, nan_ok=True)


def test_from_pymfes_habits():
    with pytest.raises(ValueError, match="landmarking"):
        fm.characterize(X, Y, measures="default")
    profile = fm.characterize(X, Y, measures="sd", summary="all")
    assert {"sd.mean", "sd.pnorm", "sd.histogram.9"} < set(profile)
    assert fm.characterize(X, np.arange(len(X)) % 10, measures="freq_class")["freq_class.sd"] == 0
