"""Each fault is planted in a clean table, and must be all that the audit finds."""

import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import fastmeta as fm
from fastmeta.auditing import columns, survey
from fastmeta.auditing.chance import share_p_values
from tests.audit.tables import clean_table
from tests.large.conftest import small_pieces  # noqa: F401
from tests.large.tables import as_dask_frame, awkward_table
from tests.measures.tables import limited, limits, matrices

N = 2000
rng = np.random.default_rng(1)
NOISE, UNIFORM, CODES = rng.normal(size=N), rng.random(N), rng.integers(150, size=N)
ORDER = rng.permutation(N)


def found(*arguments, **options):
    return [(finding.kind, *finding.columns) for finding in fm.audit(*arguments, **options)]


def spoilt(column, share):
    """With some rows given another row's value."""
    return column.where(share <= UNIFORM, column.to_numpy()[ORDER])


def yes(table):
    return table.y == "yes"


@pytest.fixture(params=["whole", "sampled"])
def sampling(request, monkeypatch):
    """With a small sample, a short table takes the path of a long one."""
    monkeypatch.setattr(survey, "SAMPLE_ROWS", N * 2 if request.param == "whole" else 500)


PLANTED = {
    "constant": (lambda t: 3.17, "constant"),
    "constant text with gaps": (lambda t: np.where(UNIFORM < 0.1, None, "a"), "constant"),
    "empty": (lambda t: np.nan, "empty"),
    "nearly empty": (lambda t: np.where(UNIFORM < 0.02, NOISE, np.nan), "empty"),
    "row number": (lambda t: np.arange(N), "identifier"),
    "some of the serial numbers": (lambda t: 7.0 + 3 * ORDER, "identifier"),
    "account number": (lambda t: 10**11 + (UNIFORM * 1e11).round(), "identifier"),
    "random number": (lambda t: (UNIFORM * 1e9).round(), "identifier"),
    "text identifier": (lambda t: [f"u{k:x}" for k in ORDER], "identifier"),
    "other units": (lambda t: 32 - 1.8 * t.tails, "copy", "tails"),
    "logarithm": (lambda t: np.log(t.income), "copy", "income"),
    "date as a number": (lambda t: t.joined.astype("int64") / 7, "copy", "joined"),
    "renamed levels": (lambda t: t.colour.str[::-1], "copy", "colour"),
    "levels as numbers": (lambda t: pd.factorize(t.city)[0] * 17 % 41, "copy", "city"),
    "numbers as levels": (lambda t: t.age.astype(str), "copy", "age"),
    "shuffled codes": (lambda t: t.age * 37 % 101, "copy", "age"),
    "negated flag": (lambda t: 1 - t.member, "copy", "member"),
    "copy with gaps": (lambda t: t.tails.mask(UNIFORM < 0.3), "copy", "tails"),
    "noisy copy": (lambda t: t.strong + 0.05 * NOISE, "near_copy", "strong"),
    "copy with wrong cells": (lambda t: spoilt(t.tails, 0.03), "near_copy", "tails"),
    "levels with wrong cells": (lambda t: spoilt(t.city, 0.03) + "!", "near_copy", "city"),
    "leak": (lambda t: yes(t) + 0.1 * NOISE, "leak"),
    "leak in words": (lambda t: spoilt(t.y, 0.05).str[::-1], "leak"),
    "leak with gaps": (lambda t: (yes(t) * 1.0).mask(UNIFORM < 0.4), "leak"),
    "leak in the size": (lambda t: (1 + 3 * yes(t) + UNIFORM) * np.sign(NOISE), "leak"),
    "leak in many levels": (lambda t: (2 * CODES + yes(t)).astype(str), "leak"),
    "leak by gaps": (lambda t: np.where(yes(t), NOISE, np.nan), "leak"),
    "leak by most gaps": (
        lambda t: np.where(yes(t) & (UNIFORM < 0.8), None, CODES % 3 > 0),
        "leak",
    ),
    "a value for some of a class": (
        lambda t: t.age[ORDER].values / (yes(t) & (UNIFORM < 0.35)),
        "leak",
    ),
    "-999": (lambda t: np.where(UNIFORM < 0.05, -999, NOISE), "placeholder"),
    "one 9999": (lambda t: np.where(ORDER == 0, 9999, NOISE), "placeholder"),
    "-999 in sums": (lambda t: np.where(UNIFORM < 0.01, -999, np.exp(12 + NOISE)), "placeholder"),
    "-999 among others": (lambda t: np.where(UNIFORM < 0.05, -999, 1e3 * NOISE), "placeholder"),
    "-1": (lambda t: np.where(UNIFORM < 0.05, -1, CODES), "placeholder"),
    "0 for a weight": (lambda t: np.where(UNIFORM < 0.05, 0, 70 + 8 * NOISE), "placeholder"),
    "any far value": (lambda t: np.where(UNIFORM < 0.05, -77.7, NOISE), "placeholder"),
    "a word": (lambda t: np.where(UNIFORM < 0.05, "N/A", (CODES % 4).astype(str)), "placeholder"),
    "a date": (lambda t: t.joined[ORDER].mask(UNIFORM < 0.02, "1900-01-01").values, "placeholder"),
}


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_column(sampling, name):
    make, kind, *others = PLANTED[name]
    table = clean_table(N)
    table["new"] = make(table)
    assert found(table, "y") == [(kind, *others, "new")]
    mixed_up = table.iloc[ORDER, ::-1].assign(y=lambda t: yes(t) * 10 + 10)
    assert found(pa.Table.from_pandas(mixed_up), "y") == [(kind, "new", *others)]


@pytest.mark.parametrize(
    "make",
    [
        lambda y: np.exp(y + 0.1 * NOISE),
        lambda y: (2 * y).round().astype(str),
        lambda y: (2 * y).round() * 7 % 37,
        lambda y: np.where(y > 1, np.nan, NOISE),
    ],
)
def test_leaks_of_a_continuous_target(backend, make):
    table = clean_table(N, "regression")
    table["new"] = make(table.y.clip(-6, 6))
    assert found(table, "y") == [("leak", "new")]


@pytest.mark.parametrize(("n_rows", "n_classes"), [(40, 2), (100, 3), (N, 60)])
def test_leaks_in_short_tables_and_of_many_classes(n_rows, n_classes):
    X, y = np.random.default_rng(0).normal(size=(n_rows, 6)), np.arange(n_rows) % n_classes
    X[:, 4] = 0.05 * X[:, 4] + y * 7 % n_classes
    assert found(X, y, task="classification") == [("leak", "x4")]


def test_leaks_of_a_rare_class():
    y = UNIFORM < 0.01
    assert found({"new": NOISE + 9 * y}, y) == [("leak", "new")]
    y = UNIFORM < 0.15
    assert found({"new": y ^ (CODES < 2)}, y) == [("leak", "new")]


def test_rare_flags_that_the_sample_misses(monkeypatch):
    monkeypatch.setattr(survey, "SAMPLE_ROWS", 100)
    flags = {"a": ORDER < 6, "b": ORDER > N - 7, "c": np.where(ORDER < 6, "on", "off")}
    assert found({"noise": NOISE, **flags}) == [("copy", "a", "c")]


def test_identifiers_among_many_amounts(monkeypatch):
    monkeypatch.setattr(columns, "SCREENED_ROWS", 2000)
    monkeypatch.setattr(survey, "SAMPLE_ROWS", 200)
    rng = np.random.default_rng(0)
    amounts = {f"amount {k}": rng.integers(10**k, size=10_000) for k in range(4, 8)}
    table = amounts | {"serial": 5 * rng.permutation(10_000), "userId": amounts["amount 7"][::-1]}
    assert found(table) == [("identifier", "serial"), ("identifier", "userId")]


def test_figures_are_those_of_all_rows(sampling):
    table = clean_table(N).assign(near=lambda t: t.strong + 0.05 * NOISE)
    table = table.assign(leak=spoilt(table.y, 0.05), tails=table.tails.mask(UNIFORM < 0.07, -1e9))
    figures = {finding.kind: finding.figure for finding in fm.audit(table, "y")}
    assert figures == pytest.approx(
        {
            "leak": 1 - (table.leak != table.y).sum() / table.y.value_counts().min(),
            "placeholder": np.mean(UNIFORM < 0.07),
            "near_copy": stats.spearmanr(table.strong, table.near).statistic,
        }
    )


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_repeated_rows_and_conflicts(backend, sampling, task):
    table = clean_table(N, task)
    other_labels = table.y[:7].map({"yes": "no", "no": "yes"}.get if task[0] == "c" else np.exp)
    table = pd.concat([table, table[5:205], table[:7].assign(y=other_labels)], ignore_index=True)
    repeats = table.duplicated().mean()
    conflicts = table.groupby([*table.columns[:-1]], dropna=False).y.transform("nunique") > 1
    findings = fm.audit(table.assign(key=table.index).sample(frac=1, random_state=0), "y")
    assert {finding.kind: finding.figure for finding in findings} == pytest.approx(
        {"identifier": 1, "conflicting_labels": conflicts.mean(), "duplicate_rows": repeats}
    )


def test_rows_that_repeat_by_chance_are_no_fault():
    X = np.random.default_rng(0).integers(4, size=(2 * N, 5))
    assert found(X[:N], NOISE > 0, reference=X[N:]) == []


def test_faults_of_the_target():
    table = clean_table(N)
    table.loc[:2, "y"], table.loc[10:19, "y"] = "maybe", None
    small, unlabelled = fm.audit(table, "y")
    assert (small.kind, small.columns) == ("small_class", ("y",))
    assert "'maybe' has only 3 rows" in small.message
    assert (unlabelled.kind, unlabelled.figure) == ("missing_labels", 10 / N)
    for y in "same", 0.5:
        assert found(table.assign(y=y), "y") == [("constant_target", "y")]


DRIFTS = {
    "strong": lambda t: t.strong + 0.15,
    "tails": lambda t: t.tails * 1.6,
    "age": lambda t: t.age.mask(UNIFORM < 0.1, 45),
    "income": lambda t: t.income.mask(UNIFORM < 0.03),
    "colour": lambda t: t.colour.mask(UNIFORM < 0.15, "red"),
    "city": lambda t: t.city.mask(UNIFORM < 0.3, [f"city {k % 40}" for k in CODES]),
    "member": lambda t: t.member | (UNIFORM < 0.15),
    "joined": lambda t: t.joined + pd.Timedelta(days=200),
    "y": lambda t: t.y.mask(UNIFORM < 0.2, "no"),
}


@pytest.mark.parametrize("name", DRIFTS)
def test_drift(name):
    table, reference = clean_table(N), clean_table(3000, seed=1).iloc[:, ::-1]
    table[name] = DRIFTS[name](table)
    assert found(table, "y", reference=reference) == [("drift", name)]
    assert found(reference, "y", reference=table) == [("drift", name)]


def test_what_a_drift_says_is_so(backend):
    table, reference = clean_table(N, "regression"), clean_table(N, "regression", seed=1)
    table = table.assign(age=table.age + 10, y=table.y + 2)
    of_y, of_age = fm.audit(table, "y", reference=reference)
    assert of_y.figure == pytest.approx(stats.ks_2samp(table.y, reference.y).statistic, abs=0.01)
    edge = int(of_age.message.partition("at most ")[2].partition(",")[0])
    assert of_age.figure == pytest.approx(
        np.mean(reference.age <= edge) - np.mean(table.age <= edge)
    )


def test_p_values_are_near_the_exact_ones():
    counts = np.array([[30, 100, 10, 100], [0, 40, 15, 60], [500, 5000, 3, 200], [9, 9, 0, 9]])
    exact = [stats.fisher_exact([[a, n - a], [b, m - b]]).pvalue for a, n, b, m in counts]
    assert np.log10(share_p_values(*counts.T * 1.0)) == pytest.approx(np.log10(exact), abs=0.5)


def test_new_levels_and_shared_rows(backend):
    table, reference = clean_table(N), clean_table(N, seed=1)
    table.loc[:2, "colour"] = "Red"
    # Other codes, other types, other identifiers, and no target.
    reference = pd.concat([table[100:140], reference]).drop(columns="y").astype({"age": float})
    reference["city"] = pd.Categorical(reference.city, sorted(set(reference.city), reverse=True))
    findings = fm.audit(table.assign(id=ORDER), "y", reference=reference.assign(id=range(N + 40)))
    assert [(f.kind, f.columns, f.figure) for f in findings] == [
        ("shared_rows", (), 40 / N),
        ("identifier", ("id",), 1),
        ("new_levels", ("colour",), 3 / N),
    ]


def test_references_of_other_shapes():
    table, reference = clean_table(N), clean_table(N, seed=1)
    changed = reference.drop(columns="age").assign(weak=reference.weak.astype(str), more=1)
    assert found(table, "y", reference=changed) == [
        ("changed_type", "weak"),
        ("missing_column", "age"),
    ]
    assert found(table, "y", reference=changed, ignore=["age", "weak"]) == []
    assert found(fm.prepare(table, "y"), reference=fm.prepare(reference, "y")) == []
    assert found(table, "y", categorical="age", reference=reference.assign(y=None)) == []
    assert found(table, reference=reference.assign(city=None)) == [("missing_column", "city")]
    with pytest.raises(ValueError, match=r"The reference cannot be used.*no rows"):
        fm.audit(table, reference=reference[:0])
    X, other = (own.iloc[:, :3].to_numpy() for own in (table, reference))
    assert found(np.c_[yes(table), X], 0, reference=other + np.eye(3)[1]) == [("drift", "x2")]
    with pytest.raises(ValueError, match="has 3 columns, but the reference has 2"):
        fm.audit(X, reference=other[:, :2])
    with pytest.raises(ValueError, match="none of the table's columns"):
        fm.audit(table, reference=reference.add_prefix("_"))


def test_clean_tables_seldom_raise_an_alarm():
    n_alarms = 0
    for seed in range(40):
        n_rows, task = (60, 700)[seed % 2], ("classification", "regression")[seed // 2 % 2]
        table = clean_table(2 * n_rows, task, seed)
        kinds = fm.audit(table[:n_rows], "y", reference=table[n_rows:]).by_kind()
        n_alarms += bool(kinds.keys() - {"new_levels", "constant"})
    assert n_alarms <= 2


def test_thousands_of_short_columns_are_no_leaks_or_copies():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(48, 1500)), rng.integers(3, size=(48, 1500))]
    assert found(X[:24], np.arange(24) % 2, reference=X[24:]) == []


@given(matrices(), st.sampled_from([None, 2, 0.5]), limits)
def test_any_table_gets_figures_within_bounds_on_any_path(X, kind, limits):
    y = None if kind is None else np.arange(len(X)) % 3 * kind
    expected = fm.audit(X, y, reference=X[::2])
    assert all(0 <= finding.figure <= 1 for finding in expected)
    with limited(limits):
        assert fm.audit(X, y, reference=X[::2]) == expected


def test_sparse_input():
    X = sparse.random_array((500, 30), density=0.3, random_state=0).toarray()
    X[:, 5], X[:, 7] = 2 * X[:, 1], 0
    findings = found(sparse.csr_array(X), X[:, 2] > 0, reference=sparse.csr_array(X[:20]))
    assert findings == [("leak", "x2"), ("shared_rows",), ("copy", "x1", "x5"), ("constant", "x7")]


@pytest.mark.parametrize("target", ["label", "gappy"])
def test_files_and_dask_give_the_same(backend, tmp_path, small_pieces, sampling, target):  # noqa: F811
    table = awkward_table()
    ties = table["ties"].to_numpy()
    table = table.append_column("words", pa.array(ties.astype(str)))
    table = table.append_column("id", pa.array(np.arange(len(table)) * 7 % 3000))
    table = table.append_column("spoilt", pa.array(np.where(ties == 4, -999, np.arange(3000) % 9)))
    reference = table[:1000]
    expected = fm.audit(table, target, reference=reference)
    assert {"copy", "identifier", "placeholder", "drift", "shared_rows"} <= set(expected.by_kind())
    for name, own in ("table", table), ("reference", reference):
        pq.write_table(own, tmp_path / f"{name}.parquet", row_group_size=700)
    paths = tmp_path / "table.parquet", tmp_path / "reference.parquet"
    assert fm.audit(paths[0], target, reference=paths[1]) == expected
    pytest.importorskip("dask.dataframe")
    assert fm.audit(as_dask_frame(table), target, reference=as_dask_frame(reference)) == expected


def test_input_on_a_gpu(gpu):
    from fastmeta.backends.cuda.library import xp

    X = np.c_[NOISE, np.exp(NOISE), ORDER, np.where(UNIFORM < 0.1, -999, CODES), CODES % 5]
    y = X[:, 4] > 2
    expected = fm.audit(X, y, categorical=[4], reference=X[:70])
    assert len(expected) == 5
    on_gpu = xp.asarray(X)
    assert fm.audit(on_gpu, xp.asarray(y), categorical=[4], reference=on_gpu[:70]) == expected
    r = fm.ops.associations(on_gpu, categorical=[4])
    assert r.get() == pytest.approx(fm.ops.associations(X, categorical=[4]))


def test_it_keeps_to_the_budget():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200_000, 12)), rng.integers(2, size=200_000)
    X[:, 1], X[:, 2], X[:, 3] = X[:, 0] ** 3, X[:, 2] + 20 * y, rng.permutation(len(X))
    X[:50], y[:50] = X[50:100], y[50:100]
    expected = fm.audit(X, y, reference=X[:900])
    with fm.config_context(memory=12_000_000, threads=1):
        tracemalloc.start()
        findings = fm.audit(X, y, reference=X[:900])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 12_000_000
    assert [(f.kind, f.columns) for f in findings] == [(f.kind, f.columns) for f in expected]
    by_kind = findings.by_kind()
    assert by_kind["duplicate_rows"][0].figure == 50 / 200_000
    assert by_kind["shared_rows"][0].figure == 900 / 200_000
    assert "to fit the memory budget" in by_kind["copy"][0].message


def test_findings_print_and_serialise():
    table = clean_table(N).assign(**{"\x1b[2J{0}": 1, "leak": lambda t: t.y})
    findings = fm.audit(table, "y")
    assert str(findings).startswith("1 error, 1 note.\n\nerror: leak\n  - 'leak' predicts")
    assert "\x1b" not in f"{findings}{findings[1]}"
    assert json.loads(findings.to_json())[1] == {
        "severity": "note",
        "kind": "constant",
        "columns": ["\x1b[2J{0}"],
        "figure": 1,
        "message": r"'\x1b[2J{0}' holds the same value in every row. Drop it.",
    }
    assert pickle.loads(pickle.dumps(findings)) == findings
    assert str(fm.audit(clean_table(N))) == "No findings."


def test_thousands_of_classes_and_of_levels(backend):
    rng = np.random.default_rng(0)
    y = rng.permutation(20_000) % 2000
    leak = np.where(rng.random(len(y)) < 0.05, rng.permutation(y), y)
    table = pd.DataFrame({"shop": rng.integers(3000, size=len(y)), "leak": leak}).astype(str)
    table["leak"] = table.leak.mask(rng.random(len(y)) < 0.02)
    table["shop"] = table.shop.mask(y < 100, "N/A")
    table["rare"] = table["twin"] = np.where(np.arange(len(y)) < 20, "a", "b")
    with fm.config_context(memory="50MB"):
        findings = fm.audit(table, y, task="classification", reference=table[::2])
    cells = table.groupby(["leak", y]).size()
    top = cells[cells == cells.groupby(level=0).transform("max")]
    hits = top[(top > 1) & (top.groupby(level=0).transform("size") == 1)].sum()
    (leak,), (placeholder,) = (findings.by_kind()[kind] for kind in ("leak", "placeholder"))
    assert leak.columns == ("leak",)
    assert leak.figure == pytest.approx(1 - (cells.sum() - hits) / (cells.sum() - 10))
    assert (placeholder.columns, placeholder.figure) == (("shop",), 0.05)
    assert findings.by_kind()["copy"][0].columns == ("rare", "twin")
