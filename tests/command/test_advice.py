import contextvars
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

from fastmeta.cli import wording
from fastmeta.cli.next_step import _quoted
from fastmeta.errors import Cause, MemoryBudgetError, Refusal
from fastmeta.metalearning import KnowledgeBase, candidates, predictors
from tests.metalearning.worlds import record


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (
            "select t.csv --target z --method sum_squares_ratio",
            "fractal, or genetic with --estimator ridge. Pass --task class",
        ),
        ("select t.csv --target z --method genetic", "Use --estimator ridge, or pass --task class"),
        ("select t.csv --target y --method genetic", "a --method that takes them, such as auto"),
        ("select t.csv --target 9", "--target: there is no column 9; the table has 4."),
        ("select t.csv --target y --method mrmr -k 9", "warning: --k 9 is more than"),
        ("select t.csv --target y --method auto --require y", "error: --require: column 'y' is"),
        ("select t.csv --target y --method cfs --require a", "cfs takes no --require."),
        ("select t.csv --method cfs", "--method cfs needs a --target"),
        ("recommend t.csv --target z --estimator lda", "Use --estimator ridge, or pass --task"),
        ("reduce t.csv", "or use --method ppca, which takes them."),
        ("reduce t.csv --ignore b --components 9", "error: --components is 9, but"),
        ("reduce t.csv --decimal x", "error: --decimal must be"),
        ("reduce t.csv --backend gpu", "Did you mean 'cuda'?"),
    ],
)
def test_advice_names_the_commands_flags(run, command, message):
    assert message in run(command)[2]


@pytest.mark.parametrize("method", ["fractal", "genetic --estimator ridge --n-generations 1"])
def test_the_methods_named_for_a_continuous_target_take_one(run, method):
    assert run(f"select t.csv --target z --ignore b --method {method}")[0] == 0


def test_fractal_needs_no_target(run):
    status, out, _ = run("select t.csv --method fractal -k 4 --output -")
    assert (status, out.splitlines()[0]) == (0, '"a","b","z","y"')


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ('No GPU. Or pass backend="cpu".', None),
        ("Leave it out with ignore=.", "Leave it out with --ignore."),
        ("Set the quote, skip_rows or k option.", "Set --quote, --skip-rows or --k."),
        ("runs/k=3/k=4.csv: the text option keeps 'a k=3 b' and \"it's k=3 b\".", None),
    ],
)
def test_only_arguments_are_reworded(message, expected):
    context = contextvars.copy_context()
    context.run(wording.running_flags.set, {"--ignore", "--quote", "--skip-rows", "--k"})
    assert context.run(wording.in_flags, message) == (expected or message)


@pytest.mark.parametrize("cause", Cause)
def test_advice_follows_the_cause_and_not_the_words(cause):
    context = contextvars.copy_context()
    context.run(wording.running_flags.set, {"--method", "--estimator", "--task", "--ignore"})
    said = context.run(wording.for_command, Refusal("Kaputt.", "Nochmal.", cause))
    assert said == f"Kaputt. {wording.WAYS_OUT[cause]}"
    lookalike = "The target looks continuous. Pass on. Raise the budget."
    assert context.run(wording.for_command, ValueError(lookalike)) == lookalike
    assert "FASTMETA_MEMORY" in context.run(wording.for_command, MemoryBudgetError("Zu viel."))


@pytest.mark.parametrize("name", ["a ignore=3 b.csv", "X has it.csv", "the header option.csv"])
def test_a_file_keeps_its_name_in_an_error(run, name):
    Path(name).write_text("a,b\n1,2\n1,2\n1,2,3,4\n1,2\n")
    status, _, err = run(f"characterize '{name}'")
    assert (status, name in err) == (2, True)


def test_a_rare_class_is_not_worth_a_warning_in_a_race(run):
    y = np.r_[np.arange(58) % 2, 2, 2]
    table = np.c_[np.random.default_rng(0).normal(size=(60, 3)) + y[:, None], y]
    np.savetxt("rare.csv", table, "%.3f", ",", header="a,b,c,y", comments="")
    status, _, err = run("recommend rare.csv --target y --race")
    assert (status, "populated" in err) == (0, False)


@pytest.mark.parametrize("leader", ["mrmr", "fractal"])
def test_the_next_step_can_be_run_as_it_stands(run, monkeypatch, leader):
    monkeypatch.setattr(predictors, "TREES", 5)
    monkeypatch.setattr(candidates, "SHORTLIST", 2)
    Path("known.json").write_text(KnowledgeBase((record("one", {leader: 0.9}),)).to_json())
    y, noise = np.arange(60) % 2, np.random.default_rng(0).integers(0, 9, 60)
    table = np.c_[y, y + 2 * (noise > 4), y + noise, np.ones(60), y]
    np.savetxt("my data.csv", table, "%d", ":", header="it's $id:kids:a:same:y", comments="")
    roles = '--ignore "it\'s $id" --categorical kids --categorical same --delimiter : --header'
    out = run(f"recommend 'my data.csv' --target -1 --knowledge known.json {roles}")[1]
    steps = out.splitlines()[-1].removeprefix("To apply it: ").split(" && ")
    assert len(steps) == (2 if leader == "fractal" else 1)
    assert set(shlex.split(roles)) <= set(shlex.split(steps[0]))
    assert f"--method {leader}" in steps[-1]
    assert "--categorical kids" in steps[-1]
    for step in steps:
        status, chosen, _ = run(step.removeprefix("fastmeta "))
        assert (status, "$id" in chosen) == (0, False)


@pytest.mark.skipif(not os.path.exists("/bin/bash"), reason="needs bash")
def test_a_name_with_a_line_break_reaches_the_shell_whole():
    name = "it's a\\n\nname"
    echoed = subprocess.check_output(["/bin/bash", "-c", f"printf %s {_quoted(name)}"], text=True)
    assert (echoed, _quoted(name).isprintable()) == (name, True)


@pytest.mark.parametrize(
    ("column", "meant"),
    [
        ("ignored", "ignore"),
        ("Categoricals", "categorical"),
        ("ignore_columns", "ignore"),
        ("families", "family"),
        ("file_size", None),
        ("source", None),
        ("notes", None),
    ],
)
def test_a_misspelt_manifest_column_is_pointed_out(run, column, meant):
    Path("m.csv").write_text(f"file,target,{column}\nt.csv,y,a\n")
    status, _, err = run("characterize --manifest m.csv")
    assert (status, "warning" in err) == (0, bool(meant))
    assert not meant or f"is not used. Did you mean {meant!r}?" in err
