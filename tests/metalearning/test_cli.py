import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastmeta.cli import main
from fastmeta.metalearning import KnowledgeBase, builder, candidates, evaluate, learn, predictors
from tests.metalearning.worlds import long_or_short, record, table


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(predictors, "TREES", 5)
    for seed, name in enumerate("ab"):
        X, y = table(600, 2, seed)
        X[0, 0] = np.nan
        np.savetxt(f"{name}.csv", np.c_[X, y], "%g", ",", header="u,v,class", comments="")

    def run(command):
        return main(command.split()), *capsys.readouterr()

    return run


@pytest.fixture
def quick_trials(monkeypatch):
    """Only two candidates are measured."""
    monkeypatch.setattr(candidates, "CANDIDATES", ("all", "cfs", "genetic"))


def manifest(tmp_path, *rows):
    (tmp_path / "sets.csv").write_text("\n".join(["file,target,family", *rows]))


LEARN = "learn sets.csv --output known.json --max-rows 40"


def test_learn_reports_failures_resumes_and_serves_recommend(
    run, tmp_path, monkeypatch, quick_trials
):
    manifest(tmp_path, "a.csv,class,twins", "absent.csv,class", "b.csv,class,twins")
    measure, measured = builder._measure, []

    def interrupted_once(lesson, *arguments):
        measured.append(lesson.name)
        if measured == ["a.csv", "b.csv"]:
            raise KeyboardInterrupt
        return measure(lesson, *arguments)

    monkeypatch.setattr(builder, "_measure", interrupted_once)
    assert run(LEARN)[0] == 130
    (first,) = KnowledgeBase.load("known.json").records
    status, out, err = run(LEARN)
    assert (status, out, measured) == (2, "", ["a.csv", "b.csv", "b.csv"])
    assert "tried again next time: absent.csv" in err

    known = KnowledgeBase.load("known.json")
    assert known.records[0].results == first.results
    assert (list(known.failed), known.protocol.max_rows) == (["absent.csv"], 40)
    assert (first.family, first.measures["n_examples"]) == ("twins", 600)
    assert list(first.not_applicable) == ["genetic"]
    assert first.results["cfs"][0].accuracy > 0.85
    assert json.loads((tmp_path / "known.json").read_text())["format"] == 2

    status, out, err = run("recommend a.csv --target class --knowledge known.json")
    assert (status, out.split()[5]) == (0, "cfs")
    assert out.endswith("fastmeta select a.csv --target class --method cfs --adjusted\n")
    assert "warning: This table is unlike" in err

    # A changed file is measured again, and a set that is no longer listed stays.
    manifest(tmp_path, "a.csv,class")
    (tmp_path / "a.csv").write_text((tmp_path / "a.csv").read_text() + "1,1,1\n")
    assert run(LEARN)[0] == 0
    known = KnowledgeBase.load("known.json")
    assert [one.measures["n_examples"] for one in known.records] == [601, 600]


def test_regression_with_a_scoring_from_the_manifest_to_the_next_step(run, tmp_path):
    X = table(80, 3)[0]
    np.savetxt("r.csv", np.c_[X, (2 * X[:, 1]).round()], "%g", ",", header="u,v,w,y", comments="")
    (tmp_path / "sets.csv").write_text("file,target,task\nr.csv,y,regression\n")
    assert run(f"{LEARN} --scoring neg_mean_absolute_error --candidate genetic")[0] == 0
    known = KnowledgeBase.load("known.json")
    assert (known.records[0].task, [*known.records[0].results]) == (
        "regression",
        ["all", "genetic"],
    )
    status, _, err = run(f"{LEARN} --scoring r2")
    assert (status, "with --scoring neg_mean_absolute_error" in err) == (2, True)

    out = run("recommend r.csv --target y --task regression --knowledge known.json --max-loss 1")[1]
    assert "change neg_mean_absolute_error by" in out
    status, chosen, _ = run(out.splitlines()[-1].removeprefix("To apply it: fastmeta "))
    assert (status, "v" in chosen.split()) == (0, True)
    assert "no data sets for class" in run("recommend a.csv --target -1 --knowledge known.json")[2]


def test_python_learns_from_a_manifest_as_the_command_does(run, tmp_path, quick_trials):
    manifest(tmp_path, "a.csv,class,twins", "b.csv,-1")
    known = learn("sets.csv", families={"b.csv": "other"}, max_rows=40, output="known.json")
    assert [(one.name, one.family) for one in known.records] == [
        ("a.csv", "twins"),
        ("b.csv", "other"),
    ]
    status, _, err = run(LEARN)
    assert (status, "measured" in err) == (0, False)
    manifest(tmp_path, "a.csv,class", "absent.csv,class")
    with pytest.warns(UserWarning, match=r"'absent\.csv' is left out"):
        assert list(learn(tmp_path / "sets.csv", knowledge=known).failed) == ["absent.csv"]
    manifest(tmp_path, "a.csv,class", "a.csv,u")
    with pytest.raises(ValueError, match=r"lists a\.csv 2 times"):
        learn("sets.csv")


def test_other_reading_options_count_as_a_change(run, tmp_path, quick_trials):
    manifest(tmp_path, "a.csv,class")
    outcomes = [run(LEARN + flags)[2] for flags in ("", " --missing nan", " --missing nan")]
    assert ["a.csv: measured" in err for err in outcomes] == [True, True, False]


@pytest.mark.parametrize("name", ["folds", "max_rows", "min_tests", "max_repeats"])
def test_an_impossible_protocol_is_named(tmp_path, name):
    content = json.loads(long_or_short().to_json())
    content["protocol"][name] = 0
    (tmp_path / "known.json").write_text(json.dumps(content))
    with pytest.raises(ValueError, match=rf"known\.json is not a knowledge base.*needs {name}"):
        KnowledgeBase.load(tmp_path / "known.json")


def test_learn_overwrites_nothing_else(run, tmp_path):
    manifest(tmp_path, "a.csv,class")
    for text, message in ("notes", "not a knowledge base"), (long_or_short().to_json(), "2000"):
        (tmp_path / "known.json").write_text(text)
        status, _, err = run(LEARN)
        assert (status, message in err) == (2, True)
        assert (tmp_path / "known.json").read_text() == text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 2', '"format": 3', "reads format 2"),
        ('"classification"', '"ranking"', "unknown task 'ranking'"),
        ('"scoring": null', '"scoring": 3', "must be names"),
        ('"balance"', '"other"', "lacks 'balance'"),
        ("[0.9, 0.9]", "[90, 90]", "from -1 to 1"),
        ("]}\n", "", "not a knowledge base"),
    ],
)
def test_a_damaged_file_is_refused(run, tmp_path, old, new, message):
    (tmp_path / "known.json").write_text(long_or_short().to_json().replace(old, new))
    status, _, err = run("recommend a.csv --target class --knowledge known.json")
    assert (status, message in err) == (2, True)


def test_nan_and_infinity_survive_in_strict_json(tmp_path):
    text = KnowledgeBase((record("a", {}, balance=np.nan, dispersion=np.inf),)).to_json()
    json.loads(text, parse_constant=pytest.fail)
    (tmp_path / "known.json").write_text(text)
    measures = KnowledgeBase.load(tmp_path / "known.json").records[0].measures
    assert_allclose([measures["balance"], measures["dispersion"]], [np.nan, np.inf])


def test_recommend_writes_each_format(run, tmp_path):
    assert run("recommend a.csv --target -1 --output advice.json")[:2] == (0, "")
    ranking = json.loads((tmp_path / "advice.json").read_text())["ranking"]
    out = run("recommend a.csv --target class --format csv")[1]
    assert [line.partition(",")[0] for line in out.splitlines()] == ["candidate", *ranking]
    out = run("recommend a.csv --target class --race")[1]
    assert out.count("raced") == 4
    assert "genetic is left out" in out


def test_names_from_a_file_stay_text(run, tmp_path):
    (tmp_path / "known.json").write_text(KnowledgeBase((record("\x1b[2J", {}),)).to_json())
    out = run("recommend a.csv --target class --knowledge known.json")[1]
    assert "\\x1b[2J" in out


def test_evaluate(run, tmp_path):
    (tmp_path / "known.json").write_text(long_or_short(4).to_json())
    status, out, _ = run("evaluate --knowledge known.json --compactness 0")
    assert status == 0
    assert "keep all 40.00 (40.00 to 40.00)" in " ".join(out.split())


@pytest.mark.parametrize("n_upsets", [0, 1])
def test_no_share_is_taken_of_no_regret(run, tmp_path, n_upsets):
    """One upset in four gives a share, but a third of the resamples miss it."""
    records = [
        record(f"set {k}", {"cfs": 0.9, "mrmr": 0.95 if k < n_upsets else 0.8}) for k in range(4)
    ]
    known = KnowledgeBase(tuple(records))
    value, *bounds = evaluate(known).scores["random"].regret_saved
    assert np.isnan([value, *bounds]).tolist() == [not n_upsets, True, True]
    (tmp_path / "known.json").write_text(known.to_json())
    row = run("evaluate --knowledge known.json")[1].splitlines()[1]
    assert (f" {100 * value:.0f} (n/a) " if n_upsets else " n/a ") in row
