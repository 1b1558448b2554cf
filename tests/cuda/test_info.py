"""``fastmeta info``, and the comparison behind its ``--check``."""

import re

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import fastmeta as fm
from fastmeta.backends import checks
from fastmeta.backends.cuda import correlation
from fastmeta.cli.info import info


def invoke(*arguments, backend="auto"):
    app = typer.Typer()
    app.command()(info)
    with fm.config_context(backend=backend):
        return CliRunner().invoke(app, arguments)


@pytest.mark.parametrize(
    ("backend", "n_gpus", "runs", "why"),
    [
        ("auto", 1, "cuda:0 for input on the GPU", "Emulator, compute capability 7.5, 8 GB"),
        ("auto", 0, "cpu\n", "unavailable. There is no GPU number 0"),
        ("cpu", 1, "cpu\n", 'not tried: the back end is set to "cpu"'),
        ("cuda:1", 2, "cuda:1\n", 'not used: the back end is set to "cuda:1"'),
        ("cuda:1", 1, "nothing", "CUDA sees 1"),
    ],
)
def test_says_what_would_run_and_why_not_the_other(card, backend, n_gpus, runs, why):
    card.count = n_gpus
    result = invoke(backend=backend)
    assert result.exit_code == 0
    assert f"would run  {runs}" in result.stdout
    assert why in result.stdout


def test_the_check_passes_and_names_a_wrong_kernel(card, monkeypatch):
    monkeypatch.setattr(checks, "families", lambda: ["correlation"])
    result = invoke("--check")
    agreeing, total = re.search(r"correlation +(\d+) of (\d+)", result.stdout).groups()
    assert (result.exit_code, agreeing) == (0, total)

    monkeypatch.setattr(correlation, "add_row_sums", lambda tile, affine, sums: None)
    result = invoke("--check")
    assert (result.exit_code, f" {int(total) - 6} of {total}" in result.stdout) == (1, True)
    assert "add_row_sums, tall, float32: " in result.stdout


def test_the_check_does_not_pass_without_a_gpu(card):
    card.count = 0
    assert isinstance(invoke("--check").exception, fm.BackendError)


@pytest.mark.parametrize(
    ("expected", "actual", "agree"),
    [
        ([100.0, 0.0, np.inf, np.nan], [100.0, 1e-8, np.inf, np.nan], True),
        ([100.0, 0.0, np.inf], [100.0, 1e-6, np.inf], False),
        ([1.0], np.float32([1.00001]), True),
        ([1.0], [np.nan], False),
        ([np.inf], [-np.inf], False),
        ([10**15], [10**15 + 1], False),
        ([1], np.int32([1]), False),
        ([1, 1], [1], False),
    ],
)
def test_what_counts_as_agreement(expected, actual, agree):
    assert (checks.difference(np.asarray(expected), np.asarray(actual)) is None) == agree
